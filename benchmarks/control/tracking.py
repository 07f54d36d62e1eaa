"""Tracking error in the two minutes after each event, on seeds that nothing was tuned on.

python -m benchmarks.control.tracking [--seeds N] [--picture FILE.png]
"""

import argparse
import copy
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks.control.flight import STEP, Flight
from benchmarks.control.task import EVENT_TIME, EVENTS, GLITCH_RATE, SCORED_TIME, TEST_SEEDS, VOLUME
from benchmarks.tables import print_table, verdict
from ingp_ros.control.simple import Gains
from ingp_ros.sim.blimp import Conditions

# From pid_tuning.py, for the planner's own period and for a command at every state.
# fmt: off
PIDS = {
    "PID": (0.25, Gains(
        0.666, 0.442, 0.00755, 3.97, 0.0548, 5.26, 8.35, 3.19, 0.714, 0.319, 2.03, 42.1,
        19, 1.19, 2.56, 0.0405,
    )),
    "PID at 40 Hz": (STEP, Gains(
        0.985, 0.944, 0.0128, 2.32, 0.0628, 4.82, 14.4, 9.2, 10.6, 0.289, 1.72, 95.9,
        84.3, 1.89, 2.61, 0.139,
    )),
}
# fmt: on
TARGETS = {"ballast": (0.4, 0.5), "thrust": (0.7, 0.5), "wind": (0.5, 0.7)}  # Frozen, PID.
VARIANTS = ("Learning", "Frozen", "True dynamics", *PIDS)


def flights(
    seed: int, events: dict[str, Conditions], variants: tuple[str, ...]
) -> dict[tuple[str, str], Flight]:
    """Flights that share a controller share all of their time before the event."""
    starts = {"Learning": Flight(seed)}
    starts |= {
        name: Flight(seed, gains, period)
        for name, (period, gains) in PIDS.items()
        if name in variants
    }
    for start in starts.values():
        start.fly(EVENT_TIME)
    done = {}
    for event, conditions in events.items():
        for variant in variants:
            flight = done[event, variant] = copy.deepcopy(starts.get(variant, starts["Learning"]))
            flight.is_learning = variant == "Learning"
            if variant == "True dynamics":
                flight.know_the_truth()
            flight.change(conditions)
            flight.fly(SCORED_TIME)
    return done


def score(seed: int) -> dict[tuple[str, str], tuple[float, bool]]:
    """Each flight's RMS error, and whether it ever left the volume."""
    done, glitchy = flights(seed, EVENTS, VARIANTS), Flight(seed)
    event = list(EVENTS)[seed % len(EVENTS)]  # One event per seed, with glitches from the start.
    glitchy.blimp.conditions = Conditions(glitch_rate=GLITCH_RATE)
    glitchy.fly(EVENT_TIME)
    glitchy.change(EVENTS[event])
    glitchy.fly(SCORED_TIME)
    done |= {("glitches", "Learning"): glitchy, ("clean", "Learning"): done[event, "Learning"]}
    scores = {}
    for key, flight in done.items():
        errors, positions = (
            flight.errors()[round(EVENT_TIME / STEP) :],
            np.array(flight.record.positions),
        )
        has_left = bool(np.any((positions < VOLUME[:3]) | (positions > VOLUME[3:])))
        scores[key] = float(np.sqrt((errors**2).sum(axis=1).mean())), has_left
    return scores


def picture(path: Path) -> None:
    import matplotlib.pyplot as plt

    done = flights(TEST_SEEDS[0], {"ballast": EVENTS["ballast"]}, ("Frozen", "PID", "Learning"))
    figure, panel = plt.subplots(figsize=(9, 3.2), layout="constrained")
    labels = {"Frozen": "same planner, model frozen", "PID": "tuned PID", "Learning": "ingp_ros"}
    for (_, variant), flight, colour in zip(
        done, done.values(), ("#8b95a5", "#e08a00", "#2a6fdb"), strict=True
    ):
        times = np.array(flight.record.times) - EVENT_TIME
        shown = (times > -8) & (times < 40)
        panel.plot(
            times[shown], 100 * flight.errors()[shown, 2], colour, lw=2, label=labels[variant]
        )
    flagged = (
        next(t for t in done["ballast", "Learning"].record.changes if t > EVENT_TIME) - EVENT_TIME
    )
    low = panel.get_ylim()[0]
    panel.axvline(0, color="black", lw=1)
    panel.text(-0.3, 0.9 * low, f"{1e3 * EVENTS['ballast'].ballast:g} g heavier", ha="right")
    panel.axvline(flagged, color="#d1242f", lw=1, ls="--")
    panel.text(
        flagged + 0.3,
        panel.get_ylim()[1],
        f"change flagged after {flagged:.1f} s",
        color="#d1242f",
        va="bottom",
    )
    panel.set(xlabel="time (s)", ylabel="altitude error (cm)", xlim=(-8, 40))
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="center right")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=len(TEST_SEEDS))
    parser.add_argument("--picture", type=Path, help="draw the README's picture, and nothing else")
    arguments = parser.parse_args()
    if arguments.picture:
        return picture(arguments.picture)
    with Pool() as pool:
        runs = pool.map(score, TEST_SEEDS[: arguments.seeds], 1)
    mean = {key: np.mean([run[key][0] for run in runs]) for key in runs[0]}
    rows = []
    for event, targets in TARGETS.items():
        ratios = [mean[event, "Learning"] / mean[event, rival] for rival in ("Frozen", "PID")]
        cells = [
            f"{r:.2f} (≤ {t}: {verdict(r <= t)})" for r, t in zip(ratios, targets, strict=True)
        ]
        rows.append([event, *(f"{1e3 * mean[event, variant]:.1f}" for variant in VARIANTS), *cells])
    print_table(["RMS error, mm", *VARIANTS, "Against frozen", "Against PID"], rows)
    ratio = mean["glitches", "Learning"] / mean["clean", "Learning"]
    print(f"With glitches: {ratio:.2f} times the clean runs.")
    left = [key for run in runs for key, (_, has_left) in run.items() if has_left]
    print("Flights that left the volume:", ", ".join(" ".join(key) for key in left) or "none")


if __name__ == "__main__":
    main()

"""Tracking error in the two minutes after each event, on seeds that nothing was tuned on.

python -m benchmarks.control.tracking [--seeds N] [--processes N] [--picture FILE.png]
"""

import argparse
import copy
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks.control.flight import STEP, Flight
from benchmarks.control.pid import Gains, PidFlight
from benchmarks.control.task import (
    EVENT_TIME,
    EVENTS,
    GLITCH_RATE,
    SCORED_TIME,
    SETTINGS,
    TEST_SEEDS,
    TUNING_SEEDS,
)
from benchmarks.tables import print_table
from ingp_ros.sim.blimp import Blimp, Conditions

# From pid_tuning.py, for the planner's own period and for a command at every state.
# fmt: off
PIDS = {
    "PID at 4 Hz": (0.25, Gains(
        0.666, 0.442, 0.00755, 3.97, 0.0548, 5.26, 8.35, 3.19, 0.714, 0.319, 2.03, 42.1,
        19, 1.19, 2.56, 0.0405,
    )),
    "PID at 40 Hz": (STEP, Gains(
        0.985, 0.944, 0.0128, 2.32, 0.0628, 4.82, 14.4, 9.2, 10.6, 0.289, 1.72, 95.9,
        84.3, 1.89, 2.61, 0.139,
    )),
}
# fmt: on
OBSERVER_TIME = 4.0  # s; --tune-observer compares others.
VARIANTS = ("Learning", "Frozen", "Frozen, with observer", "True dynamics", *PIDS)


def after_event(
    start: Flight | PidFlight, variant: str, event: Conditions, observer_time: float = OBSERVER_TIME
) -> Flight | PidFlight:
    flight = copy.deepcopy(start)
    if variant.startswith("Frozen"):
        flight.freeze(observer_time if variant.endswith("observer") else None)
    elif variant == "True dynamics":
        flight.know_the_truth()
    flight.blimp.conditions = replace(event, glitch_rate=flight.blimp.conditions.glitch_rate)
    flight.fly(SCORED_TIME)
    return flight


def before_event(
    seed: int, variant: str = "Learning", glitch_rate: float = 0.0
) -> Flight | PidFlight:
    blimp = Blimp(Conditions(glitch_rate=glitch_rate), seed)
    if variant in PIDS:
        period, gains = PIDS[variant]
        flight = PidFlight(blimp, replace(SETTINGS, period=period), gains)
    else:
        flight = Flight(blimp, SETTINGS, seed)
    flight.fly(EVENT_TIME)
    if variant not in PIDS:
        flight.keep_score_by_the_present_path()
    return flight


def flights(
    seed: int, events: dict[str, Conditions], variants: tuple[str, ...]
) -> dict[tuple[str, str], Flight | PidFlight]:
    """Flights that share a controller share all of their time before the event."""
    starts = {name: before_event(seed, name) for name in variants if name in ("Learning", *PIDS)}
    return {
        (name, variant): after_event(starts.get(variant, starts["Learning"]), variant, event)
        for name, event in events.items()
        for variant in variants
    }


def score(seed: int) -> dict[tuple[str, str], tuple[float, bool]]:
    """Each flight's RMS error, and whether it ever left the volume."""
    done = flights(seed, EVENTS, VARIANTS)
    event = list(EVENTS)[seed % len(EVENTS)]  # One event per seed, with glitches from the start.
    glitchy = after_event(before_event(seed, glitch_rate=GLITCH_RATE), "Learning", EVENTS[event])
    done |= {("glitches", "Learning"): glitchy, ("clean", "Learning"): done[event, "Learning"]}
    return {
        key: (flight.record.rms_error(EVENT_TIME), flight.record.has_left(SETTINGS.box))
        for key, flight in done.items()
    }


def tune_observer(n_seeds: int) -> None:
    starts, rows = [before_event(seed) for seed in TUNING_SEEDS[:n_seeds]], []
    for seconds in (0.5, 1.0, 2.0, 4.0, 8.0):
        errors = [
            [
                after_event(start, VARIANTS[2], event, seconds).record.rms_error(EVENT_TIME)
                for event in EVENTS.values()
            ]
            for start in starts
        ]
        rows.append([seconds, *np.round(1e3 * np.mean(errors, axis=0), 1)])
    print_table(["Time constant, s", *EVENTS], rows)


def picture(path: Path) -> None:
    import matplotlib.pyplot as plt

    done = flights(
        TEST_SEEDS[0], {"ballast": EVENTS["ballast"]}, ("Frozen", "PID at 4 Hz", "Learning")
    )
    figure, panel = plt.subplots(figsize=(9, 3.2), layout="constrained")
    labels = {
        "Frozen": "same planner, model frozen",
        "PID at 4 Hz": "tuned PID at 4 Hz",
        "Learning": "ingp_ros",
    }
    for (_, variant), flight, colour in zip(
        done, done.values(), ("#8b95a5", "#e08a00", "#2a6fdb"), strict=True
    ):
        times = np.array(flight.record.times) - EVENT_TIME
        shown = (times > -8) & (times < 40)
        panel.plot(
            times[shown],
            100 * flight.record.errors()[shown, 2],
            colour,
            lw=2,
            label=labels[variant],
        )
    flagged = next(t for t in done["ballast", "Learning"].changes if t > EVENT_TIME) - EVENT_TIME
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
    figure.legend(frameon=False, loc="outside upper right", ncols=3)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=len(TEST_SEEDS))
    parser.add_argument("--picture", type=Path, help="draw the README's picture, and nothing else")
    parser.add_argument("--processes", type=int, help="one per core by default")
    parser.add_argument("--tune-observer", action="store_true", help="try its time constants")
    arguments = parser.parse_args()
    if arguments.tune_observer:
        return tune_observer(arguments.seeds)
    if arguments.picture:
        return picture(arguments.picture)
    with Pool(arguments.processes) as pool:
        runs = pool.map(score, TEST_SEEDS[: arguments.seeds], 1)
    mean = {key: np.mean([run[key][0] for run in runs]) for key in runs[0]}
    rows = [[event, *(f"{1e3 * mean[event, each]:.1f}" for each in VARIANTS)] for event in EVENTS]
    print_table(["RMS error, mm", *VARIANTS], rows)
    rows = [
        [event, *(f"{mean[event, 'Learning'] / mean[event, each]:.2f}" for each in VARIANTS[1:])]
        for event in EVENTS
    ]
    print_table(["Learning, over", *VARIANTS[1:]], rows)
    ratio = mean["glitches", "Learning"] / mean["clean", "Learning"]
    print(f"With glitches: {ratio:.2f} times the clean runs.")
    left = [key for run in runs for key, (_, has_left) in run.items() if has_left]
    print("Flights that left the volume:", ", ".join(" ".join(key) for key in left) or "none")


if __name__ == "__main__":
    main()

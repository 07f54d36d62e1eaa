"""`ingp replay` on long logs of the simulated blimp at 20 Hz: time, memory and the report's size.

python -m benchmarks.speed.long_log [--hours H ...] [--bag]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "test" / "support"))

import numpy as np
import pandas as pd
from bags import write_bag

from benchmarks.tables import print_table
from ingp_ros.sampling.decoding import BODY
from ingp_ros.sampling.geometry import from_euler
from ingp_ros.sim.blimp import Blimp

ODOMETRY_FIELDS = [f"pose.pose.position.{axis}" for axis in "xyz"]
ODOMETRY_FIELDS += [f"pose.pose.orientation.{axis}" for axis in "xyzw"]
ODOMETRY_FIELDS += [
    f"twist.twist.{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"
]
# The learner's time is its updates, its snapshots and its predictions.
TIMED = """
import time
from ingp_ros.threads import use_one_blas_thread
use_one_blas_thread()
began, inside = time.perf_counter(), [0.0]
from ingp_ros.cli.main import main
from ingp_ros.gp.online.model import OnlineInGP, Predictor
def time_inside(owner, name):
    function = getattr(owner, name)
    def timed(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        inside[0] += time.perf_counter() - start
        return result
    setattr(owner, name, timed)
for target in ((OnlineInGP, "update"), (OnlineInGP, "predictor"), (Predictor, "assess")):
    time_inside(*target)
main()
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(time.perf_counter() - began, inside[0], peak)
"""


def write_log(folder: Path, hours: float, as_bag: bool) -> list[str]:
    """Returns the log's arguments to `ingp replay`."""
    blimp, random, command, rows = Blimp(), np.random.default_rng(0), np.zeros(3), []
    for step in range(round(72_000 * hours)):
        if step % 5 == 0:
            command = np.clip(0.85 * command + 0.3 * random.normal(size=3), -1, 1)
        rows.append(np.concatenate([[1e9 + step / 20], blimp.measure(), command]))
        blimp.step(command, 0.05)
    if not as_bag:
        pd.DataFrame(np.array(rows), columns=["time", *BODY, "a", "b", "c"]).to_csv(
            folder / "log.csv"
        )
        return [str(folder / "log.csv"), "--state", ",".join(BODY), "--command", "a,b,c"]
    messages = []
    for row in rows:
        state = dict(
            zip(ODOMETRY_FIELDS, [*row[1:4], *from_euler(*row[4:7]), *row[7:13]], strict=True)
        )
        messages.append((row[0], "/cmd", "std_msgs/msg/Float64MultiArray", {"data": row[13:]}))
        messages.append((row[0], "/odom", "nav_msgs/msg/Odometry", state))
    return [str(write_bag(folder / "bag", messages))]


def measure(hours: float, as_bag: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        log, page = write_log(Path(name), hours, as_bag), Path(name) / "report.html"
        output = subprocess.check_output(
            [sys.executable, "-c", TIMED, "replay", *log, "--report", page]
        )
        total, inside, peak = map(float, output.splitlines()[-1].split())
        figures = (
            f"{total:.1f}",
            f"{1 - inside / total:.0%}",
            f"{peak / 1e3:.0f}",
            f"{page.stat().st_size / 1e3:.0f}",
        )
    return [f"{hours:g} h, {'MCAP' if as_bag else 'CSV'}", *figures]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--bag", action="store_true")
    arguments = parser.parse_args()
    headings = ["Log", "Time, s", "Outside the learner", "Peak MB", "Report, kB"]
    print_table(headings, (measure(hours, arguments.bag) for hours in arguments.hours))

"""`ingp demo`: the launch file's three nodes as processes, and a story told from their topics."""

import os
import random
import signal
import subprocess
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from ingp_ros.nodes.main import STOP_SIGNALS, on_stop_signal

if TYPE_CHECKING:
    from ingp_ros.nodes.observer import Observer, Period

BALLAST = 0.012  # kg
_LOADED_AFTER = 2 / 3  # Of the flight. A model must know the blimp before it can tell a change.
_PARAMETERS = Path(__file__).with_name("blimp.yaml")
_BAR = 40
_INTERRUPTED = 130  # The shell's status for Ctrl-C.


@contextmanager
def _nodes(speed: float, blimp: str) -> Iterator[list[subprocess.Popen[bytes]]]:
    own = {
        "learner": [],
        "simulator": ["-p", f"speed:={speed}"],
        "controller": ["-p", "simulated:=true"],
    }
    shared = ["--params-file", str(_PARAMETERS), "-p", "use_sim_time:=true", "--log-level", "error"]
    shared += ["--params-file", str(_PARAMETERS.with_stem(blimp))]
    processes = []
    try:
        # The nodes inherit this, so that no Ctrl-C reaches them before they can handle it.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        for name, arguments in own.items():
            program = [sys.executable, "-c", f"from ingp_ros.nodes.main import {name}; {name}()"]
            processes.append(subprocess.Popen([*program, "--ros-args", *shared, *arguments]))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        yield processes
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()


def _line(period: "Period") -> str:
    bar = "#" * min(_BAR, round(1e3 * period.error))
    errors = f"{1e3 * period.error:9.1f} {1e3 * period.no_change:10.1f}"
    return f"{period.time:5.0f} s {errors} {period.n_outliers:9}  {bar}"


def run(arguments: Namespace) -> None:
    # The demo commands motors, so it stays on this machine, and by default in a domain of its own.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", str(random.randint(60, 100)))
    # A KeyboardInterrupt inside an import, the compiler or rclpy comes out as some other error.
    on_stop_signal(lambda: os._exit(_INTERRUPTED))
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from ingp_ros.cli.compile import for_nodes
    from ingp_ros.nodes.observer import Observer

    print("Starting; the first run compiles for up to a minute.", flush=True)
    for_nodes()  # Once here, and not three times at once while the flight is under way.
    stopping = threading.Event()
    on_stop_signal(stopping.set)
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    observer = Observer(period=max(1.0, arguments.duration / 30))
    try:
        with _nodes(arguments.speed, arguments.blimp) as processes:
            _tell(observer, processes, arguments.duration, stopping)
    finally:
        observer.destroy_node()
        rclpy.shutdown()
    if stopping.is_set():
        sys.stdout.flush()
        os._exit(_INTERRUPTED)  # Python's own shutdown would let a second Ctrl-C through.


def _tell(
    observer: "Observer",
    processes: list[subprocess.Popen[bytes]],
    duration: float,
    stopping: threading.Event,
) -> None:
    import rclpy

    print(f"A simulated blimp learns to fly, in ROS domain {os.environ['ROS_DOMAIN_ID']}.")
    print("Errors are those of the predicted velocity 0.25 s ahead, in mm/s.\n")
    print("   time     error  no change  outliers", flush=True)
    loaded_at, errors = None, []
    while observer.time < duration:
        rclpy.spin_once(observer, timeout_sec=0.2)
        if stopping.is_set():
            return
        if any(process.poll() is not None for process in processes):
            raise OSError("a node has stopped; its message is above")
        while observer.periods:
            errors.append(observer.periods.popleft())
            print(_line(errors[-1]), flush=True)
        while observer.changes:
            channels = " ".join(observer.changes.popleft())
            print(f"{observer.time:5.1f} s  >>> change flagged in {channels}", flush=True)
        if loaded_at is None and observer.time >= _LOADED_AFTER * duration:
            loaded_at = observer.time
            observer.set_ballast(BALLAST)
            print(f"{loaded_at:5.1f} s  >>> the blimp gets {1e3 * BALLAST:g} g heavier", flush=True)
    before = [1e3 * each.error for each in errors if each.time <= (loaded_at or 0)]
    after = [1e3 * each.error for each in errors if each.time > (loaded_at or 0)]
    if before and after:
        first, learned, last = median(before[:3]), median(before[-5:]), median(after[-5:])
        print(
            f"\nError: {first:.1f} mm/s at first, {learned:.1f} once learned, "
            f"{max(after):.1f} with the ballast new, and {last:.1f} at the end."
        )

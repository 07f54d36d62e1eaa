"""The executables. They import late, so that threads and signals are set up first."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable

from ingp_ros.threads import use_one_blas_thread

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def on_stop_signal(action: Callable[[], object]) -> None:
    for number in STOP_SIGNALS:
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, lambda *_: action())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # `ingp demo` holds them until here.


def _logging_arguments() -> list[str]:
    """ROS refuses to start if it cannot write its log files, as for a user with no home."""
    ros_home = os.environ.get("ROS_HOME") or os.path.join(
        os.environ.get("HOME") or os.devnull, ".ros"
    )
    folder = os.path.expanduser(os.environ.get("ROS_LOG_DIR") or os.path.join(ros_home, "log"))
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return [] if os.access(folder, os.W_OK) else ["--ros-args", "--disable-external-lib-logs"]


def run(module: str, class_name: str) -> None:
    """Spin one node until a stop signal. Further signals cannot cut its `close` short."""
    use_one_blas_thread()
    sys.setswitchinterval(2e-4)  # A callback waits this long at most for a busy Python thread.
    gc.set_threshold(20_000)  # The collector would take a tenth of the time to compile.
    stopping = threading.Event()
    on_stop_signal(stopping.set)

    from ingp_ros.nodes.distribution import check_distribution

    try:
        check_distribution()
    except ImportError as error:
        sys.exit(f"cannot start: {error}")

    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    node_class = getattr(importlib.import_module(f"ingp_ros.{module}"), class_name)
    rclpy.init(args=sys.argv + _logging_arguments(), signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = node_class()
    except ValueError as error:
        rclpy.shutdown()
        sys.exit(f"cannot start: {error}")
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not stopping.is_set():  # Each node has a wall-clock timer that ends the wait.
            executor.spin_once()
    finally:
        status = node.close()
        node.destroy_node()
        rclpy.shutdown()
    # Python's own shutdown would restore the signals, and tear down a thread in compiled code.
    with contextlib.suppress(OSError):  # After SIGHUP, the terminal is gone.
        sys.stdout.flush()
    os._exit(status)


def learner() -> None:
    run("nodes.learner.node", "LearnerNode")


def controller() -> None:
    run("nodes.controller", "ControllerNode")


def simulator() -> None:
    run("nodes.simulator", "SimulatorNode")

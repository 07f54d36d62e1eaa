"""`dynamics_outliers`: one status per output channel, for every state."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ingp_ros.dynamics.review import LARGEST_RESIDUAL, Verdict
from ingp_ros.gp.bounds import UNKNOWN_STD
from ingp_ros.nodes import topics


class Verdicts:
    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(DiagnosticArray, topics.OUTLIERS, topics.DEPTH)
        self._message = DiagnosticArray()  # Reused: building one is slow.
        self._names: tuple[str, ...] = ()

    def publish(self, stamp: Any, verdict: Verdict, fault: str = "") -> None:
        """`fault` is why the state itself is unusable."""
        names, check, change = verdict.names, verdict.check, verdict.change
        if names != self._names:
            self._names = names
            self._message.status = [
                DiagnosticStatus(
                    name=name, values=[KeyValue(key="residual"), KeyValue(key="noise_std")]
                )
                for name in names
            ]
        self._message.header.stamp = stamp
        for output, status in enumerate(self._message.status):
            residual, noise_std = LARGEST_RESIDUAL if fault else 0.0, UNKNOWN_STD
            if check:
                residual, noise_std = check.residual[output], check.noise_std(output)
            del status.values[2:]
            status.values[0].value, status.values[1].value = f"{residual:.6g}", f"{noise_std:.6g}"
            if change and status.name in change.outputs:
                status.level, status.message = DiagnosticStatus.ERROR, "the dynamics changed"
                status.values.append(KeyValue(key="change_stamp", value=f"{change.time:.6f}"))
            elif fault or (check and check.outlier[output]):
                status.level, status.message = DiagnosticStatus.WARN, fault or "outlier"
            else:
                status.level = DiagnosticStatus.OK
                status.message = "" if check else topics.NOT_CHECKED
        self._publisher.publish(self._message)

"""The state with its memory, and the model's affine terms there, while someone listens."""

from array import array

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.nodes import topics
from ingp_ros.sampling.pairing import State


class WholeStates:
    def __init__(self, node: Node) -> None:
        self._states = node.create_publisher(Float64MultiArray, topics.WHOLE_STATE, 1)
        self._terms = node.create_publisher(Float64MultiArray, topics.LINEARIZATION, 1)

    def publish(self, learner: DynamicsLearner, state: State) -> None:
        if self._states.get_subscription_count():
            row = [state.time, learner.pairing.n_given, *learner.state, *learner.last_command]
            self._states.publish(Float64MultiArray(data=array("d", row)))
        if self._terms.get_subscription_count():
            self._publish_terms(learner, state)

    def _publish_terms(self, learner: DynamicsLearner, state: State) -> None:
        model = learner.fitting_model()
        if model is None or not model.n_samples:
            return
        whole = learner.state
        A, B, c = model.affine(whole, learner.last_command)
        parts = {"stamp": np.array([state.time]), "state": whole, "A": A, "B": B, "c": c}
        numbers = np.concatenate(list(parts.values()), axis=None)
        message = Float64MultiArray(data=array("d", numbers.tobytes()))
        message.layout.dim = [
            MultiArrayDimension(label=label, size=len(part), stride=part.size)
            for label, part in parts.items()
        ]
        self._terms.publish(message)

"""The `dynamics_learner` node. Its callbacks read an immutable model, and never wait."""

import contextlib
import math
import time
from array import array
from concurrent.futures import Future
from dataclasses import asdict
from typing import Any

from rclpy import task
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from ingp_ros.dynamics import wire
from ingp_ros.dynamics.effects.span import reported_seconds
from ingp_ros.dynamics.learner import DynamicsLearner
from ingp_ros.dynamics.saving.model_file import Outcome
from ingp_ros.dynamics.training.background import BackgroundTrainer
from ingp_ros.nodes import topics
from ingp_ros.nodes.base import SettingsNode, wall_timer
from ingp_ros.nodes.health import Health
from ingp_ros.nodes.learner.intake import Intake, check_topics
from ingp_ros.nodes.learner.predictions import Predictions
from ingp_ros.nodes.learner.verdicts import Verdicts
from ingp_ros.nodes.learner.whole_states import WholeStates
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import State

_MODEL_PERIOD, _SEARCH_PERIOD, _REPORT_PERIOD = 0.5, 0.05, 0.95  # s
_GAINS_PERIOD = 3.0  # s


class LearnerNode(SettingsNode[LearnerSettings]):
    def __init__(self) -> None:
        super().__init__("dynamics_learner", LearnerSettings())
        self._health, self._verdicts = Health(self), Verdicts(self)
        self._model_publisher = self.create_publisher(UInt8MultiArray, topics.MODEL, topics.LATCHED)
        self._whole_states = WholeStates(self)
        self._predictions: Predictions | None = None
        self._announced: Channels | None = None
        self._sent_sequence, self._sent_at = 0, 0.0
        self._reported_at = time.monotonic()
        self._n_dropped = 0
        self._unexcited: dict[str, str] = {}  # Empty while it cannot be judged.
        self._judged_at = -math.inf
        check_topics(self.settings)
        self._trainer = BackgroundTrainer(lambda text: self._health.fail("learning", text))
        self._learner = DynamicsLearner.for_messages(self._trainer, self.given)
        self._intake = self._listen()
        self._catch_up()
        self.add_post_set_parameters_callback(lambda _: self._catch_up())
        waiting = MutuallyExclusiveCallbackGroup()  # These wait for the disk; states must not.
        self.create_service(Trigger, "~/save", self._on_save, callback_group=waiting)
        self.create_service(Trigger, "~/reset", self._on_reset, callback_group=waiting)
        self._timer = wall_timer(self, _SEARCH_PERIOD, self._on_timer)

    def adopt(self, settings: LearnerSettings) -> None:
        check_topics(settings)
        self._learner.configure(**self.given)

    def close(self) -> int:
        self._trainer.stop(timeout=0.4)
        file, contents = self._learner.file, self._trainer.contents()
        if not file.is_behind(contents):
            return 0
        success, text = file.save(contents).result()
        if success:
            self.get_logger().info(text)
        else:
            self.get_logger().error(text)
        return int(not success)

    def _listen(self) -> Intake:
        file, pairing = self._learner.file, self._learner.pairing
        if self._learner.has_learned:
            self.get_logger().info(f"loaded {file.n_loaded} samples from {file.path}")
            if file.n_loaded > pairing.settings.capacity:
                self.get_logger().warning(
                    f"capacity keeps only {pairing.settings.capacity} of them"
                )
        return Intake(self, pairing, self._health, self._on_state_type, self._on_state)

    def _catch_up(self) -> None:
        """With the learner, whose settings may have followed a file."""
        if self.settings != self._learner.settings:
            self.show(self._learner.settings)
        if self._intake.pairing is not self._learner.pairing:
            self._intake.close()
            self._intake = self._listen()
        if self._learner.file.problem:
            self._health.fail("file", self._learner.file.problem)

    def _on_state_type(self, state_type: str) -> None:
        if self._predictions:
            self._predictions.close()
        self._predictions = Predictions(self, state_type, self.settings.dt)

    def _on_state(self, message: Any, state: State | None, fault: str) -> None:
        began, learner, predictions = time.perf_counter(), self._learner, self._predictions
        assert predictions is not None
        channels, ahead = learner.pairing.channels, learner.look_ahead(state) if state else None
        names, values = channels.state if channels else (), state.values if state else None
        predictions.publish(message, names, values, ahead)
        latency = time.perf_counter() - began

        verdict = learner.accept(state)
        stamp = (
            message.header.stamp if hasattr(message, "header") else self.get_clock().now().to_msg()
        )
        self._verdicts.publish(stamp, verdict, fault)
        self._health.answered(latency, verdict.check, self.settings.outlier_threshold)
        if state and learner.has_state:
            self._whole_states.publish(learner, state)
        if verdict.change:
            self.get_logger().info(f"the dynamics of {' '.join(verdict.change.outputs)} changed")
            self._send_model()
        if verdict.sample:
            predictions.observe(verdict.sample)
        if channels and channels is not self._announced:
            self._announced = channels
            self.get_logger().info(
                f"learning {' '.join(channels.outputs)} from {' '.join(channels.inputs)}"
            )

    def _send_model(self) -> None:
        model = self._trainer.model
        if model and model.sequence != self._sent_sequence:
            self._sent_sequence, self._sent_at = model.sequence, time.monotonic()
            self._model_publisher.publish(UInt8MultiArray(data=array("B", wire.to_bytes(model))))

    def _on_timer(self) -> None:
        """One timer for all chores, as each one more slows every wait of the executor."""
        moment = time.monotonic()
        self._intake.poll()
        period = _MODEL_PERIOD * 0.52 if self._intake.is_connected else _SEARCH_PERIOD
        self._timer.timer_period_ns = int(period * 1e9)
        if moment - self._sent_at >= _MODEL_PERIOD:
            self._send_model()
        self._learner.file.save_if_due(self.settings.save_period, self._trainer.contents)
        if moment - self._reported_at >= _REPORT_PERIOD:
            self._reported_at = moment
            self._report()

    def _report(self) -> None:
        model, counts, pairing = self._trainer.model, self._trainer.counts, self._intake.pairing
        self._intake.report()
        if trouble := self._learner.file.trouble:
            self._health.fail("file", trouble)
        if counts.dropped > self._n_dropped:
            self._health.warn(
                "queue", "samples come faster than they are learned; raise dt or lower capacity"
            )
        self._n_dropped = counts.dropped
        totals = asdict(counts)
        self._judge_excitation()
        values: dict[str, int | str] = {
            "samples_held": model.n_samples if model else 0,
            "samples_learned": totals.pop("learned"),
            "samples_dropped": totals.pop("dropped"),
            "samples_waiting": self._trainer.n_waiting,
            "time_breaks": pairing.n_breaks,
            **totals,
            **self._unexcited,
        }
        activity = (
            "starting" if model is None else "learning" if self.settings.learning else "frozen"
        )
        self._health.publish(activity, self._intake.rate_keys, pairing.output_names, values)

    def _judge_excitation(self) -> None:
        learner, moment = self._learner, time.monotonic()
        if moment - self._judged_at < _GAINS_PERIOD:
            return
        self._judged_at, self._unexcited = moment, {}
        if self._trainer.is_compiled and self._trainer.model and learner.has_state:
            with contextlib.suppress(ValueError):  # The topics may no longer fit the model.
                unknown = learner.gains(reported_seconds(self.settings.dt)).unknown
                self._unexcited = {"commands_not_excited": ", ".join(unknown)}

    async def _finish(self, work: "Future[Outcome]") -> Outcome:
        done = task.Future(executor=self.executor)

        def wake(_: object) -> None:
            done.set_result(None)
            self.executor.wake()

        work.add_done_callback(wake)
        await done
        return work.result()

    async def _on_save(self, _: Any, response: Any) -> Any:
        response.success, response.message = await self._finish(
            self._learner.file.save(self._trainer.contents())
        )
        return response

    async def _on_reset(self, _: Any, response: Any) -> Any:
        response.success, response.message = await self._finish(self._learner.file.back_up())
        if response.success:
            self._learner.reset()
            response.message = "; ".join(filter(None, ["the model is reset", response.message]))
        return response

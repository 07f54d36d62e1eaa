"""The `dynamics_learner` node. Its callbacks read an immutable model, and never wait."""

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
from ingp_ros.dynamics.background import BackgroundLearner
from ingp_ros.dynamics.forecast import forecast
from ingp_ros.dynamics.model_file import ModelFile
from ingp_ros.dynamics.review import review
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.options import check_shape
from ingp_ros.nodes import topics
from ingp_ros.nodes.base import SettingsNode, wall_timer
from ingp_ros.nodes.health import Health
from ingp_ros.nodes.learner.intake import Intake, check_topics
from ingp_ros.nodes.learner.predictions import Predictions
from ingp_ros.nodes.learner.verdicts import Verdicts
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import State

_MODEL_PERIOD, _SEARCH_PERIOD, _REPORT_PERIOD = 0.5, 0.05, 0.95  # s


class LearnerNode(SettingsNode[LearnerSettings]):
    def __init__(self) -> None:
        super().__init__("dynamics_learner", LearnerSettings())
        self._health, self._verdicts = Health(self), Verdicts(self)
        self._model_publisher = self.create_publisher(UInt8MultiArray, topics.MODEL, topics.LATCHED)
        self._predictions: Predictions | None = None
        self._channels: Channels | None = None  # Those that the background learner was started on.
        self._loaded: tuple[OnlineInGP, Channels] | None = None  # Until the topics confirm it.
        self._has_learned = False
        self._sent_sequence, self._sent_at = 0, 0.0
        self._saved_at = self._reported_at = time.monotonic()
        self._saving: Future[tuple[bool, str]] | None = None
        self._n_dropped = 0
        self._intake = Intake(
            self, self.settings, self._health, self._on_state_type, self._on_state
        )
        self.background = BackgroundLearner(lambda text: self._health.fail("learning", text))
        self._open(self.settings)
        waiting = MutuallyExclusiveCallbackGroup()  # These wait for the disk; states must not.
        self.create_service(Trigger, "~/save", self._on_save, callback_group=waiting)
        self.create_service(Trigger, "~/reset", self._on_reset, callback_group=waiting)
        self._timer = wall_timer(self, _SEARCH_PERIOD, self._on_timer)

    def adopt(self, settings: LearnerSettings) -> None:
        rules, old = settings.rules(), self.settings
        fixed = [k for k in rules if not rules[k].live and getattr(settings, k) != getattr(old, k)]
        if fixed and self._has_learned:
            raise ValueError(
                f"{fixed[0]} cannot change: the model was learned for {getattr(old, fixed[0])}. "
                "Restart with the new value, or set learning to false and call ~/reset first"
            )
        check_topics(settings)
        if self._channels:
            check_shape(
                len(self._channels.features), len(self._channels.outputs), settings.capacity
            )
        if settings.model_path != old.model_path:
            file = ModelFile(settings.model_path)
            if not self._has_learned:
                self._open(settings)
            elif file.path and file.path.exists():
                raise ValueError(
                    f"{file.path} exists, and would be overwritten; restart to load it"
                )
            else:
                self._file = file
        if fixed:
            self._listen_afresh(settings)
        self._intake.pairing.settings = settings
        self.background.configure(settings)

    def close(self) -> int:
        self.background.stop(timeout=0.4)
        if not self._file.is_behind(self.background.contents):
            return 0
        success, text = self._file.save(self.background.contents).result()
        if success:
            self.get_logger().info(text)
        else:
            self.get_logger().error(text)
        return int(not success)

    def _open(self, settings: LearnerSettings) -> None:
        self._file = ModelFile(settings.model_path)
        self._loaded = self._file.load(settings.dt)
        if self._loaded:
            gp, channels = self._loaded
            check_shape(gp.n_inputs, gp.n_outputs, settings.capacity)
            self.get_logger().info(f"loaded {gp.n_samples} samples from {self._file.path}")
            if gp.n_samples > settings.capacity:
                self.get_logger().warning(f"capacity keeps only {settings.capacity} of them")
            self._channels, self._has_learned = None, True
            self.background.start(settings, channels, gp)
        elif self._file.problem:
            self._health.fail("file", self._file.problem)

    def _listen_afresh(self, settings: LearnerSettings) -> None:
        self._intake.close()
        self._intake = Intake(self, settings, self._health, self._on_state_type, self._on_state)
        self._channels = None
        if self._loaded is None:
            self.background.start(settings, None)

    def _bind(self, channels: Channels) -> None:
        """Start learning on the channels that the topics turned out to have."""
        gp = None
        if self._loaded and (difference := channels.difference_from(self._loaded[1])):
            self._file.protect(
                f"the model {self._file.path} was made for other channels: {difference}"
            )
            self._health.fail("file", self._file.problem)
            self._has_learned = False
        elif self._loaded:
            gp = self._loaded[0]
        self._channels = channels
        self.background.start(self.settings, channels, gp)
        self.get_logger().info(
            f"learning {' '.join(channels.outputs)} from {' '.join(channels.inputs)}"
        )

    def _on_state_type(self, state_type: str) -> None:
        if self._predictions:
            self._predictions.close()
        self._predictions = Predictions(self, state_type, self.settings.dt)

    def _on_state(self, message: Any, state: State | None, fault: str) -> None:
        began, pairing, predictions = time.perf_counter(), self._intake.pairing, self._predictions
        assert predictions is not None
        channels = pairing.channels
        if channels is not None and channels is not self._channels:
            self._bind(channels)
        model = self.background.model if channels else None
        signals = state and model and pairing.signals_ahead(state)
        ahead = forecast(model, state.values, signals) if state and model and signals else None
        names, values = channels.state if channels else (), state.values if state else None
        predictions.publish(message, names, values, ahead)
        latency = time.perf_counter() - began

        check, sample = review(pairing, model, state) if state else (None, None)
        change = self.background.changes.popleft() if self.background.changes else None
        stamp = (
            message.header.stamp if hasattr(message, "header") else self.get_clock().now().to_msg()
        )
        threshold = self.settings.outlier_threshold
        self._verdicts.publish(stamp, pairing.output_names, check, threshold, change, fault)
        self._health.answered(latency, check, threshold)
        if change:
            self.get_logger().info(f"the dynamics of {' '.join(change.outputs)} changed")
            self._send_model()
        if sample:
            predictions.observe(sample)
            self._loaded = None
            if self.settings.learning:
                self._has_learned = True
                self.background.submit(sample)

    def _send_model(self) -> None:
        model = self.background.model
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
        is_idle = self._saving is None or self._saving.done()
        is_due = moment - self._saved_at >= self.settings.save_period
        if is_idle and is_due and self._file.is_behind(self.background.contents):
            self._saved_at, self._saving = moment, self._file.save(self.background.contents)
        if moment - self._reported_at >= _REPORT_PERIOD:
            self._reported_at = moment
            self._report()

    def _report(self) -> None:
        model, counts, pairing = self.background.model, self.background.counts, self._intake.pairing
        self._intake.report()
        if trouble := self._file.problem or self._file.save_error:
            self._health.fail("file", trouble)
        if counts.dropped > self._n_dropped:
            self._health.warn(
                "queue", "samples come faster than they are learned; raise dt or lower capacity"
            )
        self._n_dropped = counts.dropped
        totals = asdict(counts)
        values = {
            "samples_held": model.n_samples if model else 0,
            "samples_learned": totals.pop("learned"),
            "samples_dropped": totals.pop("dropped"),
            "samples_waiting": self.background.n_waiting,
            "time_breaks": pairing.n_breaks,
            **totals,
        }
        activity = (
            "starting" if model is None else "learning" if self.settings.learning else "frozen"
        )
        self._health.publish(activity, self._intake.rate_keys, pairing.output_names, values)

    async def _finish(self, work: "Future[tuple[bool, str]]") -> tuple[bool, str]:
        done = task.Future(executor=self.executor)

        def wake(_: object) -> None:
            done.set_result(None)
            self.executor.wake()

        work.add_done_callback(wake)
        await done
        return work.result()

    async def _on_save(self, _: Any, response: Any) -> Any:
        response.success, response.message = await self._finish(
            self._file.save(self.background.contents)
        )
        return response

    async def _on_reset(self, _: Any, response: Any) -> Any:
        response.success, response.message = await self._finish(self._file.back_up())
        if response.success:
            self._has_learned, self._loaded = False, None
            self._intake.pairing.unsettle()
            self.background.start(self.settings, self._channels)
            response.message = "; ".join(filter(None, ["the model is reset", response.message]))
        return response

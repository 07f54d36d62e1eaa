"""The loop from states and commands to verdicts, samples and models."""

import os
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from ingp_ros.compiled.jit import Array
from ingp_ros.dynamics import rows
from ingp_ros.dynamics.effects.gains import Gains
from ingp_ros.dynamics.forecast import Forecast, forecast
from ingp_ros.dynamics.horizon import Horizon
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.memory.tracker import Tracker
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.dynamics.nominal.learning import ResidualTracker, ResidualTrainer
from ingp_ros.dynamics.nominal.physics import Nominal
from ingp_ros.dynamics.review import Verdict, check
from ingp_ros.dynamics.saving.model_file import ModelFile
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.dynamics.training.background import BackgroundTrainer
from ingp_ros.dynamics.training.bridge import Bridge
from ingp_ros.dynamics.training.trainer import Trainer
from ingp_ros.gp.online.constants import BREAK
from ingp_ros.gp.online.options import check_shape
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Pairing, Sample, State

_MOST_OVERLAPPING = 6  # Windows per sample. Closer ones add little.


class DynamicsLearner:
    """Learns a robot's dynamics from rows of states and commands. Use it from one thread.

    `parameters` are the learner node's. The node and `replay` run on this class too: they make it
    with `for_messages`, feed `pairing` themselves, and pass each state that it gives to `accept`.

    `nominal(state, command)` gives the measured state after dt by the user's own physics. Only what
    that leaves over is then learned, and the model gives the sum.
    """

    def __init__(
        self,
        state_names: Iterable[str],
        command_names: Iterable[str],
        dt: float | None = None,
        *,
        nominal: Nominal | None = None,
        **parameters: Any,
    ) -> None:
        self._set_up(_trainer_for(nominal), takes_rows=True)
        step = {} if dt is None else {"dt": dt}
        self.configure(**rows.parameters(state_names, command_names) | step | parameters)

    @classmethod
    def for_messages(cls, trainer: Trainer | BackgroundTrainer, given: Mapping[str, Any]) -> Self:
        """One whose channels are those that its pairing turns out to get."""
        learner = cls.__new__(cls)
        learner._set_up(trainer, takes_rows=False)
        learner.configure(**given)
        return learner

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, nominal: Nominal | None = None, **parameters: Any
    ) -> Self:
        """Go on from a saved model, under its own settings but for those given."""
        saved, learner = SavedModel.read(path, nominal is not None), cls.__new__(cls)
        learner._set_up(_trainer_for(nominal), takes_rows=True)
        given = rows.layout(saved.channels) | parameters
        learner.resume(saved, saved.settings_with(given | {"model_path": ""}))
        learner.configure(**given)
        return learner

    def _set_up(self, trainer: Trainer | BackgroundTrainer, takes_rows: bool) -> None:
        self.trainer, self.file = trainer, ModelFile("")
        self._pair_afresh(LearnerSettings())
        self.memory: Memory | None = None  # The trainer's, but for the timing that it learns.
        self.has_learned = False  # From the first sample, or from a file.
        self._takes_rows, self._is_interrupted = takes_rows, False
        self._given: dict[str, Any] = {}
        self._bridge: Bridge | None = None
        self._trusted: deque[Sample] = deque(maxlen=64)  # Windows since the last sample.

    def _pair_afresh(self, settings: LearnerSettings) -> None:
        self.settings, self.pairing, trainer = settings, Pairing(settings), self.trainer
        self._tracker = (
            ResidualTracker(trainer) if isinstance(trainer, ResidualTrainer) else Tracker()
        )

    @property
    def channels(self) -> Channels | None:
        return self.memory.sampled if self.memory else None

    @property
    def model(self) -> DynamicsModel:
        """The newest model, as the client has it. It is immutable."""
        model = self.trainer.model
        if model is None:
            raise RuntimeError("there is no model until the channels are known")
        return model

    @property
    def trusting_model(self) -> DynamicsModel:
        """As `model`, but it takes a flagged row for a lasting disturbance at once.

        The learner needs some samples to tell a change from a glitch. A fast robot with clean
        sensors is better off not waiting for that.
        """
        return self._bridge.model if self._bridge else self.model

    @property
    def state(self) -> Array:
        """The newest state with its memory, as `model.rollout` takes it."""
        return self._tracker.whole_state(self.pairing, self._last_state())

    @property
    def has_state(self) -> bool:
        return self._tracker.has_state

    @property
    def last_command(self) -> Array:
        """As of the newest state; zeros if it is not known."""
        return np.array(self._tracker.signals(self.pairing, self._last_state()))

    def observe(self, time: float, state: ArrayLike, command: ArrayLike) -> Verdict:
        """Check and learn the state measured at `time`. The command holds from then on.

        A row that cannot be used raises ValueError, and changes nothing.
        """
        measured = rows.state(self.settings, time, state)
        sent = rows.command(self.settings, command)
        paired = self.pairing.add_state(measured.stamp, measured)
        self.pairing.add_signal(0, measured.stamp, sent)
        before, verdict = self.trainer.model, self.accept(paired)
        self._follow_surprise(before, verdict)
        self.file.save_if_due(self.settings.save_period, self.trainer.contents)
        return verdict

    def command(self, time: float, command: ArrayLike) -> None:
        """A new command from `time` on, for a loop that chooses it after `observe`."""
        self.pairing.add_signal(0, rows.seconds(time), rows.command(self.settings, command))

    @overload
    def forecast(
        self, times: ArrayLike, commands: ArrayLike, return_std: Literal[False] = False
    ) -> Array: ...
    @overload
    def forecast(
        self, times: ArrayLike, commands: ArrayLike, return_std: Literal[True]
    ) -> tuple[Array, Array]: ...
    def forecast(
        self, times: ArrayLike, commands: ArrayLike, return_std: bool = False
    ) -> Array | tuple[Array, Array]:
        """Times (k + 1,) and commands (k, m) -> the measured channels at those times, (k + 1, n).

        `times[0]` is that of the last row, or zero to count from it. `commands[i]` holds from
        `times[i]` to `times[i + 1]`.
        """
        model, last = self.model, self._last_state()
        ahead = rows.times_ahead(times, last.time, model.dt)
        held = rows.numbers(commands, "commands", (len(ahead) - 1, len(model.channels.signals)))
        horizon = Horizon(model, ahead)
        if not (return_std or horizon.is_far):
            return horizon.states(model.follow(self.state, *horizon.plan(held), False))
        states, std = horizon.tempered(*model.follow(self.state, *horizon.plan(held), True))
        means = horizon.states(states)
        return (means, horizon.deviations(states, std)) if return_std else means

    def gains(self, seconds: float = 1.0) -> Gains:
        """How far each output has moved after `seconds`, per unit of a step in each command.

        The step is from the last command, at the last state.
        """
        return self.model.gains(self.state, self.last_command, seconds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the node's model file, atomically. Only a model is ever replaced."""
        contents = self.trainer.contents()
        if contents is None:
            raise ValueError("nothing has been learned yet")
        self.file.save_as(path, contents)

    def configure(self, **parameters: Any) -> None:
        """Change parameters and keep what was learned, or raise ValueError and change nothing.

        A new `model_path` is loaded while nothing is learned. Settings never given then follow it.
        """
        old, given = self.settings, self._given | parameters
        settings, file, saved = old.changed(parameters), self.file, None
        if self.has_learned and (fixed := _fixed_changes(old, settings)):
            raise ValueError(
                f"{fixed[0]} cannot change: the model was learned for {getattr(old, fixed[0])}. "
                "Restart with the new value, or set learning to false and reset first"
            )
        if self.channels:
            check_shape(len(self.channels.features), len(self.channels.outputs), settings.capacity)
        if settings.model_path != old.model_path:
            file = ModelFile(settings.model_path)
            if not self.has_learned:
                saved = file.load(given, isinstance(self.trainer, ResidualTrainer))
            elif file.path and file.path.exists():
                raise ValueError(
                    f"{file.path} exists, and would be overwritten; restart to load it"
                )
            if file.problem and self._takes_rows:
                raise ValueError(file.problem)
        if saved:
            self.resume(saved, saved.settings_with(given))
            self.interrupt()
        elif _fixed_changes(old, settings):
            self.start_over(settings)
        else:
            self.settings = self.pairing.settings = settings
            self.trainer.configure(settings, self.memory)
        self.file, self._given = file, given

    def interrupt(self) -> None:
        """Declare a break of unknown length, in which the dynamics may have drifted."""
        self.trainer.interrupt()
        self._is_interrupted = True

    def reset(self) -> None:
        """Forget what was learned. The file at `model_path` is first copied."""
        if self._takes_rows:  # The node makes its own copy, as it must not wait for the disk.
            success, text = self.file.back_up().result()
            if not success:
                raise OSError(text)
        self.has_learned, self._bridge = False, None
        self.pairing.unsettle()
        self._take(self.channels, self.settings)
        self.trainer.start(self.settings, self.memory)

    def resume(self, saved: SavedModel, settings: LearnerSettings) -> None:
        """Go on from a saved model, with a new pairing."""
        channels = rows.channels(settings) if self._takes_rows else saved.channels
        if difference := channels.difference_from(saved.channels):
            raise ValueError(f"the model {saved.path} was made for other channels: {difference}")
        self.memory, self.has_learned = replace(saved.memory, sampled=channels), True
        self._pair_afresh(settings)
        self.trainer.start(settings, self.memory, saved.gp)

    def start_over(self, settings: LearnerSettings) -> None:
        """Take a new pairing, as for other topics or another log. What was learned is kept."""
        if self.has_learned:
            self.trainer.configure(settings, self.memory)
        else:
            self._take(rows.channels(settings) if self._takes_rows else None, settings)
            self.trainer.start(settings, self.memory)
        self._pair_afresh(settings)

    def fitting_model(self) -> DynamicsModel | None:
        """The model for the pairing's channels. It first moves the trainer to them, if it can."""
        heard = self.pairing.channels
        if heard and self.channels and self.has_learned and heard != self.channels:
            heard = self.pairing.channels = heard.ordered_like(self.channels)
        if heard and heard != self.channels:
            if not (self.has_learned and self.memory):
                self._take(heard, self.settings)
                self.trainer.start(self.settings, self.memory)
            elif not heard.difference_from(self.memory.sampled):
                self.memory = replace(self.memory, sampled=heard)
                self.trainer.configure(self.settings, self.memory)
        model = self.trainer.model
        return model if model and model.memory.sampled == heard else None

    def look_ahead(self, state: State) -> Forecast | None:
        """The change over the next dt if the latest commands are held; None if unknown."""
        model = self._follow(state)
        signals = self.pairing.signals_ahead(state) if model else None
        if model is None or signals is None:
            return None
        return forecast(model, self._tracker.inputs_ahead(state, signals))

    def accept(self, state: State | None) -> Verdict:
        """Check the pairing's newest state, and learn the sample that it ends, if any."""
        pairing, model = self.pairing, self._follow(state)
        window = pairing.window(state) if state else None
        result = sample = None
        if window and model:
            checked = self._tracker.with_memory(pairing, pairing.avoiding_flags(window))
            result = check(model, checked, self.settings)
            window.end.flagged = any(result.outlier)
        if window and pairing.claim(window):
            self._insist_on_channels()
            is_same = result is not None and result.window.start is window.start
            sample = (
                result.window if result and is_same else self._tracker.with_memory(pairing, window)
            )
            if self.settings.learning:
                self.has_learned = True
                self.trainer.submit(sample._replace(overlapping=self._overlapping(sample)))
        elif result and not any(result.outlier):
            self._trusted.append(result.window)
        changes = self.trainer.changes
        return Verdict(pairing.output_names, result, changes.popleft() if changes else None, sample)

    def _overlapping(self, sample: Sample) -> tuple[Sample, ...]:
        within = [w for w in self._trusted if sample.start.time < w.end.time < sample.end.time]
        self._trusted.clear()
        return tuple(within[:: 1 + len(within) // _MOST_OVERLAPPING])

    def _follow_surprise(self, model: DynamicsModel | None, verdict: Verdict) -> None:
        """`model` is the one that gave the verdict."""
        result, bridge, self._bridge = verdict.check, self._bridge, None
        if result and bridge and bridge.follow(result, bool(verdict.change), self.settings):
            self._bridge = bridge
        elif result and model and any(result.outlier):
            self._bridge = Bridge(model, result)
            self._bridge.follow(result, False, self.settings)

    def _take(self, channels: Channels | None, settings: LearnerSettings) -> None:
        hint = settings.command_delay
        self._trusted.clear()
        self.memory = Memory.for_channels(channels, settings.dt, hint) if channels else None

    def _is_after_a_break(self, state: State) -> bool:
        """One long enough for the dynamics to have changed: since the last state, or the file's."""
        last = self._tracker.newest
        if last is None:
            return self.has_learned and not self._is_interrupted
        return not 0 <= state.time - last.time < BREAK * self.settings.dt

    def _follow(self, state: State | None) -> DynamicsModel | None:
        if state and self._is_after_a_break(state):
            self.interrupt()
        model = self.fitting_model()
        if state:
            self._tracker.add(self.pairing, self.memory, state)
        return model

    def _insist_on_channels(self) -> None:
        heard = self.pairing.channels
        # Judged no sooner than this, as a stray first message may have had other channels.
        if heard and self.channels and heard != self.channels:
            difference = heard.difference_from(self.channels)
            if self.file.path is None:
                raise ValueError(difference)
            self.file.protect(
                f"the model {self.file.path} was made for other channels: {difference}"
            )
            self._take(heard, self.settings)
            self.reset()
            self._follow(self._tracker.newest)

    def _last_state(self) -> State:
        if self._tracker.newest is None:
            raise ValueError("there is no state yet: observe a row first")
        return self._tracker.newest


def _trainer_for(nominal: Nominal | None) -> Trainer:
    return Trainer() if nominal is None else ResidualTrainer(nominal)


def _fixed_changes(old: LearnerSettings, new: LearnerSettings) -> list[str]:
    rules = old.rules().items()
    return [
        name for name, rule in rules if not rule.live and getattr(old, name) != getattr(new, name)
    ]

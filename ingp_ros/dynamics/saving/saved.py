"""A model file is an `OnlineInGP` whose metadata names its channels and its settings."""

import operator
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.saving.blend import Blend
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.options import check_shape
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings

# These say how one process is wired and run. All other settings belong to the model.
_NOT_SAVED = ("state_topic", "command_topics", "learning", "model_path", "save_period")
HAS_NOMINAL = "has_nominal"  # In the metadata. The physics itself is code, and is never saved.


def _of_the_model(values: Mapping[str, Any]) -> dict[str, Any]:
    known = LearnerSettings.rules()
    return {name: values[name] for name in values if name in known and name not in _NOT_SAVED}


def metadata(settings: LearnerSettings, memory: Memory) -> dict[str, Any]:
    own = _of_the_model(asdict(settings))
    kept = {"sizes": memory.sizes}
    times = {"delays": memory.delays, "lags": memory.lags}
    return {
        "dt": settings.dt,
        "channels": asdict(memory.sampled),
        "settings": own,
        "memory": kept | times,
    }


def widening(gp: OnlineInGP) -> list[float]:
    """The factors on the variances served: that of far steps, and then each output's."""
    factors = [float(each) for each in gp.metadata.get("widening", [1] * (1 + gp.n_outputs))]
    if len(factors) != 1 + gp.n_outputs or not all(0 < each < 1e3 for each in factors):
        raise ValueError("the factors on its variances are impossible")
    return factors


def _memory(gp: OnlineInGP, channels: Channels, dt: float) -> Memory:
    """A file of format 1 has none, and gets one here."""
    if kept := gp.metadata.get("memory"):
        depth, cells, per_step, n_filters = map(operator.index, kept["sizes"])
        memory = Memory(
            channels,
            dt,
            depth,
            cells,
            per_step,
            n_filters,
            tuple(kept["delays"]),
            tuple(kept["lags"]),
        )
    else:
        memory = Memory.for_channels(channels, dt)
        if (gp.n_inputs, gp.n_outputs) == (len(channels.features), len(channels.targets)):
            gp.add_memory(memory.likes)
    is_timed = len(memory.delays) == len(memory.lags) == len(memory.commands)
    if not is_timed or (memory.shape, memory.likes) != ((gp.n_inputs, gp.n_outputs), gp.memory):
        d, p, own = len(channels.features), len(channels.targets), gp.n_inputs - len(gp.memory)
        raise ValueError(
            f"its channels make {d} inputs and {p} outputs, besides their memory, "
            f"but it has {own} and {gp.n_outputs}"
        )
    return memory


@dataclass(frozen=True)
class SavedModel:
    path: str
    gp: OnlineInGP
    memory: Memory
    settings: LearnerSettings
    widening: list[float]
    blend: Blend

    @classmethod
    def read(cls, path: str | os.PathLike[str], has_nominal: bool = False) -> Self:
        """Raises OSError, or ValueError for anything but a whole model of a robot."""
        gp = OnlineInGP.load(path)
        if "channels" not in gp.metadata:
            raise ValueError(
                f"the model {path} names no channels; save it from a DynamicsLearner, "
                "the node or replay"
            )
        if has_nominal and not gp.metadata.get(HAS_NOMINAL):
            raise ValueError(f"the model {path} was learned without nominal, so load it without")
        if gp.metadata.get(HAS_NOMINAL) and not has_nominal:
            raise ValueError(
                f"the model {path} holds only what a nominal model left over; "
                "load it in Python, with the same nominal"
            )
        try:
            channels = Channels.from_lists(gp.metadata["channels"])
            if not all(
                isinstance(name, str) for part in asdict(channels).values() for name in part
            ):
                raise ValueError("a channel's name is not text")
            own = _of_the_model(gp.metadata.get("settings", {}))
            settings = LearnerSettings().changed(
                own | asdict(gp.options) | {"dt": gp.metadata["dt"]}
            )
            memory, factors = _memory(gp, channels, settings.dt), widening(gp)
            blend = Blend.of(gp)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"the model {path} is damaged: {error}") from None
        return cls(str(path), gp, memory, settings, factors, blend)

    @property
    def channels(self) -> Channels:
        return self.memory.sampled

    def settings_with(self, given: Mapping[str, Any]) -> LearnerSettings:
        """Those of the file, but for the ones given. Raises ValueError if it cannot serve them."""
        settings = self.settings.changed(given)
        if settings.dt != self.settings.dt:
            raise ValueError(
                f"the model {self.path} was learned for dt {self.settings.dt:g}, "
                f"not {settings.dt:g}"
            )
        check_shape(len(self.channels.features), self.gp.n_outputs, settings.capacity)
        return settings

"""A model file is an `OnlineInGP` whose metadata names its channels and its settings."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.options import check_shape
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings

# These say how one process is wired and run. All other settings belong to the model.
_NOT_SAVED = ("state_topic", "command_topics", "learning", "model_path", "save_period")


def _of_the_model(values: Mapping[str, Any]) -> dict[str, Any]:
    known = LearnerSettings.rules()
    return {name: values[name] for name in values if name in known and name not in _NOT_SAVED}


def metadata(settings: LearnerSettings, channels: Channels) -> dict[str, Any]:
    own = _of_the_model(asdict(settings))
    return {"dt": settings.dt, "channels": asdict(channels), "settings": own}


@dataclass(frozen=True)
class SavedModel:
    path: str
    gp: OnlineInGP
    channels: Channels
    settings: LearnerSettings

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "SavedModel":
        """Raises OSError, or ValueError for anything but a whole model of a robot."""
        gp = OnlineInGP.load(path)
        if "channels" not in gp.metadata:
            raise ValueError(
                f"the model {path} names no channels; save it from a DynamicsLearner, "
                "the node or replay"
            )
        try:
            channels = Channels.from_lists(gp.metadata["channels"])
            if not all(
                isinstance(name, str) for part in asdict(channels).values() for name in part
            ):
                raise ValueError("a channel's name is not text")
            n_inputs, n_outputs = len(channels.features), len(channels.targets)
            if (n_inputs, n_outputs) != (gp.n_inputs, gp.n_outputs):
                raise ValueError(
                    f"its channels make {n_inputs} inputs and {n_outputs} outputs, "
                    f"but it has {gp.n_inputs} and {gp.n_outputs}"
                )
            own = _of_the_model(gp.metadata.get("settings", {}))
            settings = LearnerSettings().changed(
                own | asdict(gp.options) | {"dt": gp.metadata["dt"]}
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"the model {path} is damaged: {error}") from None
        return cls(str(path), gp, channels, settings)

    def settings_with(self, given: Mapping[str, Any]) -> LearnerSettings:
        """Those of the file, but for the ones given. Raises ValueError if it cannot serve them."""
        settings = self.settings.changed(given)
        if settings.dt != self.settings.dt:
            raise ValueError(
                f"the model {self.path} was learned for dt {self.settings.dt:g}, "
                f"not {settings.dt:g}"
            )
        check_shape(self.gp.n_inputs, self.gp.n_outputs, settings.capacity)
        return settings

"""The learner's settings, the same in the node and in `ingp replay`."""

from dataclasses import dataclass, fields

from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.settings import setting


@dataclass(frozen=True)
class LearnerSettings(ModelOptions):
    state_topic: str = setting(
        "blimp/state", "The measured state; `topic:field` picks fields", live=False
    )
    command_topics: tuple[str, ...] = setting(
        ("blimp/motor_command",),
        "The commands, joined in this order; `topic:field` picks a field",
        live=False,
    )
    dt: float = setting(0.25, "The prediction step, in s", 0.001, 10.0, live=False)
    command_delay: float = setting(
        0.0, "A first guess at the time until a command acts, in s; it is learned", 0.0, 10.0
    )
    command_timeout: float = setting(
        0.0, "Age in s at which a command lapses; with 0, when a regular stream stops", 0.0, 3600.0
    )
    lapsed_command: str = setting(
        "unknown",
        "What acts once a command lapses; `zero` needs `command_timeout`",
        choices=("unknown", "zero", "held"),
    )
    inputs: tuple[str, ...] = setting(
        (), "Channels to predict from; empty means the defaults of the state's type", live=False
    )
    outputs: tuple[str, ...] = setting(
        (), "State channels whose change is predicted; empty means the defaults", live=False
    )
    extra_inputs: tuple[str, ...] = setting(
        (), "More inputs: state channels such as `z`, or `topic:field`", live=False
    )
    angles: tuple[str, ...] = setting(
        (), "Channels that wrap at ±π, besides roll and yaw", live=False
    )
    state_names: tuple[str, ...] = setting(
        (), "Names for the channels of a state that is neither a body nor joints", live=False
    )
    command_names: tuple[str, ...] = setting(
        (), "Names for the command channels, in order", live=False
    )
    learning: bool = setting(True, "False freezes the model; predictions and verdicts go on")
    model_path: str = setting("", "File that the model is loaded from and saved to; empty for none")
    save_period: float = setting(30.0, "Time between saves to `model_path`, in s", 0.01, 86400.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.state_topic or not self.command_topics:
            raise ValueError("state_topic and command_topics must each name a topic")
        if self.lapsed_command == "zero" and not self.command_timeout:
            raise ValueError("lapsed_command zero needs command_timeout: the watchdog's time, in s")

    @property
    def model_options(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(ModelOptions)}

    @property
    def signal_sources(self) -> tuple[str, ...]:
        """Everything that is held between messages: the commands, then other topics' fields."""
        return self.command_topics + tuple(e for e in self.extra_inputs if "/" in e or ":" in e)

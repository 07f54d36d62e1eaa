"""The learner, the simulator and the companion controller."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

CONFIG = Path(__file__).parents[1] / "config"
DEFAULTS = str(CONFIG / "blimp.yaml")
BLIMPS = sorted(file.stem for file in CONFIG.glob("*.yaml") if file.stem != "blimp")
ARGUMENTS = [
    ("sim", "true", "Fly the simulator"),
    ("blimp", "vectored", "The simulated blimp: " + ", ".join(BLIMPS)),
    (
        "controller",
        LaunchConfiguration("sim"),
        "Start the controller; real motors move only if asked",
    ),
    ("namespace", "", "The robot's namespace"),
    ("params_file", DEFAULTS, "Parameters of all three nodes"),
    ("speed", "1.0", "Simulated seconds per second"),
    ("use_sim_time", "false", "Follow /clock; a simulator at any speed but 1 implies it"),
]


def nodes(context: LaunchContext) -> list[Node]:
    def text(name: str) -> str:
        return LaunchConfiguration(name).perform(context)

    def is_set(name: str) -> bool:
        return evaluate_condition_expression(context, [LaunchConfiguration(name)])

    file = Path(text("params_file")).resolve(strict=True)  # launch_ros would only warn.
    if text("blimp") not in BLIMPS:
        raise ValueError(f"blimp must be one of {', '.join(BLIMPS)}, not {text('blimp')}")
    # The default blimp needs no file, and so cannot clash with one that `params_file` describes.
    is_other = is_set("sim") and text("blimp") != "vectored"
    design = [str(CONFIG / f"{text('blimp')}.yaml")] if is_other else []
    speed = float(text("speed"))
    clock = {"use_sim_time": is_set("use_sim_time") or (is_set("sim") and speed != 1)}
    wanted: dict[str, dict[str, object]] = {"learner": {}}
    if is_set("sim"):
        wanted["simulator"] = {"speed": speed}
    if is_set("controller"):
        wanted["controller"] = {"simulated": is_set("sim")}
    return [
        Node(
            package="ingp_ros",
            executable=executable,
            namespace=text("namespace"),
            parameters=[*design, str(file), clock | own],
            output="screen",
        )
        for executable, own in wanted.items()
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])

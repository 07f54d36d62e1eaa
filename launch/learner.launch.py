"""The learner alone, for your own robot."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import evaluate_condition_expression
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription


def learner(context: LaunchContext) -> list[Node]:
    file = LaunchConfiguration("params_file").perform(context)
    # Strict, as launch_ros would only warn of a missing file.
    parameters: list[object] = [str(Path(file).resolve(strict=True))] if file else []
    if evaluate_condition_expression(context, [LaunchConfiguration("use_sim_time")]):
        parameters.append({"use_sim_time": True})
    namespace = LaunchConfiguration("namespace")
    return [
        Node(
            package="ingp_ros",
            executable="learner",
            namespace=namespace,
            parameters=parameters,
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value="", description="Its parameters"),
            DeclareLaunchArgument(
                "namespace", default_value="", description="The robot's namespace"
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Follow /clock"
            ),
            OpaqueFunction(function=learner),
        ]
    )

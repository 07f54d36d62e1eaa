"""Whether this ROS 2 is recent enough."""

import os


def check_distribution() -> None:
    """Raises ImportError. It goes by what rclpy can do, as ROS_DISTRO may be another install's."""
    from rclpy.node import Node
    from rclpy.subscription import Subscription

    if not (
        hasattr(Node, "add_pre_set_parameters_callback") and hasattr(Subscription, "CallbackType")
    ):
        found = os.environ.get("ROS_DISTRO", "older")
        raise ImportError(f"ingp_ros needs Jazzy or later, and this ROS 2 is {found}")

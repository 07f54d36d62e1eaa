"""Hold the blimp at 2.5 m: try many plans on the learned model, and fly the best one.

ros2 launch ingp_ros blimp.launch.py controller:=false
python3 examples/hold_height.py
"""

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64MultiArray

from ingp_ros import DynamicsClient

rclpy.init()
node = rclpy.create_node("hold_height")
client = DynamicsClient(node)
motors = node.create_publisher(Float64MultiArray, "blimp/motor_command", 10)
latest: dict[str, Odometry] = {}
node.create_subscription(
    Odometry, "blimp/state", lambda m: latest.update(state=m), qos_profile_sensor_data
)
random = np.random.default_rng(0)


def control() -> None:
    plans = np.tile([0.0, 1.0, 0.0], (40, 8, 1))  # Thrust straight up, for eight steps.
    plans[:, :, 0] = random.uniform(-0.4, 0.4, (40, 1))
    best = 0  # A random plan, until the model has seen enough of them.
    if latest and client.is_ready and client.model.n_samples > 30 and client.age < 1:
        heights = client.rollout(client.state_vector(latest["state"]), plans)[:, :, 2]
        best = ((heights - 2.5) ** 2).sum(axis=1).argmin()
    motors.publish(Float64MultiArray(data=plans[best, 0].tolist()))


node.create_timer(0.25, control)
try:
    rclpy.spin(node)
except (KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    node.destroy_node()

"""Hold the blimp at 2.5 m: try many plans on the learned model, and fly the best one.

It is for the simulator: it has no guard, and runs the motors as soon as it starts.

ros2 launch ingp_ros blimp.launch.py controller:=false
python3 examples/hold_height.py
"""

import signal
import threading
import time

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float64MultiArray

from ingp_ros import DynamicsClient

# rclpy's own handlers would shut it down before the motors are stopped.
rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
stopping = threading.Event()
for number in signal.SIGINT, signal.SIGTERM:
    signal.signal(number, lambda *_: stopping.set())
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
    while not stopping.is_set():
        rclpy.spin_once(node, timeout_sec=0.1)
finally:  # The last command would stay in force.
    motors.publish(Float64MultiArray(data=[0.0, 0.0, 0.0]))
    time.sleep(0.1)
    node.destroy_node()

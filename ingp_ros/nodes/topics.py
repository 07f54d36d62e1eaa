"""The topics' names, all relative but the first."""

from rclpy.qos import DurabilityPolicy, QoSProfile

DIAGNOSTICS = "/diagnostics"
STATE, COMMAND, GOAL, PLAN = "blimp/state", "blimp/motor_command", "blimp/goal", "blimp/plan"
PREDICTION, STDDEV = "dynamics_prediction", "dynamics_prediction/stddev"
OUTLIERS, MODEL = "dynamics_outliers", "dynamics_model"
WHOLE_STATE, LINEARIZATION = "dynamics_state", "dynamics_linearization"
SIMULATOR_NODE = "blimp_simulator"

DEPTH = 100
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NOT_CHECKED = "not checked"  # The message of a status on OUTLIERS.

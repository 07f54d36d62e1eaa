"""The control benchmark's task, fixed before any controller was tuned.

The default blimp flies a 23 m loop
at 0.4 m/s that climbs and sinks by 1.2 m, in a hall of 14 by 10 by 3 m.
"""

from ingp_ros.control.options import ControlSettings
from ingp_ros.sim.blimp import Conditions

WAYPOINTS = (0, 0, 2.0, 3, 0.5, 2.4, 4.5, 2.5, 2.6, 3, 4.5, 2.2)
WAYPOINTS += (0, 5, 1.8, -3, 4.5, 1.5, -4.5, 2.5, 1.4, -3, 0.5, 1.7)
VOLUME = (-7.0, -2.5, 0.5, 7.0, 7.5, 3.5)
CRUISE_SPEED = 0.4
SETTINGS = ControlSettings(
    volume=VOLUME, waypoints=WAYPOINTS, cruise_speed=CRUISE_SPEED, simulated=True
)

EVENT_TIME, SCORED_TIME = 180.0, 120.0  # s
EVENTS = {
    "ballast": Conditions(ballast=0.012),
    "thrust": Conditions(thrust_scale=0.55),
    "wind": Conditions(wind=(0.12, 0.09, 0.0)),
}
GLITCH_RATE = 0.05
TUNING_SEEDS, TEST_SEEDS = range(4), range(100, 120)

"""A blimp to fly where there is no hardware. It needs no ROS."""

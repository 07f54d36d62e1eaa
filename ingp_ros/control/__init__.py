"""Flying the blimp on a learned model. It needs no ROS."""

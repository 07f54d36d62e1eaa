"""ROS bags, file by file, whole or cut short."""

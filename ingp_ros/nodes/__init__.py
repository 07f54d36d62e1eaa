"""Thin rclpy adapters. Nothing else in the package imports ROS."""

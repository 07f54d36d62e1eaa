"""From messages to samples: decoding, channels, clocks and pairing. It needs no ROS."""

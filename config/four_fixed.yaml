# Two forward propellers, left and right, and two vertical ones. Either vertical one may fail.
/**/blimp_controller:
  ros__parameters:
    command_min: [-1.0, -1.0, -1.0, -1.0]
    command_max: [1.0, 1.0, 1.0, 1.0]

/**/blimp_simulator:
  ros__parameters:
    length: 2.0
    motor_thrusts: [0.3, 0.3, 0.25, 0.25]
    motor_positions: [0.0, 0.3, -0.45,  0.0, -0.3, -0.45,  0.15, 0.0, -0.45,  -0.15, 0.0, -0.45]
    motor_directions: [1.0, 0.0, 0.0,  1.0, 0.0, 0.0,  0.0, 0.0, 1.0,  0.0, 0.0, 1.0]
    motor_lags: [0.25]
    motor_reverse: [0.8]
    motor_tilts: [0.0]
    command_delay: 0.1

# Two fixed propellers, left and right, and a vertical one.
/**/blimp_controller:
  ros__parameters:
    command_min: [-1.0, -1.0, -1.0]
    command_max: [1.0, 1.0, 1.0]

/**/blimp_simulator:
  ros__parameters:
    length: 1.6
    motor_thrusts: [0.18, 0.18, 0.3]
    motor_positions: [0.0, 0.22, -0.35,  0.0, -0.22, -0.35,  0.0, 0.0, -0.35]
    motor_directions: [1.0, 0.0, 0.0,  1.0, 0.0, 0.0,  0.0, 0.0, 1.0]
    motor_lags: [0.15]
    motor_reverse: [0.8]
    motor_tilts: [0.0]
    command_delay: 0.05

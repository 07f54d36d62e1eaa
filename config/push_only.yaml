# Six motors that cannot reverse: two forward, two backward, one up and one down.
/**/blimp_controller:
  ros__parameters:
    command_min: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    command_max: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]

/**/blimp_simulator:
  ros__parameters:
    length: 1.4
    motor_thrusts: [0.12, 0.12, 0.12, 0.12, 0.25, 0.25]
    motor_positions: [0.0, 0.18, -0.3,  0.0, -0.18, -0.3,  0.0, 0.18, -0.3,  0.0, -0.18, -0.3,
                      0.0, 0.0, -0.3,  0.0, 0.0, -0.3]
    motor_directions: [1.0, 0.0, 0.0,  1.0, 0.0, 0.0,  -1.0, 0.0, 0.0,  -1.0, 0.0, 0.0,
                       0.0, 0.0, 1.0,  0.0, 0.0, -1.0]
    motor_lags: [0.1]
    motor_reverse: [0.0]
    motor_tilts: [0.0]
    command_delay: 0.05

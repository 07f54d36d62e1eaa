# A main thrust on a shaft that tilts, and a tail rotor. These are the simulator's defaults.
/**/blimp_controller:
  ros__parameters:
    command_min: [-1.0, -1.0, -1.0]
    command_max: [1.0, 1.0, 1.0]
    tilt_pairs: [0, 1]

/**/blimp_simulator:
  ros__parameters:
    length: 1.8
    motor_thrusts: [0.4, 0.05]
    motor_positions: [0.0, 0.0, -0.4,  -0.85, 0.0, 0.0]
    motor_directions: [1.0, 0.0, 0.0,  0.0, -1.0, 0.0]
    motor_lags: [0.08]
    motor_tilts: [90.0, 0.0]

# The simulated blimp. docs/reference.md lists every parameter.
/**/dynamics_learner:
  ros__parameters:
    state_topic: blimp/state
    command_topics: [blimp/motor_command]
    dt: 0.25

/**/blimp_controller:
  ros__parameters:
    cruise_speed: 0.4
    # A loop of 23 m that begins where the simulator does.
    waypoints: [0.0, 0.0, 2.0,  3.0, 0.5, 2.4,  4.5, 2.5, 2.6,  3.0, 4.5, 2.2,
                0.0, 5.0, 1.8,  -3.0, 4.5, 1.5,  -4.5, 2.5, 1.4,  -3.0, 0.5, 1.7]

/**/blimp_simulator:
  ros__parameters:
    ballast: 0.0
    thrust_scale: 1.0
    wind: [0.0, 0.0, 0.0]
    glitch_rate: 0.0

# The simulated blimp. docs/reference.md lists every parameter.
/**/dynamics_learner:
  ros__parameters:
    state_topic: blimp/state
    command_topics: [blimp/motor_command]
    dt: 0.25
    command_delay: 0.08  # The motors' lag.

/**/blimp_controller:
  ros__parameters:
    cruise_speed: 0.4

/**/blimp_simulator:
  ros__parameters:
    ballast: 0.0
    thrust_scale: 1.0
    wind: [0.0, 0.0, 0.0]
    glitch_rate: 0.0

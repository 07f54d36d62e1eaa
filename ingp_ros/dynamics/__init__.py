"""From states and commands to samples, a background learner, and predictions of motion."""

"""The `dynamics_learner` node and its topics."""

"""Immutable snapshots of the model: building one, and evaluating it."""

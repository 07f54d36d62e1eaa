"""The time over which gains are reported to the user."""

_MOST_STEPS = 20


def reported_seconds(dt: float) -> float:
    """One second, but at least a step, and few enough steps to be cheap."""
    return min(max(1.0, dt), _MOST_STEPS * dt)

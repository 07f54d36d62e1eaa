"""What the final model says of the commands."""

from ingp_ros.dynamics.memory.layout import Memory


def timing(memory: Memory) -> tuple[dict[str, float], dict[str, float]]:
    """The delays and the lags, by command. A lag too short to tell from a delay counts as one."""
    delays, lags = {}, {}
    for name, delay, lag in zip(memory.commands, memory.delays, memory.lags, strict=True):
        delays[name], lags[name] = (delay + lag, 0.0) if lag < memory.cell / 2 else (delay, lag)
    return delays, lags

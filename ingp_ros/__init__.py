"""Learn a robot's dynamics on board while they change."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ingp_ros.gp.online.model import OnlineInGP as OnlineInGP
    from ingp_ros.nodes.client import DynamicsClient as DynamicsClient

# Imported at first use: the nodes set up threads before NumPy loads, and only the client needs ROS.
_HOMES = {
    "OnlineInGP": "gp.online.model",
    "DynamicsClient": "nodes.client",
}
__all__ = [name for name in _HOMES if name != "DynamicsClient"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

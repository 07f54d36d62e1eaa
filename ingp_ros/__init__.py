"""Learn a robot's dynamics on board while they change."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ingp_ros.dynamics.learner import DynamicsLearner as DynamicsLearner
    from ingp_ros.dynamics.model import DynamicsModel as DynamicsModel
    from ingp_ros.gp.batch.heteroscedastic import HeteroscedasticGP as HeteroscedasticGP
    from ingp_ros.gp.batch.individual import InGP as InGP
    from ingp_ros.gp.batch.individual import step_weights as step_weights
    from ingp_ros.gp.batch.nonstationary import DeepCovarianceGP as DeepCovarianceGP
    from ingp_ros.gp.batch.nonstationary import LocalSmoothnessGP as LocalSmoothnessGP
    from ingp_ros.gp.batch.standard import StandardGP as StandardGP
    from ingp_ros.gp.online.model import OnlineInGP as OnlineInGP
    from ingp_ros.nodes.client import DynamicsClient as DynamicsClient

# Imported at first use: the nodes set up threads before NumPy loads, and only the client needs ROS.
_HOMES = {
    "DynamicsLearner": "dynamics.learner",
    "DynamicsModel": "dynamics.model",
    "OnlineInGP": "gp.online.model",
    "StandardGP": "gp.batch.standard",
    "HeteroscedasticGP": "gp.batch.heteroscedastic",
    "InGP": "gp.batch.individual",
    "step_weights": "gp.batch.individual",
    "LocalSmoothnessGP": "gp.batch.nonstationary",
    "DeepCovarianceGP": "gp.batch.nonstationary",
    "DynamicsClient": "nodes.client",
}
__all__ = [name for name in _HOMES if name != "DynamicsClient"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = importlib.import_module(f"{__name__}.{_HOMES[name]}")
    except AttributeError as error:  # Python would take it to mean that `name` does not exist.
        raise ImportError(f"{name} cannot be imported: {error}") from error
    return getattr(module, name)

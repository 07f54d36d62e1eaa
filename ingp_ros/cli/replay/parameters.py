"""The node's parameter file, read and written."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from ingp_ros.sampling.options import LearnerSettings

_NODE = "dynamics_learner"


def _sections(tree: Any, path: str = "") -> dict[str, Any]:
    """Each `ros__parameters` block, by its node's full name."""
    found = {}
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters" and isinstance(value, dict):
            found[path] = value
        else:
            found |= _sections(value, f"{path}/{str(key).strip('/')}")
    return found


def read(path: Path) -> dict[str, Any]:
    try:
        sections = _sections(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not YAML: {error}") from None
    own = [name for name in sections if name.endswith("/" + _NODE)]
    shared = [name for name in sections if name.endswith("*")]
    if len([name for name in own if "*" not in name]) > 1:
        raise ValueError(f"{path} has parameters for several learners: {', '.join(own)}")
    if not own + shared:
        raise ValueError(f"{path} has no ros__parameters for {_NODE}")
    values: dict[str, Any] = {}
    known = LearnerSettings.rules()
    for name in sections:
        if name in own + shared:  # Other nodes' parameters may stand under a wildcard.
            values |= {k: v for k, v in sections[name].items() if k in known or name in own}
    values.pop("use_sim_time", None)
    return values


def text(settings: LearnerSettings) -> str:
    """The topics, dt, and whatever differs from the defaults."""
    defaults, always = asdict(LearnerSettings()), ("state_topic", "command_topics", "dt")
    values = {k: v for k, v in asdict(settings).items() if k in always or v != defaults[k]}
    tree = {f"/**/{_NODE}": {"ros__parameters": values}}
    return yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, allow_unicode=True)

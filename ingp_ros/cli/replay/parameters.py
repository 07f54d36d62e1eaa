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
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise ValueError(f"{path}{where}: this is not YAML") from None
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
    lines = [f"    {name}: {_ros_yaml(value)}\n" for name, value in values.items()]
    return f"/**/{_NODE}:\n  ros__parameters:\n" + "".join(lines)


def _ros_yaml(value: Any) -> str:
    """All text is quoted: ROS reads a bare y, n or 1e3 otherwise than PyYAML does."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_ros_yaml, value or ('',)))}]"
    style = '"' if isinstance(value, str) else None
    return yaml.safe_dump(value, default_style=style, allow_unicode=True, width=1e9).split("\n")[0]

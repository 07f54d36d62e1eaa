"""`ingp replay`, from its arguments to its files."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TaskID

from ingp_ros.cli.replay import delay, parameters, summary
from ingp_ros.cli.replay.pipeline import Replay
from ingp_ros.cli.report.page import render
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.saving.storage import replacing
from ingp_ros.logs.log import Log
from ingp_ros.logs.opening import open_logs
from ingp_ros.sampling.options import LearnerSettings


def _given(arguments: Namespace) -> dict[str, Any]:
    values = parameters.read(arguments.params) if arguments.params else {}
    for assignment in arguments.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {assignment!r}")
        values[name.strip()] = {"true": True, "false": False}.get(value.lower(), value)
    return values | ({"dt": arguments.dt} if arguments.dt else {})


def _check_outputs(arguments: Namespace) -> None:
    """Before the work: a slip of the hand must not replace a log, or a file of another kind."""
    outputs = [p.resolve() for p in (arguments.report, arguments.save, arguments.write_params) if p]
    if len(set(outputs)) < len(outputs):
        raise ValueError("--report, --save and --write-params need different files")
    logs = [path.resolve() for path in arguments.logs]
    for path in outputs:
        is_log = path in logs or path.suffix.lower() in (".csv", ".bag", ".mcap", ".db3")
        if path.is_dir() or (path.exists() and (is_log or path.name == "metadata.yaml")):
            raise ValueError(f"{path} is a log or a folder, and will not be overwritten")
    if arguments.params and arguments.params.resolve() in outputs:
        raise ValueError(f"{arguments.params} is the --params file, and will not be overwritten")
    if arguments.save and arguments.save.exists():
        try:
            OnlineInGP.load(arguments.save)
        except ValueError as error:
            raise ValueError(f"--save replaces only a model that it can read: {error}") from None


def _replay(logs: list[Log], selections: list[LearnerSettings], start: SavedModel | None) -> Replay:
    replay = Replay(start)
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:

        def advance(task: TaskID, share: float) -> None:
            bar.update(task, completed=share)

        for log, settings in zip(logs, selections, strict=True):
            task = bar.add_task(escape(Path(log.name).name), total=1.0)
            replay.run(log, settings, partial(advance, task))
    assert replay.scores is not None
    replay.scores.finish()
    return replay


def run(arguments: Namespace) -> None:
    _check_outputs(arguments)
    given = _given(arguments)
    settings, start = LearnerSettings().changed(given), None
    # A frozen model is the saved one on trial. Otherwise that file may have seen this very log.
    if not settings.learning:
        if not settings.model_path:
            raise ValueError("with learning false, model_path must name the model to try")
        start = SavedModel.read(settings.model_path)
        settings = start.settings_with(given)
    state = arguments.state or ([settings.state_topic] if "state_topic" in given else [])
    commands = arguments.command or (
        list(settings.command_topics) if "command_topics" in given else []
    )
    logs = open_logs(arguments.logs, arguments.time, arguments.rate)
    selections = [log.select(settings, state, commands) for log in logs]
    estimated = delay.estimate(logs[0], selections[0])
    if "command_delay" not in given and not (arguments.params or start):
        selections = [replace(each, command_delay=estimated) for each in selections]

    replay = _replay(logs, selections, start)
    settings = selections[0]
    outcome = summary.summarise(replay, settings, estimated)
    if arguments.json:
        print(json.dumps(outcome))
    else:
        summary.show(outcome)
    if arguments.save:
        replay.learner.save(arguments.save)
        settings = replace(settings, model_path=str(arguments.save.resolve()))
    if arguments.write_params:
        with replacing(arguments.write_params) as file:
            file.write(parameters.text(settings).encode())
    if arguments.report:
        with replacing(arguments.report) as file:
            file.write(render(replay, outcome, [log.name for log in logs]).encode(errors="replace"))

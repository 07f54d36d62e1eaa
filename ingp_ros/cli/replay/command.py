"""`ingp replay`, from its arguments to its files."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TaskID

from ingp_ros.cli.replay import outputs, parameters, step
from ingp_ros.cli.replay.pipeline import Replay
from ingp_ros.cli.replay.results import summary, tables
from ingp_ros.cli.report.page import render
from ingp_ros.dynamics.saving.saved import SavedModel
from ingp_ros.logs.log import Log
from ingp_ros.logs.opening import open_logs
from ingp_ros.logs.tables.times import Clock
from ingp_ros.sampling.options import LearnerSettings

_SURVEYED = 60_000  # Messages at the start of the first log, from which dt is picked.


def _given(arguments: Namespace) -> dict[str, Any]:
    values = parameters.read(arguments.params) if arguments.params else {}
    for assignment in arguments.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {assignment!r}")
        values[name.strip()] = {"true": True, "false": False}.get(value.lower(), value)
    return values | ({"dt": arguments.dt} if arguments.dt else {})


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
    files = outputs.checked(arguments)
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
    clock = Clock(arguments.time, arguments.time_unit, arguments.rate)
    logs = open_logs(arguments.logs, clock, state, commands, arguments.messages)
    selections = [log.select(settings, state, commands) for log in logs]
    dt, why = settings.dt, ""
    if "dt" not in given and not start:
        dt, why = step.pick(list(islice(logs[0].events(selections[0]), _SURVEYED)), selections[0])
    selections = [replace(each, dt=dt) for each in selections]

    replay = _replay(logs, selections, start)
    settings = selections[0]
    if why:
        replay.notes.insert(0, f"dt is {dt:g} s, as {why}; --dt gives another")
    outcome = summary.summarise(replay, settings)
    if arguments.json:
        print(json.dumps(outcome))
        for note in replay.notes:
            print(f"ingp: {note}", file=sys.stderr)
    else:
        tables.show(outcome)
    if model := files.get("save"):
        model.make_way()
        replay.learner.save(model.path)
        settings = replace(settings, model_path=str(model.path))
    if "write_params" in files:
        files["write_params"].write(parameters.text(settings))
    if "report" in files:
        files["report"].write(render(replay, outcome, [log.name for log in logs]))

"""The arguments of `ingp`. The work is imported late, so that --help is quick."""

import argparse
import math
import os
import shlex
import sys
from pathlib import Path

from ingp_ros.threads import use_one_blas_thread

_LONGEST_REFUSAL = 700


def _positive(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a positive number, not {text}")
    return value


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ingp", description="Learn a robot's changing dynamics.")
    commands = parser.add_subparsers(dest="action", required=True)

    demo = commands.add_parser("demo", help="fly the simulated blimp, and watch it learn")
    demo.add_argument(
        "--speed", type=_positive, default=3.0, metavar="X", help="times real time (3)"
    )
    demo.add_argument(
        "--duration", type=_positive, default=120.0, metavar="S", help="simulated seconds (120)"
    )
    blimps = sorted({file.stem for file in Path(__file__).parent.glob("*.yaml")} - {"blimp"})
    demo.add_argument("--blimp", choices=blimps, default="vectored", help="which one (vectored)")

    commands.add_parser("compile", help="compile now, so that no later start has to")

    replay = commands.add_parser("replay", help="learn from logs, predicting each sample first")
    add = replay.add_argument
    add("logs", nargs="+", type=_path, metavar="LOG", help="a bag, .ulg or CSV file, or a folder")
    add("--state", type=_names, default=[], metavar="NAMES", help="topic[:field], or columns")
    add(
        "--command",
        type=_names,
        default=[],
        metavar="NAMES",
        help="topics, topic:field, or columns",
    )
    clock = replay.add_mutually_exclusive_group()
    clock.add_argument("--time", metavar="COLUMN", help="the time column of a CSV file")
    clock.add_argument("--rate", type=_positive, metavar="HZ", help="rows per second, instead")
    add("--time-unit", choices=("s", "ms", "us", "ns"), help="that of the time column")
    add(
        "--messages",
        type=_path,
        action="append",
        default=[],
        metavar="FOLDER",
        help=".msg files, for types that a bag does not define",
    )
    add("--dt", type=_positive, metavar="S", help="the prediction step (0.25, if it suits the log)")
    add("--params", type=_path, metavar="FILE", help="the node's parameter file")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any learner parameter")
    add("--json", action="store_true", help="print one JSON object, and no table")
    add("--report", type=_path, metavar="FILE.html", help="write a self-contained page")
    add("--save", type=_path, metavar="MODEL", help="write a model that the node starts from")
    add("--write-params", type=_path, metavar="FILE", help="write the matching parameter file")
    return parser


def _refusal(error: Exception) -> str:
    """One line, and where names are missing a command to copy and edit."""
    if isinstance(error, OSError) and error.filename:
        return f"ingp: {error.filename}: {error.strerror}"
    text = " ".join(str(error).split("\n"))
    if len(text) > _LONGEST_REFUSAL:
        text = f"{text[: _LONGEST_REFUSAL - 150]} ... {text[-150:]}"
    options = getattr(error, "options", {})
    words = [word for option, names in options.items() for word in (option, ",".join(names))]
    example = f"\nEdit and run: {shlex.join(['ingp', *sys.argv[1:], *words])}" if words else ""
    return f"ingp: {text}{example}"


def main() -> None:
    arguments = _parser().parse_args()
    use_one_blas_thread()
    try:
        if arguments.action == "demo":
            from ingp_ros.cli.demo import run
        elif arguments.action == "compile":
            from ingp_ros.cli.compile import run
        else:
            from ingp_ros.cli.replay.command import run
        run(arguments)
    except ModuleNotFoundError as error:
        extra = "standalone" if arguments.action == "demo" else "tools"
        sys.exit(f"ingp: {error.name} is missing; install ingp_ros with its extra [{extra}]")
    except (OSError, ValueError) as error:
        sys.exit(_refusal(error))
    except KeyboardInterrupt:
        sys.exit(130)

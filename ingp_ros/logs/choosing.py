"""Find the topic or column that a user means."""

import re
from collections.abc import Collection, Sequence

from ingp_ros.settings import suggest

_COMMAND_WORDS = r"cmd|command|throttle|steer|thrust|motor|effort|joy|pwm|torque|wrench|safety"


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip().strip("/").lower())


def match(name: str, known: Collection[str]) -> str | None:
    """The same name; else but for case, spacing and a leading slash; else in one namespace."""
    if name in known:
        return name
    key = _key(name)
    same = [each for each in known if _key(each) == key]
    same = same or [each for each in known if _key(each).endswith("/" + key)]
    if len(same) > 1:
        raise ValueError(f"{name!r} could be {' or '.join(map(repr, same))}")
    return same[0] if same else None


def find(name: str, known: Collection[str], what: str, where: str) -> str:
    found = match(name, known)
    if found is None:
        raise ValueError(f"{where} has no {what} {name!r}; {suggest(name, known)}")
    return found


def obvious_state(ranked: Sequence[Sequence[str]], others: Sequence[str], where: str) -> str:
    """The only topic of the best kind that is there."""
    best = next((topics for topics in ranked if topics), ())
    if len(best) == 1:
        return best[0]
    if best:
        candidates = ", ".join(topic for topics in ranked for topic in topics)
        raise ValueError(f"{where} has several possible states; choose with --state: {candidates}")
    raise ValueError(
        f"{where} has no state: no odometry, pose or joint state. "
        f"Name one with --state; it has {', '.join(others[:60]) or 'nothing'}"
    )


def obvious_commands(candidates: Sequence[str], where: str) -> list[str]:
    """The only candidate, or the only one whose name says that it is a command."""
    named = [topic for topic in candidates if re.search(_COMMAND_WORDS, topic.lower())]
    if len(candidates) == 1 or len(named) == 1:
        return named or list(candidates)
    if not candidates:
        raise ValueError(f"{where} has no command of a usual type; name one with --command")
    listed = ", ".join([*named, *(topic for topic in candidates if topic not in named)])
    raise ValueError(f"{where} has several possible commands; choose with --command: {listed}")

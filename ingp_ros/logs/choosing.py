"""Find the topic or column that a user means."""

import re
from collections.abc import Collection, Sequence

from ingp_ros.sampling.decoding import split_source
from ingp_ros.settings import suggest

_COMMAND_WORDS = (
    r"cmd|command|throttle|steer|thrust|motor|effort|joy|pwm|torque|wrench|safety|actuator|drive$"
)
# For the columns of an example, where a wrong guess does no harm.
_COLUMN_WORDS = r"force|aileron|elevator|rudder|brake|accelerator|input|control|^(u|tau)_?\d*$"
_RATE_WORDS = r"vel|speed|rate|omega|gyro|^[vw]_?[xyz]?\b|^v_"
_MOST_SUGGESTED = 8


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


def sources(names: Sequence[str], topics: Collection[str]) -> list[str]:
    """Put back together what the command line split: `odom:x,y` and `odom:x,odom:y`."""
    joined: list[str] = []
    for name in names:
        last, last_field = split_source(joined[-1]) if joined else ("", "")
        topic, field = split_source(name)
        if last_field and field and topic == last:
            joined[-1] += f",{field}"
        elif last_field and topic[:1] != "/" and match(topic, topics) is None:
            joined[-1] += f",{name}"
        else:
            joined.append(name)
    return joined


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "nothing") + more


def is_command(name: str) -> bool:
    return bool(re.search(_COMMAND_WORDS, name.lower()))


class Undecided(ValueError):
    def __init__(self, reason: str, options: dict[str, list[str]]) -> None:
        super().__init__(reason)
        self.options = options  # A best guess, for a command to copy and edit.


class Guesses:
    """Gathers the choices that are not obvious, so that one refusal can suggest them all."""

    def __init__(self, where: str, notes: Sequence[str] = ()) -> None:
        self._where, self._reason, self._notes = where, "", notes
        self._options: dict[str, list[str]] = {}

    def guess(self, option: str, names: Sequence[str], reason: str) -> list[str]:
        self._reason = self._reason or f"{self._where} {reason}"
        self._options[option] = list(names[:_MOST_SUGGESTED]) or ["NAME"]
        return list(names[:_MOST_SUGGESTED])

    def state(self, ranked: Sequence[Sequence[str]], others: Sequence[str]) -> list[str]:
        """The only topic of the best kind that is there. The kinds are the ranks of shapes."""
        *ranked, twists = ranked  # The type of a command too.
        ranked.append([topic for topic in twists if not is_command(topic)])
        best = next((topics for topics in ranked if topics), ())
        if len(best) == 1:
            return [best[0]]
        if best:
            candidates = listed([topic for topics in ranked for topic in topics])
            reason = f"has several possible states; choose with --state: {candidates}"
            return self.guess("--state", best[:1], reason)
        reason = f"has no state: no odometry, pose, joints or twist; it has {listed(others)}"
        return self.guess("--state", [n for n in others if not is_command(n)][:1], reason)

    def commands(self, candidates: Sequence[str], others: Sequence[str]) -> list[str]:
        """The only candidate, or the only one whose name says that it is a command."""
        named = [topic for topic in candidates if is_command(topic)]
        if len(candidates) == 1 or len(named) == 1:
            return named or list(candidates)
        if not candidates:
            others = sorted(others, key=is_command, reverse=True)
            reason = f"has no command of a usual type; it has {listed(others)}"
            return self.guess("--command", others[:1], reason)
        ordered = listed(sorted(candidates, key=is_command, reverse=True))
        reason = f"has several possible commands; choose with --command: {ordered}"
        return self.guess("--command", named or candidates[-1:], reason)

    def columns(self, free: list[str], commands: list[str]) -> tuple[list[str], list[str]]:
        """A plain file's state, and its commands unless they are given."""
        reason = f"needs --state and --command; its columns are {listed(free, 24)}"
        named = [c for c in free if is_command(c) or re.search(_COLUMN_WORDS, c.lower())]
        others = [column for column in free if column not in named]
        rates = [column for column in others if re.search(_RATE_WORDS, column.lower())]
        state = self.guess("--state", rates or (others if named or commands else free[:-1]), reason)
        rest = named or [column for column in free if column not in state]
        return state, commands or self.guess("--command", rest, reason)

    def check(self) -> None:
        if self._reason:
            raise Undecided("; ".join([self._reason, *self._notes[:1]]), self._options)

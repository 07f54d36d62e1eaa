"""Settings that are declared once. ROS parameters, YAML files and the docs follow from them."""

import dataclasses
import difflib
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self, get_args, get_type_hints


class Rule(NamedTuple):
    description: str
    low: float | None
    high: float | None
    choices: tuple[str, ...]
    length: int | None
    live: bool

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        return "" if self.low is None else f"{self.low:g} to {self.high:g}"


def setting(
    default: Any,
    description: str,
    low: float | None = None,
    high: float | None = None,
    *,
    choices: tuple[str, ...] = (),
    length: int | None = None,
    live: bool = True,
) -> Any:
    rule = Rule(description, low, high, choices, length, live)
    return dataclasses.field(default=default, metadata={"rule": rule})


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown name."""
    names = list(known)
    by_lower = {candidate.lower(): candidate for candidate in names}
    near = [by_lower[match] for match in difflib.get_close_matches(name.lower(), by_lower, 3, 0.5)]
    if near:
        return "did you mean " + " or ".join(map(repr, near)) + "?"
    return "the choices are " + (", ".join(names[:40]) or "none") + (", ..." if names[40:] else "")


def _convert(value: Any, kind: type, rule: Rule) -> Any:
    if kind in (str, bool):
        if not isinstance(value, kind):
            raise ValueError("must be " + ("text" if kind is str else "true or false"))
        if rule.choices and value not in rule.choices:
            raise ValueError(f"must be {rule.allowed}")
        return value
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise ValueError("must be a whole number" if kind is int else "must be a finite number")
    if rule.low is not None and rule.high is not None and not rule.low <= number <= rule.high:
        raise ValueError(f"must be from {rule.allowed}")
    return kind(number)


def _convert_list(value: Any, kind: type, rule: Rule) -> tuple[Any, ...]:
    if isinstance(value, str):  # `ros2 param set` sends [1.0, 3] as text.
        value = [item.strip(" '\"") for item in value.strip("[] ").split(",")]
    elif not isinstance(value, Iterable):
        value = [] if value is None else [value]
    items = tuple(_convert(item, kind, rule) for item in value if item != "")
    if rule.length is not None and len(items) != rule.length:
        raise ValueError(f"must be a list of {rule.length} values")
    return items


@dataclasses.dataclass(frozen=True)
class Settings:
    """A base for frozen dataclasses of `setting`s. Any spelling of a number is that number."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name, rule in self.rules().items():
            value, item = getattr(self, name), get_args(hints[name])
            try:
                clean = (
                    _convert_list(value, item[0], rule)
                    if item
                    else _convert(value, hints[name], rule)
                )
            except ValueError as error:
                raise ValueError(f"{name} {error}, not {value!r}") from None
            object.__setattr__(self, name, clean)

    @classmethod
    def rules(cls) -> dict[str, Rule]:
        return {field.name: field.metadata["rule"] for field in dataclasses.fields(cls)}

    @classmethod
    def table_rows(cls) -> list[str]:
        """The Markdown rows of docs/reference.md: name, default, range and meaning."""
        rows = []
        for name, rule in cls.rules().items():
            default = json.dumps(getattr(cls(), name))
            default = f"`{default}`" if len(default) < 50 else "see below"
            meaning = rule.description + ("" if rule.live else ". Fixed once learning")
            rows.append(f"| `{name}` | {default} | {rule.allowed} | {meaning} |")
        return rows

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A copy with these values, or a ValueError that names the first bad one."""
        for name in values.keys() - self.rules().keys():
            raise ValueError(f"there is no setting {name!r}; {suggest(name, self.rules())}")
        return dataclasses.replace(self, **values)

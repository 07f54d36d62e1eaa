"""The `field` of `topic:field`: names, indices and slices as in Python, joined by commas."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Self

import numpy as np

from ingp_ros.settings import suggest

type Step = str | int | slice
_INDEX = r"-?\d+"
_STEP = re.compile(rf"\.(\w+)|\[({_INDEX})\]|\[({_INDEX})?:({_INDEX})?(?::([1-9]\d*))?\]")
# These say something about the numbers, and count only where a field names them.
_ABOUT = re.compile(r"header|layout|stamp|timestamp(_sample)?|(\w+_)?covariance")


class NoSuchField(ValueError):
    pass


def is_about(name: str) -> bool:
    return bool(_ABOUT.fullmatch(name))


@lru_cache(maxsize=256)
def parse(field: str) -> tuple[tuple[Step, ...], ...]:
    return tuple(_steps(part.strip()) for part in field.split(",")) if field else ((),)


def _steps(path: str) -> tuple[Step, ...]:
    text, steps = f".{path}", list[Step]()
    while text:
        found = _STEP.match(text)
        if found is None:
            raise ValueError(f"{path!r} is not a field such as linear.x, data[2] or data[0:4]")
        name, index, *bounds = found.groups()
        if name or index:
            steps.append(name if name and not name.isdigit() else int(name or index))
        else:
            steps.append(slice(*(int(each) if each else None for each in bounds)))
        text = text[found.end() :]
    return tuple(steps)


class Branch(dict[str, Any]):
    """A message made of flat paths, as a table's columns or a PX4 log's fields give them."""

    @classmethod
    def grown(cls, paths: Iterable[str]) -> Self:
        """Each leaf is its own path."""
        root = cls()
        for path in paths:
            *stem, last = re.findall(r"\[\d+\]|[^.\[]+|\[", path) or [""]
            node = root
            for part in stem:
                if not isinstance(node.get(part), cls):
                    node[part] = cls()
                node = node[part]
            node.setdefault(last, path)
        return root


@lru_cache(maxsize=256)
def _declared(kind: Any) -> list[str]:
    if hasattr(kind, "get_fields_and_field_types"):
        return list(kind.get_fields_and_field_types())
    names = getattr(kind, "__dataclass_fields__", ())
    return [name for name in names if name[0] != "_" and not name.isupper()]  # Not constants.


def _members(value: Any) -> dict[str, Any]:
    if isinstance(value, Branch):
        return {name: member for name, member in value.items() if name[:1] != "["}
    return {name: getattr(value, name) for name in _declared(value.__class__)}


def _elements(value: Any) -> dict[int, Any]:
    if isinstance(value, Branch):
        return dict(
            sorted((int(k[1:-1]), v) for k, v in value.items() if k[1:-1].isdigit() and k[0] == "[")
        )
    is_list = hasattr(value, "__len__") and not isinstance(value, (str, bytes))
    return dict(enumerate(value)) if is_list else {}


def picked(value: Any, steps: tuple[Step, ...], path: str = "") -> Iterator[tuple[str, Any]]:
    """The parts of a message that the steps lead to, by their paths."""
    if not steps:
        yield path, value
    elif isinstance(step := steps[0], str):
        members = _members(value)
        if step not in members:
            raise NoSuchField(f"{path or 'it'} has no field {step!r}; {suggest(step, members)}")
        yield from picked(members[step], steps[1:], f"{path}.{step}" if path else step)
    else:
        elements = _elements(value)
        count = max(elements, default=-1) + 1
        wanted = step if isinstance(step, slice) else slice(step, step + 1 or None)
        kept = [index for index in range(count)[wanted] if index in elements]
        if not kept or any(abs(bound or 0) > count for bound in (wanted.start, wanted.stop)):
            raise NoSuchField(f"{path} has {count} elements, too few for that index or slice")
        for index in kept:
            yield from picked(elements[index], steps[1:], f"{path}[{index}]")


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every number below a part, or every leaf of a Branch."""
    if isinstance(value, (int, float, np.number, np.bool_)):
        yield path, float(value)
        return
    is_branch = isinstance(value, Branch)
    parts = [
        (f"{path}.{n}" if path else n, m) for n, m in _members(value).items() if not is_about(n)
    ]
    parts += [(f"{path}[{index}]", element) for index, element in _elements(value).items()]
    for name, part in parts:
        if is_branch and isinstance(part, str):
            yield name, part
        else:
            yield from leaves(part, name)


def numbers(message: Any, field: str) -> dict[str, Any]:
    """By path. Raises NoSuchField."""
    found: dict[str, Any] = {}
    for steps in parse(field):
        for path, part in picked(message, steps):
            is_leaf = isinstance(message, Branch) and isinstance(part, str)
            below = {path: part} if is_leaf else dict(leaves(part, path))
            if not below and field:
                raise NoSuchField(f"{path} holds no numbers")
            found |= below
    return found

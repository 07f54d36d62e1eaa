"""A small SVG chart."""

import math
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from ingp_ros.compiled.jit import Array

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 14, 8, 22


def _ticks(low: float, high: float, about: int) -> list[float]:
    rough = (high - low) / about
    power = 10.0 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= 0.8 * rough)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


class Chart:
    """Marks take a CSS class. Values beyond the axes are drawn at the edge."""

    def __init__(
        self,
        label: str,
        size: tuple[int, int],
        x: tuple[float, float],
        y: tuple[float, float],
        x_unit: str = "",
        is_log: bool = False,
    ) -> None:
        self._label, self._size, self._is_log = label, size, is_log
        self._x = x if x[1] > x[0] else (x[0], x[0] + 1)
        self._y = y if y[1] > y[0] else (y[0] - 1, y[0] + 1)
        self._parts: list[str] = []
        width, height = size
        for tick in _ticks(*self._x, max(2, width // 110)):
            self._parts.append(
                f'<text x="{self._across(tick):.1f}" y="{height - 6}" text-anchor="middle">'
                f"{tick:g}{x_unit}</text>"
            )
        ticks = _ticks(*self._y, max(2, height // 45))
        for tick in (t for t in ticks if not is_log or t == round(t)):
            level, value = self._up(tick), 10**tick if is_log else tick
            self._parts.append(
                f'<path class="grid" d="M{_LEFT} {level:.1f}H{width - _RIGHT}"/>'
                f'<text x="{_LEFT - 6}" y="{level + 4:.1f}" text-anchor="end">{value:.3g}</text>'
            )

    @staticmethod
    def inner_size(size: tuple[int, int]) -> Array:
        """The pixels that the axes span."""
        return np.subtract(size, (_LEFT + _RIGHT, _TOP + _BOTTOM), dtype=float)

    def _across(self, x: Array | float) -> Any:
        return np.interp(x, self._x, (_LEFT, self._size[0] - _RIGHT))

    def _up(self, y: Array | float) -> Any:
        return np.interp(y, self._y, (self._size[1] - _BOTTOM, _TOP))

    def _points(self, x: Array, y: Array) -> list[str]:
        pairs = zip(self._across(x), self._up(np.log10(y) if self._is_log else y), strict=True)
        return [f"{a:.1f} {b:.1f}" for a, b in pairs]

    def _path(self, kind: str, outline: str) -> None:
        self._parts.append(f'<path class="{kind}" d="{outline}"/>')

    def line(self, kind: str, x: Array, y: Array) -> None:
        self._path(kind, "M" + "L".join(self._points(x, y)))

    def band(self, kind: str, x: Array, low: Array, high: Array) -> None:
        self._path(kind, "M" + "L".join(self._points(x, low) + self._points(x, high)[::-1]) + "Z")

    def dots(self, kind: str, x: Array, y: Array) -> None:
        self._path(kind, "".join(f"M{point}h0" for point in self._points(x, y)))

    def marks(self, kind: str, times: Iterable[float], share: float) -> None:
        """Vertical strokes from the time axis; one per pixel, however many there are."""
        base = self._size[1] - _BOTTOM
        pixels = np.unique(self._across(np.fromiter(times, float)).round())
        self._path(kind, "".join(f"M{x:.0f} {base}v{-share * (base - _TOP):.0f}" for x in pixels))

    def titled(self, title: str) -> str:
        return f"<div><h3>{escape(title)}</h3>{self.svg()}</div>"

    def svg(self) -> str:
        width, height = self._size
        return (
            f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(self._label)}">'
            f"{''.join(self._parts)}</svg>"
        )

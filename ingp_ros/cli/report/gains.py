"""The gains, with their error bars."""

from html import escape
from typing import Any

_WIDTH = 200


def _bar(mean: float, std: float, reach: float, kind: str) -> str:
    low, middle, high = (
        _WIDTH / 2 * (1 + 0.95 * (mean + k * std) / reach) for k in (-1.96, 0, 1.96)
    )
    return (
        f'<svg viewBox="0 0 {_WIDTH} 18" aria-hidden="true">'
        f'<path class="zero" d="M{_WIDTH / 2} 0v18"/>'
        f'<path class="bar {kind}" d="M{low:.1f} 5v8m0 -4H{high:.1f}m0 -4v8"/>'
        f'<path class="start {kind}" d="M{middle:.1f} 9h0"/></svg>'
    )


def bars(gains: dict[str, Any]) -> str:
    """A panel for each channel, with a row for each command that varied."""
    commands, panels = [c for c in gains["commands"] if c not in gains["constant"]], []
    for name in gains["mean"] if commands else ():
        mean, std = gains["mean"][name], gains["std"][name]
        reach = max(abs(mean[c]) + 1.96 * std[c] for c in commands) or 1.0
        rows = "".join(
            f"<tr><th>{escape(c)}</th>"
            f"<td>{_bar(mean[c], std[c], reach, 'unknown' if c in gains['unknown'] else '')}</td>"
            f"<td>{mean[c]:.3g} ± {std[c]:.2g}</td></tr>"
            for c in commands
        )
        panels.append(f'<div class="scroll"><h3>{escape(name)}</h3><table>{rows}</table></div>')
    return f'<div class="gains">{"".join(panels)}</div>'

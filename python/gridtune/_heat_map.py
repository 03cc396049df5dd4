"""Draws trials as an HTML table, which needs no script and no plotting library."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Trial = Mapping[str, Any]

SLOWEST_SHADE = 4  # times the best


class Html(str):
    """Text that a notebook renders."""

    def _repr_html_(self) -> str:
        return self


def best_times(trials: Sequence[Trial], *axes: str) -> dict[tuple[Any, ...], float]:
    """By the values of the axes. Infinite where every trial was rejected."""
    best: dict[tuple[Any, ...], float] = {}
    for trial in trials:
        cell = tuple(trial.get(axis, "") for axis in axes)
        time = trial["time_ms"] if trial["outcome"] == "measured" else None
        best[cell] = min(best.get(cell, math.inf), time or math.inf)
    return best


def effect(trials: Sequence[Trial], axis: str) -> tuple[bool, float]:
    """Whether the axis varies, and how much slower its worst value is than its best."""
    times = best_times(trials, axis).values()
    measured = [time for time in times if time < math.inf] or [1.0]
    return len(times) > 1, max(measured) / min(measured)


def cell_of(time: float | None, best: float, is_winner: bool) -> str:
    if time is None:
        return "<td></td>"
    if time == math.inf:
        return '<td title="rejected">&times;</td>'
    slowness = min(math.log(time / best, SLOWEST_SHADE), 1)
    lightness = 32 + 64 * math.sqrt(slowness)
    ink = "white" if lightness < 55 else "black"
    style = f"background:hsl(212,70%,{lightness:.0f}%);color:{ink}"
    text = f"<b>&#9733; {time:.4g}</b>" if is_winner else f"{time:.4g}"
    return f'<td style="{style}" title="{time / best:.2f} times the best">{text}</td>'


def draw(
    kernel: str, winner: Mapping[str, Any], trials: Sequence[Trial], x: str | None, y: str | None
) -> Html:
    for axis in (x, y):
        if axis is not None and axis not in winner:
            raise ValueError(f"{kernel} has no axis {axis!r}; it has {', '.join(winner)}")
    config = ", ".join(f"{axis}={value}" for axis, value in winner.items())
    title = f"<b>{escape(kernel)}</b>: {escape(config)}"
    if not trials:
        return Html(f"<p>{title}</p>")
    others = [axis for axis in winner if axis not in (x, y)]
    ranked = iter(sorted(others, key=lambda axis: effect(trials, axis), reverse=True))
    x, y = x or next(ranked, ""), y or next(ranked, "")
    times = best_times(trials, x, y)
    best, chosen = min(times.values()), (winner.get(x, ""), winner.get(y, ""))
    columns, rows = (
        sorted({cell[i] for cell in times}, key=lambda value: (isinstance(value, str), value))
        for i in (0, 1)
    )
    lines = [
        f"<p>{title}<br>The best time in each cell, in ms. Darker is faster.</p><table>",
        f'<tr><th></th><th colspan="{len(columns)}" style="text-align:center">',
        f"{escape(x)}</th></tr>",
        "<tr>" + "".join(f"<th>{escape(str(head))}</th>" for head in [y, *columns]) + "</tr>",
    ]
    for row in rows:
        cells = (cell_of(times.get((at, row)), best, (at, row) == chosen) for at in columns)
        lines.append(f"<tr><th>{escape(str(row))}</th>{''.join(cells)}</tr>")
    return Html("\n".join([*lines, "</table>"]))

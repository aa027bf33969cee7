"""A learning curve as a small SVG picture. It holds only numbers, so no stranger's text can get into it."""

import math
from collections.abc import Sequence

WIDTH, HEIGHT = 640, 300
LEFT, RIGHT, TOP, BOTTOM = 70, 610, 16, 250
LARGEST = 1e15


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span the range."""
    if high - low < 1e-6 * max(abs(low), abs(high), 1):
        padding = max(abs(low) / 100, 1)
        low, high = low - padding, high + padding
    rough = (high - low) / 6
    power = 10 ** math.floor(math.log10(rough))
    gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [gap * count for count in range(math.floor(low / gap), math.ceil(high / gap) + 1)]


def _label(value: float) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"


def render_curve(curve: Sequence[tuple[int, float]], chosen_step: int) -> str:
    """Mean return against steps, with a dot on the check at `chosen_step`."""
    curve = [(step, min(max(mean, -LARGEST), LARGEST)) for step, mean in curve]
    steps, means = zip(*curve, strict=True)
    columns, rows = _ticks(0, max(*steps, 6)), _ticks(min(means), max(means))

    def x(step: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * step / columns[-1]:.1f}"

    def y(mean: float) -> str:
        return f"{BOTTOM - (BOTTOM - TOP) * (mean - rows[0]) / (rows[-1] - rows[0]):.1f}"

    points = " ".join(f"{x(step)},{y(mean)}" for step, mean in curve)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
        ' font-family="sans-serif" font-size="13" fill="#444" text-anchor="middle">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',  # so that it reads on a dark page too
        *(f'<line x1="{LEFT}" x2="{RIGHT}" y1="{y(row)}" y2="{y(row)}" stroke="#ddd"/>' for row in rows),
        *(f'<text x="{LEFT - 8}" y="{y(row)}" dy="4" text-anchor="end">{_label(row)}</text>' for row in rows),
        *(f'<text x="{x(column)}" y="{BOTTOM + 20}">{_label(column)}</text>' for column in columns),
        f'<text x="{(LEFT + RIGHT) // 2}" y="{HEIGHT - 8}">Agent steps</text>',
        f'<text transform="translate(18 {(TOP + BOTTOM) // 2}) rotate(-90)">Mean return</text>',
        f'<polyline points="{points}" fill="none" stroke="#1f6fb2" stroke-width="2" stroke-linejoin="round"/>',
        *(
            f'<circle cx="{x(step)}" cy="{y(mean)}" r="5" fill="#d95f02"/>'
            for step, mean in curve
            if step == chosen_step
        ),
        "</svg>\n",
    ]
    return "\n".join(parts)

"""Draws rows' ratios as bars, in SVG."""

import math
from html import escape

from bench.results import Result

ROWS_IN_A_COLUMN = 60
ROW_HEIGHT, TOP, MARGIN = 17, 76, 14
LETTER_WIDTH, OCTAVE_WIDTH, FIGURE_WIDTH = 6.2, 60, 40
# The axis's ends. A bar beyond them is cut short, and its figure tells the rest.
LOWEST, HIGHEST = 0.5, 4
FASTER, SLOWER, INK, FAINT_INK, GRID = "#2f7ec2", "#e08a2e", "#24292f", "#656d76", "#d8dee4"


def label(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def column(ratios: list[tuple[str, float]], axis_start: float, height: int) -> list[str]:
    def x_of(ratio: float) -> float:
        return axis_start + OCTAVE_WIDTH * math.log2(min(max(ratio, LOWEST), HIGHEST) / LOWEST)

    shapes = []
    for tick in (LOWEST, 1, 2, HIGHEST):
        colour = FAINT_INK if tick == 1 else GRID
        shapes.append(f'<path d="M{x_of(tick):.1f} {TOP - 4}v{height + 6}" stroke="{colour}"/>')
        shapes.append(label(x_of(tick), TOP - 10, f"{tick:g}x", "middle", f' fill="{FAINT_INK}"'))
    for position, (name, ratio) in enumerate(ratios):
        y = TOP + position * ROW_HEIGHT
        left, right = sorted((x_of(1), x_of(ratio)))
        colour = FASTER if ratio >= 1 else SLOWER
        shapes += [
            label(axis_start - 8, y + 11, name, "end"),
            f'<path d="M{left:.1f} {y + 7}h{max(right - left, 1):.1f}" stroke="{colour}" stroke-width="12"/>',
            label(right + 5, y + 11, f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"),
        ]
    return shapes


def bar_chart(title: str, results: list[Result]) -> str:
    ratios = [(result.name, ratio) for result in results if (ratio := result.best_ratio())]
    if not ratios:
        raise ValueError(f"no row of the chart '{title}' has a peer")
    rows = math.ceil(len(ratios) / math.ceil(len(ratios) / ROWS_IN_A_COLUMN))
    shapes, right = [], float(MARGIN)
    for first in range(0, len(ratios), rows):
        part = ratios[first : first + rows]
        axis_start = right + LETTER_WIDTH * max(len(name) for name, _ in part) + 8
        shapes += column(part, axis_start, len(part) * ROW_HEIGHT)
        right = axis_start + OCTAVE_WIDTH * math.log2(HIGHEST / LOWEST) + FIGURE_WIDTH
    width, height = max(math.ceil(right), 500), TOP + rows * ROW_HEIGHT + MARGIN
    explanation = f"The fastest peer's time over Raddle's: above 1, Raddle is faster. Bars end at {HIGHEST}x."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" role="img">',
            f"<title>{escape(title)}</title>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
            f'<g font-family="Helvetica, Arial, sans-serif" font-size="11" fill="{INK}">',
            label(MARGIN, 24, title, style=' font-size="14" font-weight="bold"'),
            label(MARGIN, 42, explanation, style=f' fill="{FAINT_INK}"'),
            *shapes,
            "</g>\n</svg>\n",
        ]
    )

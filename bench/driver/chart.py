"""Draws ratios as SVG: a row for each workload and a mark for each setup, on a log scale."""

import math
from html import escape

from .results import Value
from .tables import Ratios, show

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#d55e00", "#000000", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#999999")
COLOURS_BEYOND_THEM = ("#332288", "#ddcc77", "#882255")
LABEL_WIDTH, PANEL_WIDTH, GAP, LEGEND_WIDTH = 170, 380, 40, 140
TOP, ROW_HEIGHT, MARK_RADIUS = 56, 26, 4
GRID, STRIPE = "#cccccc", "#f4f4f4"


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" dy=".35em" text-anchor="{anchor}">{escape(text)}</text>'


def _row_y(row: int) -> float:
    return TOP + (row + 0.5) * ROW_HEIGHT


def _mark(x: float, y: float, index: int, tooltip: str, hollow: bool = False) -> str:
    colours = COLOURS + COLOURS_BEYOND_THEM
    colour = colours[index % len(colours)]
    return (
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{MARK_RADIUS}" stroke="{colour}" '
        f'fill="{"none" if hollow else colour}"><title>{escape(tooltip)}</title></circle>'
    )


def _panel(ratios: Ratios, left: float) -> list[str]:
    points: list[tuple[int, int, str, Value]] = [
        (row, index, setup, value)
        for index, setup in enumerate(ratios.columns)
        for row, value in enumerate(values[index] for values in ratios.rows().values())
        if value.number > 0
    ]
    exponents = [0, *(math.log2(value.number) for *_, value in points)]
    low, high = math.floor(min(exponents)), max(1, math.ceil(max(exponents)))

    def x_of(ratio: float) -> float:
        return left + (math.log2(ratio) - low) / (high - low) * PANEL_WIDTH

    bottom = TOP + len(ratios.rows()) * ROW_HEIGHT
    parts = [_text(left + PANEL_WIDTH / 2, TOP / 3, f"{ratios.title} (lower is better)")]
    for exponent in range(low, high + 1):
        x, colour = x_of(2**exponent), GRID if exponent else "black"
        parts.append(f'<path d="M{x:.1f} {TOP}V{bottom}" stroke="{colour}"/>')
        parts.append(_text(x, TOP - ROW_HEIGHT / 2, f"{2**exponent:g}"))
    # Each setup has its own height in the row, so that equal ratios do not hide each other.
    for row, index, setup, value in reversed(points):
        y = _row_y(row) + ((index + 0.5) / len(ratios.columns) - 0.5) * (ROW_HEIGHT - MARK_RADIUS)
        tooltip = f"{setup}: {show(value)}"
        parts.append(_mark(x_of(value.number), y, index, tooltip, value.is_lower_bound))
    return parts


def draw(panels: list[Ratios]) -> str:
    rows, setups = list(panels[0].rows()), list(panels[0].columns)
    legend_x = LABEL_WIDTH + len(panels) * (PANEL_WIDTH + GAP)
    width, height = legend_x + LEGEND_WIDTH, TOP + (max(len(rows), len(setups)) + 1) * ROW_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for row, name in enumerate(rows):
        if row % 2 == 0:
            parts.append(
                f'<rect y="{TOP + row * ROW_HEIGHT}" width="{legend_x - GAP}" '
                f'height="{ROW_HEIGHT}" fill="{STRIPE}"/>'
            )
        parts.append(_text(LABEL_WIDTH - GAP / 4, _row_y(row), name, "end"))
    for number, ratios in enumerate(panels):
        parts += _panel(ratios, LABEL_WIDTH + number * (PANEL_WIDTH + GAP))
    for index, setup in enumerate(setups):
        parts.append(_mark(legend_x, _row_y(index), index, setup))
        parts.append(_text(legend_x + 3 * MARK_RADIUS, _row_y(index), setup, "start"))
    return "\n".join([*parts, "</svg>\n"])

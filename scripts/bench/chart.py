#!/usr/bin/env python3
"""Draws the ratios that against_vendor.py wrote with --tsv, as SVG on standard output."""

from __future__ import annotations

import argparse
import csv
import itertools
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

WIDTH = 860
ROW = 17
PARITY_X = 400
PIXELS_PER_DOUBLING = 125
TICKS = (0.8, 1, 1.25, 1.5, 2, 4, 8)
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 } .group { font-weight: 600 } .page { fill: #fff }
line { stroke: #d0d7de } .parity { stroke: #1f2328 } .faster { fill: #2a78c4 } .slower { fill: #d9730d }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } line { stroke: #30363d } .parity { stroke: #e6edf3 }
}
"""


def position(ratio: float) -> float:
    return round(PARITY_X + PIXELS_PER_DOUBLING * math.log2(ratio), 1)


def bar(label: str, ratio: float, y: int) -> Iterator[str]:
    left, right = sorted((PARITY_X, position(ratio)))
    kind = "faster" if ratio >= 1 else "slower"
    yield f'<text x="24" y="{y}">{escape(label)}</text>'
    yield f'<rect class="{kind}" x="{left}" y="{y - 10}" width="{right - left:.1f}" height="12"/>'
    yield f'<text x="{right + 5:.1f}" y="{y}">{ratio:.2f}</text>'


def chart(results: list[dict[str, str]], title: str) -> Iterator[str]:
    rows: list[str] = []
    y = 3 * ROW
    for group, members in itertools.groupby(results, lambda result: result["group"]):
        y += ROW + 4
        rows.append(f'<text class="group" x="12" y="{y}">{escape(group)}</text>')
        for result in members:
            y += ROW
            rows.extend(bar(result["problem"], float(result["ratio"]), y))

    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + ROW}" width="{WIDTH}">'
    yield f"<title>{escape(title)}</title><style>{STYLE}</style>"
    yield '<rect class="page" width="100%" height="100%"/>'
    yield f'<text class="group" x="12" y="{ROW + 4}">{escape(title)}</text>'
    for tick in TICKS:
        x = position(tick)
        kind = "parity" if tick == 1 else "grid"
        yield f'<line class="{kind}" x1="{x}" x2="{x}" y1="{3 * ROW + 4}" y2="{y + 6}"/>'
        yield f'<text x="{x}" y="{3 * ROW - 2}" text-anchor="middle">{tick}</text>'
    yield from rows
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--title", default="tiletune's speed over its peer's (log scale)")
    options = parser.parse_args()
    with options.results.open(encoding="utf-8", newline="") as file:
        results = [result for result in csv.DictReader(file, delimiter="\t") if result["ratio"]]
    print("\n".join(chart(results, options.title)))


if __name__ == "__main__":
    main()

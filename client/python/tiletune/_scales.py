"""Tells from their shapes what a gemm's scales cover."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

Kind = Literal["tensor", "row", "block"]
Shape = tuple[int, ...]


def blocks(length: int) -> int:
    return -(-length // 128)


def whole_shapes(kind: Kind, a: Shape, b: Shape) -> tuple[Shape, Shape]:
    """What the scales of operands of these shapes broadcast to."""
    (*a_batch, m, k), (*b_batch, _, n) = a, b
    if kind == "block":
        return (*a_batch, m, blocks(k)), (*b_batch, blocks(k), blocks(n))
    return (*a_batch, m if kind == "row" else 1, 1), (*b_batch, 1, n if kind == "row" else 1)


def _fits(scale: Tensor | None, kind: Kind, whole: Shape) -> bool:
    if scale is None:
        return kind != "block"
    if kind == "block" and scale.shape[-2:] != whole[-2:]:
        return False
    pairs = zip(reversed(scale.shape), reversed(whole), strict=False)
    return scale.numel() == 1 or (scale.dim() <= len(whole) and all(own in (1, size) for own, size in pairs))


class Misfit(Exception):
    """Scale `index` has a wrong shape. `for_blocks` if that is because the other scale is in blocks."""

    def __init__(self, index: int, for_blocks: bool) -> None:
        self.index, self.for_blocks = index, for_blocks


def kind_of(scales: Sequence[Tensor | None], a: Shape, b: Shape) -> Kind:
    """Shapes that fit both rows and blocks give the same result either way, and count as rows."""
    if all(scale is None or scale.numel() == 1 for scale in scales):
        return "tensor"
    kinds: tuple[Kind, Kind] = ("row", "block")
    rows, in_blocks = (
        [_fits(scale, kind, whole) for scale, whole in zip(scales, whole_shapes(kind, a, b), strict=True)]
        for kind in kinds
    )
    if all(rows):
        return "row"
    if all(in_blocks):
        return "block"
    for index in (0, 1):
        if not rows[index] and not in_blocks[index]:
            raise Misfit(index, for_blocks=False)
    raise Misfit(in_blocks.index(False), for_blocks=True)

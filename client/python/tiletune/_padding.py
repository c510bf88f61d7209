"""Copies a bias or mask into rows that start at multiples of 16 bytes, which the fastest kernels need."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_ALIGNMENT = 16


class Padder:
    """Copies tensors with the shape and strides of `given`. Shared rows stay shared."""

    def __init__(self, given: Tensor, scores: Sequence[int]) -> None:
        whole = given.expand(*scores)
        self._source_strides = whole.stride()
        outer = [size if stride else 1 for size, stride in zip(scores[:3], whole.stride(), strict=False)]
        self.shape = (*outer, scores[3])
        step = _ALIGNMENT // given.element_size()
        row = -(-scores[3] // step) * step
        self._strides = (outer[1] * outer[2] * row, outer[2] * row, row, 1)
        copy = torch.empty_strided(self.shape, self._strides, dtype=given.dtype, device="meta")
        self.like = copy.expand(*scores)

    def __call__(self, given: Tensor) -> Tensor:
        copy = given.new_empty_strided(self.shape, self._strides)
        return copy.copy_(given.detach().as_strided(self.shape, self._source_strides))


def padded(given: Tensor, scores: Sequence[int]) -> Tensor:
    return Padder(given, scores)(given)


def padder_for(given: Tensor, scores: Sequence[int], key_elements: int) -> Padder | None:
    """None if the tensor is aligned or not in rows, or if the copy would cost as much as a slower kernel."""
    *outer, last = given.expand(*scores).stride()
    steps = [stride * given.element_size() for size, stride in zip(scores, outer, strict=False) if size > 1]
    if (last != 1 and scores[3] > 1) or all(
        offset % _ALIGNMENT == 0 for offset in (given.data_ptr(), *steps)
    ):
        return None
    padder = Padder(given, scores)
    return padder if math.prod(padder.shape) <= max(math.prod(scores) // 2, key_elements) else None

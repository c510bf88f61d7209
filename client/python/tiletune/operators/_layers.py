"""The operator of accelerated linear layers: one layer, or several on one input as a single gemm."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import zip_longest

import torch
from torch import Tensor

import tiletune

from ._define import define


def are_adjacent(tensors: Sequence[Tensor]) -> bool:
    end = tensors[0].data_ptr()
    for tensor in tensors:
        if tensor.data_ptr() != end or not tensor.is_contiguous():
            return False
        end += tensor.nbytes
    return True


@functools.lru_cache(maxsize=4096)
def _tensor_at(address: int, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """It owns no memory, so it is valid whenever tensors are seen to lie there."""
    size = torch.Size(shape).numel() * dtype.itemsize
    storage = torch._C._construct_storage_from_data_pointer(address, device, size)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, shape)


def _joined(tensors: Sequence[Tensor]) -> Tensor | None:
    if len(tensors) < 2:
        return tensors[0] if tensors else None
    first = tensors[0]
    shape = (sum(tensor.shape[0] for tensor in tensors), *first.shape[1:])
    return _tensor_at(first.data_ptr(), shape, first.dtype, first.device)


def _run(
    x: Tensor,
    weights: list[Tensor],
    biases: list[Tensor],
    _first_row: int,
    activation: str | None,
    gated: bool,
    residual: Tensor | None,
) -> Tensor:
    if len(weights) == 1 or all(are_adjacent(tensors) for tensors in (weights, biases) if tensors):
        return tiletune.linear(x, _joined(weights), _joined(biases), activation, gated, residual)
    # The weights have been moved or replaced since they were joined.
    if gated:
        (gate, gate_bias), (up, up_bias) = zip_longest(weights, biases)
        out = tiletune.linear(x, gate, gate_bias, activation).mul_(tiletune.linear(x, up, up_bias))
    else:
        out = torch.cat([tiletune.linear(x, *pair, activation) for pair in zip_longest(weights, biases)], -1)
    return out if residual is None else out.add_(residual)


def _allocate(x: Tensor, weights: list[Tensor], *rest: object) -> Tensor:
    columns = sum(weight.shape[0] for weight in weights)
    return x.new_empty((*x.shape[:-1], columns // (2 if rest[3] else 1)))


# linear on the concatenated weights. `first_row` is their place in a shared buffer, or -1: a hint for fusion.
layers = define(
    "layers(Tensor x, Tensor[] weights, Tensor[] biases, int first_row, str? activation, bool gated, "
    "Tensor? residual) -> Tensor",
    _run,
    _allocate,
    layout=torch.Tag.needs_contiguous_strides,
)

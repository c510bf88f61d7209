"""The gradients of gemm and linear. They are made of PyTorch's own operators, so they have gradients too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._define import FLOATS, Gradients, refused

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


def _through_activation(name: str | None, gradient: Tensor, x: Tensor) -> Tensor:
    if name == "relu":
        return torch.ops.aten.threshold_backward(gradient, x, 0)
    if name == "silu":
        sigmoid = x.float().sigmoid()
        return (gradient * sigmoid * (1 + x * (1 - sigmoid))).to(gradient.dtype)
    if name is None:
        return gradient
    return torch.ops.aten.gelu_backward(gradient, x, approximate="none" if name == "gelu" else "tanh")


def _times(tensor: Tensor, factor: float | None) -> Tensor:
    return tensor if factor in (None, 1) else tensor * factor


def of_gemm(gradient: Tensor, needs: Sequence[bool], *inputs: Any) -> Gradients:
    a, b, c, alpha, beta = inputs[:5]
    if a.dtype not in FLOATS:
        return refused("tiletune.gemm of 8-bit operands", gradient, needs, inputs)
    scaled = _times(gradient, alpha).to(a.dtype)
    return (
        (scaled @ b.mT).sum_to_size(a.shape) if needs[0] else None,
        (a.mT @ scaled).sum_to_size(b.shape) if needs[1] else None,
        _times(gradient, beta).sum_to_size(c.shape) if needs[2] else None,
        *[None] * (len(inputs) - 3),
    )


def of_linear(gradient: Tensor, needs: Sequence[bool], *inputs: Any) -> Gradients:
    x, weight, bias, activation, gated, _residual, _, _, factor = inputs[:9]
    if x.dtype not in FLOATS:
        return refused("tiletune.linear of 8-bit operands", gradient, needs, inputs)
    inner = gradient
    if activation is not None or gated:
        # The fused kernel never stored the activation's input.
        before = _times(functional.linear(x, weight).to(gradient.dtype), factor)
        before = before if bias is None else before + bias
        if gated:
            gates, values = before.chunk(2, -1)
            activated = gates if activation is None else ACTIVATIONS[activation](gates)
            of_gates = _through_activation(activation, gradient * values, gates)
            inner = torch.cat((of_gates, gradient * activated), -1)
        else:
            inner = _through_activation(activation, gradient, before)
    scaled = _times(inner, factor).to(x.dtype)

    def rows(tensor: Tensor) -> Tensor:
        return tensor.unsqueeze(0).flatten(0, -2)

    return (
        scaled @ weight if needs[0] else None,
        rows(scaled).mT @ rows(x) if needs[1] else None,
        rows(inner).sum(0) if needs[2] else None,
        None,
        None,
        gradient if needs[5] else None,
        *[None] * (len(inputs) - 6),
    )

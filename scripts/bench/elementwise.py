"""One Triton kernel for the part of an epilogue that a vendor's gemm cannot do."""

from __future__ import annotations

import triton
import triton.language as tl
from torch import Tensor

BLOCK = 1024


@triton.jit
def finish_kernel(
    product: tl.tensor,
    residual: tl.tensor,
    out: tl.tensor,
    columns: tl.tensor,
    ACTIVATION: tl.constexpr,
    GATED: tl.constexpr,
    RESIDUAL: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    blocks = tl.cdiv(columns, BLOCK)
    row_start = (tl.program_id(0) // blocks).to(tl.int64) * columns
    column = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    inside = column < columns
    source = product + row_start + column
    if GATED:
        source += row_start
    x = tl.load(source, mask=inside).to(tl.float32)
    if ACTIVATION == "relu":
        x = tl.maximum(x, 0.0)
    elif ACTIVATION == "silu":
        x = x * tl.sigmoid(x)
    elif ACTIVATION == "gelu":
        x = 0.5 * x * (1.0 + tl.erf(x * 0.70710678))
    elif ACTIVATION == "gelu_tanh":
        x = x * tl.sigmoid(1.59576912 * (x + 0.044715 * x * x * x))
    if GATED:
        x *= tl.load(source + columns, mask=inside).to(tl.float32)
    if RESIDUAL:
        x += tl.load(residual + row_start + column, mask=inside).to(tl.float32)
    tl.store(out + row_start + column, x, mask=inside)


def finish(product: Tensor, activation: str, gated: bool, residual: Tensor | None, out: Tensor) -> Tensor:
    """The tensors are contiguous, and `out` may be `product` unless it is gated."""
    columns = out.shape[-1]
    grid = (out.numel() // columns * -(-columns // BLOCK),)
    added = out if residual is None else residual
    finish_kernel[grid](product, added, out, columns, activation, gated, residual is not None, BLOCK)
    return out

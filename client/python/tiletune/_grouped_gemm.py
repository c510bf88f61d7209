from __future__ import annotations

from collections.abc import Hashable

import torch
from torch import Tensor

from . import _gemm_call, _tensors
from ._dispatch import intercepted
from ._gemm_call import Call, Names, ScaleHelp, check_shape, shape_of
from ._library import FUSED_GEMM_ARGS
from ._plan import cache, remember
from ._scales import blocks
from ._tensors import address, note_written, signature

_NAMES = Names(c="residual")


def grouped_gemm(
    a: Tensor,
    b: Tensor,
    ends: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    gated: bool = False,
    residual: Tensor | None = None,
    scale_a: Tensor | float | None = None,
    scale_b: Tensor | float | None = None,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    *,
    fast_accum: bool = False,
    perfconfig: str | None = None,
) -> Tensor:
    """Multiplies each run of a's rows by its own matrix of b, with linear's epilogue and without gradients.

    a is [m, k], b is [groups, k, n], and ends is int32 [groups]: the running totals of the runs' rows. Only
    the device reads it. Rows past the last end are not written, so in a new output they are uninitialized.
    bias is [groups, n] or [n]. For 8-bit inputs, scale_a is one value, [m] or [m, 1], and scale_b is one
    value, [groups], [groups, n] or [groups, 1, n]. 8-bit floats also take block scales of [m, ceil(k / 128)]
    and [groups, ceil(k / 128), ceil(n / 128)].
    """
    if intercepted(a, b, ends, bias, residual, scale_a, scale_b, out):
        from .operators._gemm import fused

        _tensors.check_tensors({"ends": ends}, {})
        call = Call(a, b, out, residual, None, None, out_dtype, fast_accum, perfconfig,
                    bias, activation, gated, residual is not None, ends, _NAMES)  # fmt: skip
        return fused(call, scale_a, scale_b)
    is_scaled = scale_a is not None or scale_b is not None
    alpha, scale_a, scale_b = _gemm_call.split_scales(scale_a, scale_b, _NAMES)
    beta = 0.0 if residual is None else 1.0
    try:
        key: Hashable = (*map(signature, (a, b, ends, bias, residual, scale_a, scale_b, out)), activation,
                         gated, is_scaled, out_dtype, fast_accum, perfconfig, "grouped")  # fmt: skip
        plan = cache.get(key)
    except (AttributeError, TypeError, RuntimeError):
        key, plan = (), None
    if plan is None:
        call = Call(a, b, out, residual, scale_a, scale_b, out_dtype, fast_accum, perfconfig,
                    bias, activation, gated, residual is not None, ends, _NAMES)  # fmt: skip
        call = _checked(call, is_scaled=is_scaled)
        plan = _gemm_call.plan_for(call, call.shape)
        if plan is None:
            return _gemm_call.rearranged(call, alpha, beta)
        remember(key, plan)
    if out is None:
        out = plan.allocate()
    else:
        note_written(out)
    pointers = map(address, (a, b, residual, out, scale_a, scale_b, bias, ends))
    args = FUSED_GEMM_ARGS.pack(FUSED_GEMM_ARGS.size, alpha, beta, plan.stream(), *pointers)
    if status := plan.launch(plan.handle, args):
        raise _gemm_call.launch_error(status, _NAMES)
    return out


def _checked(call: Call, *, is_scaled: bool) -> Call:
    a, b, ends, scale_a, scale_b = call.a, call.b, call.ends, call.scale_a, call.scale_b
    _tensors.check_tensors(
        {"a": a, "b": b, "ends": ends},
        {"bias": call.bias, "residual": call.c, "scale_a": scale_a, "scale_b": scale_b, "out": call.out},
    )
    assert ends is not None
    if a.dim() != 2 or b.dim() != 3 or a.shape[1] != b.shape[1]:
        raise ValueError(f"a must be [m, k] and b [groups, k, n], not {tuple(a.shape)} and {tuple(b.shape)}")
    m, (groups, k, n) = a.shape[0], b.shape
    if ends.dtype != torch.int32:
        raise TypeError(f"ends is {ends.dtype}, and must be torch.int32")
    check_shape(ends, "ends", (groups,))
    _gemm_call.check_epilogue(call.activation, call.gated, n, "b")
    check_shape(call.bias, "bias", (groups, n), (n,))
    check_shape(call.c, "residual", call.shape)
    helps = [
        ScaleHelp(shape_of(scale_a), f"{(m,)} or {(m, 1)}", (m, blocks(k))),
        ScaleHelp(
            shape_of(scale_b),
            f"{(groups,)}, {(groups, n)} or {(groups, 1, n)}",
            (groups, blocks(k), blocks(n)),
        ),
    ]
    if scale_a is not None and scale_a.dim() == 1:
        scale_a = scale_a[:, None]
    # The first dimension always counts groups, so that a shape's meaning does not change when n equals them.
    if scale_b is not None and scale_b.dim() in (1, 2):
        scale_b = scale_b[:, None, None] if scale_b.dim() == 1 else scale_b[:, None]
    return _gemm_call.completed(call._replace(scale_a=scale_a, scale_b=scale_b), helps, is_scaled=is_scaled)

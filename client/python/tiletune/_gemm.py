from __future__ import annotations

import math
import struct
from collections.abc import Hashable

import torch
from torch import Tensor

from ._dispatch import intercepted
from ._gemm_call import Call, checked, number, plan_for, rearranged, unfit_factors
from ._library import GEMM_ARGS, error_for
from ._plan import Plan, cache, remember
from ._tensors import address, expanded, note_written, signature

_pack = GEMM_ARGS.pack
_ARGS_SIZE = GEMM_ARGS.size


def gemm(
    a: Tensor,
    b: Tensor,
    out_dtype: torch.dtype | None = None,
    *,
    out: Tensor | None = None,
    alpha: float = 1.0,
    beta: float | None = None,
    c: Tensor | None = None,
    scale_a: Tensor | float | None = None,
    scale_b: Tensor | float | None = None,
    fast_accum: bool = False,
    perfconfig: str | None = None,
) -> Tensor:
    """Computes alpha * scale_a * scale_b * (a @ b) + beta * c on the current stream.

    a is [..., m, k] and b is [..., k, n]; their batch dimensions broadcast, and transposes are read from
    their strides. The output has the inputs' type, but int32 for int8, and float32 for 8-bit floats and for
    int8 with a scale tensor. beta is 1 if there is a c. For 8-bit inputs, the scales are one value each, or
    float32 of [..., m, 1] and [..., 1, n]. 8-bit floats also take block scales of [..., m, ceil(k / 128)] and
    [..., ceil(k / 128), ceil(n / 128)], or else fast_accum, which allows sums of less precision. perfconfig
    overrides the lookup.
    """
    extras = None
    if scale_a is not None and not isinstance(scale_a, Tensor):
        alpha, scale_a = number(alpha, "alpha") * number(scale_a, "scale_a"), None
    if scale_b is not None and not isinstance(scale_b, Tensor):
        alpha, scale_b = number(alpha, "alpha") * number(scale_b, "scale_b"), None
    if beta is None:
        beta = 0.0 if c is None else 1.0
    if intercepted(a, b, out, c, scale_a, scale_b):
        from .operators._gemm import gemm as by_operator

        call = Call(a, b, out, c, scale_a, scale_b, out_dtype, fast_accum, perfconfig)
        return by_operator(call, alpha, beta)
    try:
        if c is not None or scale_a is not None or scale_b is not None:
            extras = (signature(c), signature(scale_a), signature(scale_b))
        # Spelled out: this line is most of what a cached call costs.
        key: Hashable = (a.shape, a.stride(), a.dtype, a.device, b.shape, b.stride(), b.dtype, b.device,
                         out is None or (out.shape, out.stride(), out.dtype, out.device, out.is_neg()),
                         a.is_neg(), b.is_neg(), out_dtype, extras, fast_accum, perfconfig)  # fmt: skip
        plan = cache.get(key)
    except (AttributeError, TypeError, RuntimeError):
        key, plan = (), None
    if plan is None:
        call = checked(Call(a, b, out, c, scale_a, scale_b, out_dtype, fast_accum, perfconfig))
        plan = _plan_without_batch(call) or plan_for(call, call.shape)
        if plan is None:
            return rearranged(call, alpha, beta)
        remember(key, plan)
    if out is None:
        out = plan.allocate()
    else:
        note_written(out)
    rest = (0, 0, 0) if extras is None else (address(c), address(scale_a), address(scale_b))
    try:
        args = _pack(_ARGS_SIZE, alpha, beta, plan.stream(), a.data_ptr(), b.data_ptr(), rest[0],
                     out.data_ptr(), rest[1], rest[2])  # fmt: skip
    except (struct.error, OverflowError):
        raise unfit_factors(alpha, beta) from None
    if status := plan.launch(plan.handle, args):
        raise error_for(status)
    return out


def _plan_without_batch(call: Call) -> Plan | None:
    """The rows of a batch that shares one b are one problem, which reads b once. None if it takes a copy."""
    shared = (call.b, call.scale_b)
    if not call.batch or any(each is not None and math.prod(each.shape[:-2]) != 1 for each in shared):
        return None
    by_row = {
        "a": call.a,
        "c": None if call.c is None else expanded(call.c, call.shape, "c"),
        "out": call.out,
        "scale_a": None if call.scales == "tensor" else call.whole_scales()[0],
        "b": call.b,
        "scale_b": call.scale_b if call.scale_b is not None and call.scale_b.dim() > 2 else None,
    }
    try:
        flat = {name: each.view(-1, each.shape[-1]) for name, each in by_row.items() if each is not None}
    except RuntimeError:
        return None
    try:
        return plan_for(call._replace(**flat), call.shape)
    except ValueError:
        return None  # A given perfconfig may suit only the batch.

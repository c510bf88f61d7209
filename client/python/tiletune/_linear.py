from __future__ import annotations

import math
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

_pack = FUSED_GEMM_ARGS.pack
_ARGS_SIZE = FUSED_GEMM_ARGS.size
_NAMES = Names("x", "weight", "residual", "scale_x", "scale_weight")


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    gated: bool = False,
    residual: Tensor | None = None,
    scale_x: Tensor | float | None = None,
    scale_weight: Tensor | float | None = None,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    *,
    fast_accum: bool = False,
    perfconfig: str | None = None,
) -> Tensor:
    """Computes activation(scale_x * scale_weight * (x @ weight.T) + bias) + residual on the current stream.

    x is [..., k], weight [n, k] and bias [n]. activation is "relu", "gelu", "gelu_tanh" or "silu". With
    gated, the first n / 2 columns are activated and multiplied by the rest, so the result has n / 2. bias and
    residual have the output's type. For 8-bit inputs, each scale is one value or float32 with a value for
    each row. 8-bit floats also take block scales of [..., ceil(k / 128)] and [ceil(n / 128), ceil(k / 128)].
    """
    if intercepted(x, weight, bias, residual, scale_x, scale_weight, out):
        from .operators._gemm import fused

        call = Call(x, weight, out, residual, None, None, out_dtype, fast_accum, perfconfig,
                    bias, activation, gated, residual is not None, names=_NAMES)  # fmt: skip
        return fused(call, scale_x, scale_weight)
    alpha, scales = 1.0, None
    try:
        if scale_x is not None or scale_weight is not None:
            alpha, scale_x, scale_weight = _gemm_call.split_scales(scale_x, scale_weight, _NAMES)
            scales = (signature(scale_x), signature(scale_weight))
        # Spelled out: this line is most of what a cached call costs.
        key: Hashable = (x.shape, x.stride(), x.dtype, x.device, x.is_neg(),
                         weight.shape, weight.stride(), weight.dtype, weight.device, weight.is_neg(),
                         bias is None or signature(bias), residual is None or signature(residual),
                         out is None or signature(out), activation, gated, scales, out_dtype, fast_accum,
                         perfconfig, "linear")  # fmt: skip
        plan = cache.get(key)
    except (AttributeError, TypeError, RuntimeError):
        key, plan = (), None
    beta = 0.0 if residual is None else 1.0
    if plan is None:
        _, scale_x, scale_weight = _gemm_call.split_scales(scale_x, scale_weight, _NAMES)
        given = Call(x, weight, out, residual, scale_x, scale_weight, out_dtype, fast_accum, perfconfig,
                     bias, activation, gated, residual is not None, names=_NAMES)  # fmt: skip
        call = _as_gemm(given, is_scaled=scales is not None)
        shape = (*x.shape[:-1], call.shape[-1])
        plan = _gemm_call.plan_for(call, shape) if _shares_memory(call, given) else None
        if plan is None:
            result = _gemm_call.rearranged(call._replace(out=None), alpha, beta).view(shape)
            return result if out is None else out.copy_(result)
        remember(key, plan)
    if out is None:
        out = plan.allocate()
    else:
        note_written(out)
    first, second = (0, 0) if scales is None else (address(scale_x), address(scale_weight))
    args = _pack(_ARGS_SIZE, alpha, beta, plan.stream(), x.data_ptr(), weight.data_ptr(),
                 0 if residual is None else residual.data_ptr(), out.data_ptr(), first, second,
                 0 if bias is None else bias.data_ptr(), 0)  # fmt: skip
    if status := plan.launch(plan.handle, args):
        raise _gemm_call.launch_error(status, _NAMES)
    return out


def _as_gemm(given: Call, *, is_scaled: bool) -> Call:
    """Checks linear's arguments, and flattens them, by copies where their strides allow no view."""
    x, weight, scale_x, scale_weight = given.a, given.b, given.scale_a, given.scale_b
    _tensors.check_tensors(
        {"x": x, "weight": weight},
        {"bias": given.bias, "residual": given.c, "scale_x": scale_x, "scale_weight": scale_weight,
         "out": given.out},
    )  # fmt: skip
    if x.dim() < 1 or weight.dim() != 2 or x.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"x must be [..., k] and weight [n, k], not {tuple(x.shape)} and {tuple(weight.shape)}"
        )
    rows, (n, k) = tuple(x.shape[:-1]), weight.shape
    _gemm_call.check_epilogue(given.activation, given.gated, n, "weight")
    m, columns = math.prod(rows), n // 2 if given.gated else n
    check_shape(given.bias, "bias", (n,))
    check_shape(given.c, "residual", (*rows, columns))
    check_shape(given.out, "out", (*rows, columns))
    helps = [
        ScaleHelp(shape_of(scale_x), f"{rows} or {(*rows, 1)}", (*rows, blocks(k))),
        ScaleHelp(shape_of(scale_weight), f"{(n,)} or {(n, 1)}", (blocks(n), blocks(k))),
    ]
    if scale_x is not None and scale_x.shape in (rows, (m,)):
        scale_x = scale_x.reshape(m, 1)
    elif scale_x is not None and scale_x.shape[:-1] in (rows, (m,)):
        scale_x = scale_x.reshape(m, scale_x.shape[-1])
    elif scale_x is not None and scale_x.numel() != 1:
        raise _gemm_call.misshapen_scale("scale_x", helps[0])
    if scale_weight is not None and scale_weight.dim() == 2:
        scale_weight = scale_weight.mT
    call = given._replace(
        a=x.reshape(m, k),
        b=weight.mT,
        c=None if given.c is None else given.c.reshape(m, columns),
        out=None if given.out is None else given.out.reshape(m, columns),
        scale_a=scale_x,
        scale_b=scale_weight,
    )
    return _gemm_call.completed(call, helps, is_scaled=is_scaled)


def _shares_memory(call: Call, given: Call) -> bool:
    pairs = zip(call, given, strict=True)
    return all(flat.data_ptr() == address(own) for flat, own in pairs if isinstance(flat, Tensor))

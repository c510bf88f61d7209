"""gemm, linear and grouped_gemm as operators, and the calls that lead to them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

import tiletune

from .. import _gemm_call, _tensors
from .._gemm_call import Call
from . import _gradients
from ._define import autocast, check, define, delivered

_OPTIONS = "ScalarType out_dtype, bool fast_accum, str? perfconfig"
_EPILOGUE = "Tensor? bias, str? activation, bool gated, Tensor? residual"
_SCALES = "Tensor? scale_a, Tensor? scale_b, float? factor"


def _run_gemm(a: Tensor, b: Tensor, c: Tensor | None, alpha: float, beta: float, *rest: Any) -> Tensor:
    scale_a, scale_b, out_dtype, fast_accum, perfconfig = rest
    return tiletune.gemm(a, b, out_dtype, alpha=alpha, beta=beta, c=c, scale_a=scale_a, scale_b=scale_b,
                         fast_accum=fast_accum, perfconfig=perfconfig)  # fmt: skip


def _allocate_gemm(a: Tensor, b: Tensor, *rest: Any) -> Tensor:
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return a.new_empty((*batch, a.shape[-2], b.shape[-1]), dtype=rest[-3])


def _fused_options(*rest: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """From the epilogue on, the operators' arguments as linear and grouped_gemm take them."""
    *epilogue, first, second, factor, out_dtype, fast_accum, perfconfig = rest
    scales = (factor, second) if first is None else (first, factor if second is None else second)
    return (*epilogue, *scales, out_dtype), {"fast_accum": fast_accum, "perfconfig": perfconfig}


def _run_linear(x: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    positional, named = _fused_options(*rest)
    return tiletune.linear(x, weight, *positional, **named)


def _allocate_linear(x: Tensor, weight: Tensor, _bias: object, _activation: object, *rest: Any) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0] // (2 if rest[0] else 1)), dtype=rest[-3])


def _run_grouped(a: Tensor, b: Tensor, ends: Tensor, initial: Tensor | None, *rest: Any) -> Tensor:
    positional, named = _fused_options(*rest)
    out = None if initial is None else initial.clone(memory_format=torch.contiguous_format)
    return tiletune.grouped_gemm(a, b, ends, *positional, out=out, **named)  # type: ignore[misc]


def _allocate_grouped(a: Tensor, b: Tensor, _ends: Tensor, _initial: object, *rest: Any) -> Tensor:
    return _allocate_linear(a, b.transpose(0, 2), *rest)


_gemm = define(
    "gemm(Tensor a, Tensor b, Tensor? c, float alpha, float beta, Tensor? scale_a, Tensor? scale_b, "
    f"{_OPTIONS}) -> Tensor",
    _run_gemm,
    _allocate_gemm,
    _gradients.of_gemm,
)
_linear = define(
    f"linear(Tensor x, Tensor weight, {_EPILOGUE}, {_SCALES}, {_OPTIONS}) -> Tensor",
    _run_linear,
    _allocate_linear,
    _gradients.of_linear,
)
# Rows past the last end are those of `initial`.
_grouped_gemm = define(
    f"grouped_gemm(Tensor a, Tensor b, Tensor ends, Tensor? initial, {_EPILOGUE}, {_SCALES}, {_OPTIONS})"
    " -> Tensor",
    _run_grouped,
    _allocate_grouped,
)


def _prepared(call: Call, *, is_scaled: bool) -> Call:
    """Makes the checks that the shape functions count on, and settles the types. The kernel does the rest."""
    names = call.names
    check(
        {names.a: call.a, names.b: call.b},
        {names.c: call.c, names.scale_a: call.scale_a, names.scale_b: call.scale_b, "bias": call.bias,
         "ends": call.ends, "out": call.out},
    )  # fmt: skip
    _tensors.check_flags(fast_accum=call.fast_accum)
    _gemm_call.check_epilogue(call.activation, call.gated, 0, names.b)
    if call.perfconfig is not None and not isinstance(call.perfconfig, str):
        raise TypeError(f"perfconfig must be a string, not {type(call.perfconfig).__name__}")
    if call.out is None and call.out_dtype is None:
        a, b, c, bias = autocast(call.a, call.b, call.c, call.bias)
        call = call._replace(a=a, b=b, c=c, bias=bias)
    if call.c is call.out:
        # It is about to change under what autograd has saved.
        call = call._replace(c=None if call.out is None else call.out.clone())
    usual = _gemm_call.usual_output(call, is_scaled)
    shape = () if call.out is None else call.out.shape
    return call._replace(out_dtype=_tensors.output_type(call.out, shape, call.out_dtype, usual))


def _factor(value: object, name: str) -> float:
    is_constant = isinstance(value, Tensor) and value.numel() == 1 and not value.requires_grad
    return float(value) if is_constant else _gemm_call.number(value, name)  # type: ignore[arg-type]


def gemm(call: Call, alpha: float, beta: float) -> Tensor:
    alpha, beta = _factor(alpha, "alpha"), _factor(beta, "beta")
    call = _prepared(call, is_scaled=call.scale_a is not None or call.scale_b is not None)
    _gemm_call.check_matrices(call.a, call.b)
    result = _gemm(call.a, call.b, call.c, alpha, beta, call.scale_a, call.scale_b, call.out_dtype,
                   bool(call.fast_accum), call.perfconfig)  # fmt: skip
    return delivered(result, call.out)


def fused(call: Call, scale_a: object, scale_b: object) -> Tensor:
    """linear, or with `ends` grouped_gemm."""
    factor, first, second = _gemm_call.split_scales(scale_a, scale_b, call.names)
    has_number = (first is None and scale_a is not None) or (second is None and scale_b is not None)
    is_scaled = scale_a is not None or scale_b is not None
    call = _prepared(call._replace(scale_a=first, scale_b=second), is_scaled=is_scaled)
    epilogue = (call.bias, call.activation, bool(call.gated), call.c)
    scales = (first, second, factor if has_number else None)
    rest = (*epilogue, *scales, call.out_dtype, bool(call.fast_accum), call.perfconfig)
    if call.ends is None:
        return delivered(_linear(call.a, call.b, *rest), call.out)
    # A copy, as `out` is about to change under what autograd has saved.
    initial = None if call.out is None else call.out.clone()
    return delivered(_grouped_gemm(call.a, call.b, call.ends, initial, *rest), call.out)

"""What gemm, linear and grouped_gemm share: the checks of a first call, its plan, and the route by copies."""

from __future__ import annotations

import math
import re
import struct
from itertools import zip_longest
from numbers import Real
from typing import NamedTuple

import torch
from torch import Tensor

from . import _scales, _tensors
from ._library import FUSED_GEMM_ARGS, GemmDesc, ScaleStrides, TensorDesc, error_for
from ._plan import Plan, cache, remember
from ._scales import Shape
from ._tensors import address, describable, describe, expanded, signature

# In the order of tiletune_activation.
_ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")


class Names(NamedTuple):
    """What the caller's function calls its arguments."""

    a: str = "a"
    b: str = "b"
    c: str = "c"
    scale_a: str = "scale_a"
    scale_b: str = "scale_b"


class ScaleHelp(NamedTuple):
    """For errors: a scale's shape as the caller gave it, and the shapes that the caller's function takes."""

    given: Shape | None
    rows: str
    blocks: Shape


class Call(NamedTuple):
    """The tensors are oriented as gemm takes them. With `ends`, b's first dimension counts the groups."""

    a: Tensor
    b: Tensor
    out: Tensor | None
    c: Tensor | None
    scale_a: Tensor | None
    scale_b: Tensor | None
    out_dtype: torch.dtype | None
    fast_accum: bool
    perfconfig: str | None
    bias: Tensor | None = None  # [n], or [groups, n]
    activation: str | None = None
    gated: bool = False
    residual: bool = False  # Whether c is one.
    ends: Tensor | None = None
    names: Names = Names()
    scales: _scales.Kind = "tensor"

    @property
    def batch(self) -> Shape:
        a, b = self.a.shape, self.b.shape
        if self.ends is not None:
            return ()
        pairs = list(zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1))
        if any(left != right and 1 not in (left, right) for left, right in pairs):
            raise ValueError(f"the batch dimensions of a {tuple(a)} and b {tuple(b)} do not broadcast")
        return tuple(right if left == 1 else left for left, right in reversed(pairs))

    @property
    def operand_shapes(self) -> tuple[Shape, Shape]:
        """Of a and b, after broadcasting."""
        b_batch = self.batch if self.ends is None else self.b.shape[:1]
        return (*self.batch, *self.a.shape[-2:]), (*b_batch, *self.b.shape[-2:])

    @property
    def shape(self) -> Shape:
        return (*self.batch, self.a.shape[-2], self.b.shape[-1] // (2 if self.gated else 1))

    @property
    def has_epilogue(self) -> bool:
        return self.bias is not None or self.activation is not None or self.gated or self.residual

    def whole_scales(self) -> list[Tensor | None]:
        shapes = _scales.whole_shapes(self.scales, *self.operand_shapes)
        return [
            None if scale is None else (scale.view(()) if scale.numel() == 1 else scale).expand(shape)
            for scale, shape in zip((self.scale_a, self.scale_b), shapes, strict=True)
        ]


def number(value: object, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)


def unfit_factors(alpha: object, beta: object) -> ValueError:
    factors = number(alpha, "alpha"), number(beta, "beta")
    return ValueError(f"alpha and beta must fit float32, and are {factors}")


def split_scales(first: object, second: object, names: Names) -> tuple[float, Tensor | None, Tensor | None]:
    """The product of the scales that are numbers, and the scales that are tensors."""
    factor = 1.0
    if first is not None and not isinstance(first, Tensor):
        factor, first = number(first, names.scale_a), None
    if second is not None and not isinstance(second, Tensor):
        factor, second = factor * number(second, names.scale_b), None
    if math.isfinite(factor) and abs(factor) > 3.4e38:
        raise ValueError(f"{names.scale_a} times {names.scale_b} must fit float32, and is {factor}")
    return factor, first, second


def check_matrices(a: Tensor, b: Tensor) -> None:
    if a.dim() < 2 or b.dim() < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(
            f"a must be [..., m, k] and b [..., k, n], not {tuple(a.shape)} and {tuple(b.shape)}"
        )


def checked(call: Call) -> Call:
    """gemm's call, with its output type and kind of scales filled in."""
    a, b = call.a, call.b
    _tensors.check_tensors(
        {"a": a, "b": b}, {"out": call.out, "c": call.c, "scale_a": call.scale_a, "scale_b": call.scale_b}
    )
    check_matrices(a, b)
    rows = _scales.whole_shapes("row", *call.operand_shapes)
    blocks = _scales.whole_shapes("block", *call.operand_shapes)
    helps = [
        ScaleHelp(shape_of(scale), str(rows[index]), blocks[index])
        for index, scale in enumerate((call.scale_a, call.scale_b))
    ]
    return completed(call, helps, is_scaled=call.scale_a is not None or call.scale_b is not None)


def shape_of(tensor: Tensor | None) -> Shape | None:
    return None if tensor is None else tuple(tensor.shape)


def check_epilogue(activation: object, gated: object, n: int, where: str) -> None:
    if activation not in _ACTIVATIONS:
        raise ValueError(f"activation must be one of {_ACTIVATIONS}, not {activation!r}")
    _tensors.check_flags(gated=gated)
    if gated and n % 2 != 0:
        raise ValueError(f"gated needs an even n, the gates and then the values, and {where} has n = {n}")


def check_shape(tensor: Tensor | None, name: str, *shapes: Shape) -> None:
    if tensor is not None and tuple(tensor.shape) not in shapes:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}, and must be {' or '.join(map(str, shapes))}"
        )


def misshapen_scale(name: str, scale: ScaleHelp) -> ValueError:
    return ValueError(
        f"{name} has shape {scale.given}, and must be one value, {scale.rows}, or {scale.blocks} for blocks"
    )


def completed(call: Call, helps: list[ScaleHelp], *, is_scaled: bool) -> Call:
    """Checks the types and scales, and fills in the output type and the kind of scales."""
    names = call.names
    _tensors.check_flags(fast_accum=call.fast_accum)
    _tensors.type_code(call.a.dtype, names.a)
    _tensors.type_code(call.b.dtype, names.b)
    out_dtype = _tensors.output_type(call.out, call.shape, call.out_dtype, usual_output(call, is_scaled))
    for name, addend in ((names.c, call.c), ("bias", call.bias)):
        if addend is not None and addend.dtype != out_dtype:
            raise TypeError(f"{name} is {addend.dtype}, and the output {out_dtype}")
    if call.has_epilogue and not out_dtype.is_floating_point:
        raise TypeError(f"bias, activation, gated and residual need a floating-point output, not {out_dtype}")
    call = call._replace(out_dtype=out_dtype)
    return call._replace(scales=_kind_of_scales(call, helps))


def usual_output(call: Call, is_scaled: bool) -> torch.dtype:
    if call.a.element_size() > 1:
        return call.a.dtype
    if call.a.dtype == torch.int8 and not is_scaled and not call.has_epilogue:
        return torch.int32
    addend = call.c if call.bias is None and call.residual else call.bias
    return (
        addend.dtype if addend is not None and addend.dtype in (torch.half, torch.bfloat16) else torch.float
    )


def _kind_of_scales(call: Call, helps: list[ScaleHelp]) -> _scales.Kind:
    assert call.out_dtype is not None
    scales, names = (call.scale_a, call.scale_b), (call.names.scale_a, call.names.scale_b)
    given = [(name, scale) for name, scale in zip(names, scales, strict=True) if scale is not None]
    is_int8 = call.a.dtype == torch.int8
    for name, scale in given:
        if scale.dtype != torch.float32:
            raise TypeError(f"{name} is {scale.dtype}, and must be torch.float32")
        if call.a.element_size() > 1:
            raise ValueError(
                f"{name} is only for 8-bit floats and int8, and {call.names.a} is {call.a.dtype}"
            )
        if is_int8 and call.out_dtype == torch.int32:
            raise ValueError(f"{name} cannot go with an int32 output, which is exact")
    try:
        kind = _scales.kind_of(scales, *call.operand_shapes)
    except _scales.Misfit as misfit:
        name, other, scale_help = names[misfit.index], names[1 - misfit.index], helps[misfit.index]
        if not misfit.for_blocks:
            raise misshapen_scale(name, scale_help) from None
        raise ValueError(
            f"{name} must be a tensor of shape {scale_help.blocks}, as {other} has block scales"
            + ("" if scale_help.given is None else f", and has shape {scale_help.given}")
        ) from None
    if is_int8 and kind == "block":
        raise ValueError(f"{names[0]} and {names[1]} are block scales, which are only for 8-bit floats")
    if is_int8:
        return "row" if given or call.out_dtype.is_floating_point else "tensor"
    # One value for each group needs no more of a kernel than one value for all.
    varies = any(math.prod(scale.shape[-2:]) != 1 for _, scale in given)
    return "tensor" if call.ends is not None and kind == "row" and not varies else kind


def _scale_strides(scale: Tensor | None, *, line_first: bool) -> ScaleStrides:
    if scale is None:
        return ScaleStrides()
    batch, rows, columns = [0, *_tensors.library_strides(scale)][-3:]
    return ScaleStrides(batch, rows, columns) if line_first else ScaleStrides(batch, columns, rows)


def plan_for(call: Call, out_shape: Shape) -> Plan | None:
    """None if the library cannot take the tensors as they are. The plan allocates outputs of `out_shape`."""
    assert call.out_dtype is not None
    a_shape, b_shape = call.operand_shapes
    *batch, m, k = a_shape
    n, is_grouped = b_shape[-1], call.ends is not None
    if len(batch) > 1 or 0 in (*a_shape, *b_shape) or _tensors.negated_lazily(call):
        return None
    if call.ends is not None and not call.ends.is_contiguous():
        return None
    c = None if call.c is None else expanded(call.c, call.shape, call.names.c)
    bias = None if call.bias is None else call.bias.unsqueeze(-2).expand(*b_shape[:-2], 1, n)
    new = TensorDesc(_tensors.type_code(call.out_dtype, "the output"))
    operands = (
        describe(call.a.expand(a_shape), "a", transposable=not is_grouped),
        describe(call.b.expand(b_shape), "b"),
        TensorDesc() if c is None else describe(c, "c", transposable=False, shared_rows=True),
        new if call.out is None else describe(call.out, "out", transposable=False),
        TensorDesc() if bias is None else describe(bias, "bias", transposable=False),
    )
    if any(operand is None for operand in operands):
        return None
    scale_a, scale_b = call.whole_scales()
    desc = GemmDesc(
        g=math.prod(batch),
        m=m,
        n=n,
        k=k,
        fast_accum=bool(call.fast_accum),
        row_scales=call.scales == "row",
        block_scales=call.scales == "block",
        activation=_ACTIVATIONS.index(call.activation),
        gated=bool(call.gated),
        residual=call.residual,
        groups=b_shape[0] if is_grouped else 0,
        scale_a=_scale_strides(scale_a, line_first=True),
        scale_b=_scale_strides(scale_b, line_first=False),
    )
    desc.a, desc.b, desc.c, desc.d, desc.bias = operands
    return Plan(desc, call.perfconfig, _tensors.placement(call.a.device, out_shape, call.out_dtype))


def launch_error(status: int, names: Names) -> Exception:
    """The library's error, with the arguments as the caller knows them."""
    words = {"a or b": f"{names.a} or {names.b}", "group_ends": "ends", **names._asdict()}
    error = error_for(status)
    return type(error)(
        re.sub(r"a or b$|^(c|scale_a|scale_b|group_ends)\b", lambda m: words[m[0]], str(error))
    )


def rearranged(call: Call, alpha: float, beta: float) -> Tensor:
    """Views or copies the operands with one batch dimension, and strides that the library takes."""
    call = call._replace(**_tensors.resolved(call._asdict()))
    out, shape = call.out, call.shape
    if 0 in (*shape, *call.operand_shapes[1][:-2]):
        return torch.empty(shape, dtype=call.out_dtype, device=call.a.device) if out is None else out
    if call.a.shape[-1] == 0:
        # One product of zeros leaves the epilogue, rounding and saturation to the kernel.
        a, b = call.a, call.b
        call = call._replace(a=a.new_zeros(*a.shape[:-1], 1), b=b.new_zeros(*b.shape[:-2], 1, b.shape[-1]))
        if call.scales == "block":
            call = call._replace(scale_a=None, scale_b=None, scales="tensor")

    def flat(tensor: Tensor) -> Tensor:
        return tensor.flatten(0, -3) if tensor.dim() > 3 else tensor

    a_shape, b_shape = call.operand_shapes
    scale_a, scale_b = (None if scale is None else flat(scale) for scale in call.whole_scales())
    c = None if call.c is None else expanded(call.c, shape, call.names.c)
    if c is not None:
        c = flat(c[..., :1, :] if c.stride(-2) == 0 else c)  # A row that is repeated stays one row.
    # Rows past the last group keep what `out` holds.
    target = None
    if out is not None and call.ends is not None:
        target = describable(out.resolve_neg(), "out", transposable=False)
    call = call._replace(
        a=describable(flat(call.a.expand(a_shape)), "a", transposable=call.ends is None),
        b=describable(flat(call.b.expand(b_shape)), "b"),
        out=target,
        c=None if c is None else describable(c, "c", transposable=False),
        scale_a=scale_a,
        scale_b=scale_b,
        bias=None if call.bias is None else call.bias.contiguous(),
        ends=None if call.ends is None else call.ends.contiguous(),
    )
    result = _launch(call, alpha, beta)
    if out is None:
        return result.view(shape)
    return out if result is out else out.copy_(result.view(shape))


def _launch(call: Call, alpha: float, beta: float) -> Tensor:
    if call.perfconfig is not None and not isinstance(call.perfconfig, str):
        raise TypeError(f"perfconfig must be a string, not {type(call.perfconfig).__name__}")
    key = tuple(signature(value) if isinstance(value, Tensor) else value for value in call)
    if (plan := cache.get(key)) is None:
        plan = plan_for(call, call.shape)
        assert plan is not None
        remember(key, plan)
    if (out := call.out) is None:
        out = plan.allocate()
    else:
        _tensors.note_written(out)
    pointers = map(address, (call.a, call.b, call.c, out, call.scale_a, call.scale_b, call.bias, call.ends))
    try:
        args = FUSED_GEMM_ARGS.pack(FUSED_GEMM_ARGS.size, alpha, beta, plan.stream(), *pointers)
    except (struct.error, OverflowError):
        raise unfit_factors(alpha, beta) from None
    if status := plan.launch(plan.handle, args):
        raise launch_error(status, call.names)
    return out

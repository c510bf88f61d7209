"""Seeded operands for every form of gemm, and their result in float64 with a bound on its error."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from random_tensors import FP8, ROUNDOFF, Draw, exact
from torch import Tensor
from torch.nn import functional

ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}
FLOATS = [torch.float32, torch.float16, torch.bfloat16]

# Hopper sums products of 8-bit floats in about 14 bits. The ones here are whole numbers up to 4, so that no
# sum reaches 2^13. Every device then sums them exactly, with fast_accum too, and the bound is float32's.
LONGEST_K = 400
_LARGEST_FP8 = 4
assert LONGEST_K * _LARGEST_FP8**2 < 2**13

# One operation in float32. Matrix units may truncate, which doubles the error of rounding.
_STEP = 2.0**-23


class Form(NamedTuple):
    a_type: torch.dtype
    b_type: torch.dtype
    out_type: torch.dtype
    scales: str | None  # "tensor", "row" or "block"


def draw_form(
    draw: Draw, kinds: tuple[str, ...] = ("float", "float", "i8", "tensor", "row", "block", "block")
) -> Form:
    kind, wide = draw.choice(kinds), draw.choice(FLOATS)
    if kind == "float":
        return Form(wide, wide, draw.choice([wide, wide, torch.float32]), None)
    if kind == "i8":
        return Form(torch.int8, torch.int8, wide, draw.choice(["row", "row", "tensor"]))
    a_type, b_type = (draw.choice([FP8[0], draw.choice(FP8)]) for _ in range(2))
    return Form(a_type, b_type, wide, kind)


def blocks(length: int) -> int:
    return math.ceil(length / 128)


def laid_out(draw: Draw, values: Tensor, dtype: torch.dtype) -> Tensor:
    """The values with random strides."""
    if values.dim() < 2:
        room = draw.dense((2 * values.numel() + 1,), dtype)
        place = draw.choice([room[: values.numel()], room[1 : values.numel() + 1], room[1::2]])
        return place.copy_(values.flatten().to(dtype)).view(values.shape)
    return draw.strided(values.shape, dtype).copy_(values.to(dtype))


def draw_input(draw: Draw, shape: tuple[int, ...], dtype: torch.dtype, size: float = 1) -> Tensor:
    """`size` is for the types that have no scales."""
    if dtype in FLOATS:
        return laid_out(draw, size * torch.randn(shape, generator=draw.generator), dtype)
    limits = (-128, 128) if dtype == torch.int8 else (-_LARGEST_FP8, _LARGEST_FP8 + 1)
    return laid_out(draw, torch.randint(*limits, shape, generator=draw.generator), dtype)


def draw_scale(draw: Draw, shape: tuple[int, ...], size: float = 1) -> Tensor:
    return laid_out(draw, size * (0.25 + 1.5 * torch.rand(shape, generator=draw.generator)), torch.float32)


def unit_scale(form: Form, k: int) -> float:
    """Brings a product near 1, where the activations bend."""
    variance = 1 if form.scales is None else 5461 if form.a_type == torch.int8 else 6.7
    return 1 / (variance * math.sqrt(k))


def draw_epilogue(draw: Draw, n: int, form: Form) -> dict[str, Any]:
    return {
        "activation": draw.choice(list(ACTIVATIONS)),
        "gated": n % 2 == 0 and draw.random() < 0.5,
        "fast_accum": form.a_type in FP8 and form.scales != "block" and draw.random() < 0.3,
    }


def spread(scale: Tensor, dimension: int, length: int) -> Tensor:
    """One value for each element, from one for each block of 128."""
    return exact(scale).repeat_interleave(128, dimension).narrow(dimension, 0, length)


class Bounded(NamedTuple):
    """An exact result, and how far from it float32 arithmetic can end, in any order of summation."""

    value: Tensor
    error: Tensor

    @staticmethod
    def product(a: Tensor, b: Tensor, form: Form) -> Bounded:
        """Of float64 operands, with their scales multiplied in."""
        steps = 16 + (a.shape[-1] if form.scales is None else 0)
        return Bounded(a @ b, steps * _STEP * (a.abs() @ b.abs()))

    def plus(self, addend: Tensor | None) -> Bounded:
        if addend is None:
            return self
        terms = exact(addend)
        return Bounded(self.value + terms, self.error + 2 * _STEP * (self.value.abs() + terms.abs()))

    def activated(self, activation: str | None, gated: bool, out_bytes: int) -> Bounded:
        columns = self.value.shape[-1] // (2 if gated else 1)
        gate = self.value[..., :columns]
        # No activation is steeper than 1.13, and the kernels' formulas are good to 3e-7 of 1 or the argument.
        error = 1.13 * self.error[..., :columns] + 1e-6 * gate.abs().clamp(min=1)
        if activation == "gelu_tanh" and out_bytes == 2:  # A GPU's own tanh is off by about 1e-5.
            error = error + 1e-5 * gate.abs()
        result = ACTIVATIONS[activation](gate)
        if not gated:
            return Bounded(result, error)
        value, value_error = self.value[..., columns:], self.error[..., columns:]
        error = (error + _STEP * result.abs()) * (value.abs() + value_error) + result.abs() * value_error
        return Bounded(result * value, error)

    def assert_holds(self, got: Tensor, what: object = "") -> None:
        assert got.shape == self.value.shape, f"{got.shape} is not {self.value.shape}: {what}"
        # The last term is for float16's subnormal numbers.
        bound = self.error + ROUNDOFF[got.dtype] * (self.value.abs() + self.error) + 2.0**-24
        if len(wrong := (~((exact(got) - self.value).abs() <= bound)).nonzero()):
            first, last = tuple(wrong[0].tolist()), tuple(wrong[-1].tolist())
            raise AssertionError(
                f"{len(wrong)} of {tuple(got.shape)} are wrong, from {first} to {last}. The first is "
                f"{got[first]:.6g}, not {self.value[first]:.6g} +- {bound[first]:.2g}: {what}"
            )


def described(form: Form, **arguments: object) -> str:
    """All that a failure on a distant GPU needs to be understood."""

    def text(value: object) -> object:
        if not isinstance(value, Tensor):
            return value
        return f"{tuple(value.shape)} by {value.stride()} at {value.data_ptr() % 16}"

    return f"{form} " + ", ".join(f"{name}={text(value)}" for name, value in arguments.items())

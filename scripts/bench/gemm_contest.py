"""A gemm's inputs and contenders, with its epilogue, scales and groups."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Callable
from typing import Any

import cublaslt
import tiletune
import torch
from contenders import Call, Contest, blas_peers, count_sets, dtype_of, random_sets, require_known_flags
from suite import Problem
from torch import Tensor
from torch.nn import functional

EPILOGUE_FLAGS = ("bias", "activation", "gated", "residual")
FLAGS = {"t", "out_datatype", "transA", "transB", "g", "m", "n", "k", "fast_accum", "scales", "groups"}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda x: x,
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}
SCALE_BLOCK = 128
GROUP_SHARES = (0.3, 1.3)


def deal_rows(rows: int, groups: int) -> list[int]:
    """The groups' running totals."""
    draw = random.Random(0)
    totals = list(itertools.accumulate(draw.uniform(*GROUP_SHARES) for _ in range(groups)))
    return [round(rows * total / totals[-1]) for total in totals]


class Inputs:
    """Each list has an entry for each set."""

    def __init__(self, problem: Problem) -> None:
        self.activation, self.scales = problem.text("activation"), problem.text("scales")
        self.gated, self.fast_accum = problem.is_set("gated"), problem.is_set("fast_accum")
        self.has_epilogue = any(map(problem.text, EPILOGUE_FLAGS))
        self.is_fp8 = problem.text("t") == "fp8"
        dtype, out_dtype = dtype_of(problem.text("t")), dtype_of(problem.text("out_datatype"))
        m, n, k = (problem.size(flag) for flag in "mnk")
        batch = (problem.size("g"),) if problem.size("g") > 1 else ()
        experts = (problem.size("groups"),) if problem.text("groups") else ()
        self.sets = sets = count_sets([(*batch, m, k), (*batch, *experts, k, n)], dtype)
        absent = [None] * sets

        def operand(shape: tuple[int, ...], flag: str, deviation: float) -> list[Tensor]:
            if not problem.is_set(flag):
                return random_sets(sets, shape, dtype, deviation)
            stored = (*shape[:-2], shape[-1], shape[-2])
            return [each.mT for each in random_sets(sets, stored, dtype, deviation)]

        def scales(shape: tuple[int, ...], mean: float) -> list[Tensor]:
            return [each.uniform_(0.5 * mean, 1.5 * mean) for each in random_sets(sets, shape, torch.float32)]

        # As in a model, an epilogue meets products of about 1. Larger ones would hide a missing bias.
        weight = k**-0.5 if self.has_epilogue else 1.0
        self.a = operand((*batch, m, k), "transA", 1.0)
        self.b = operand((*batch, *experts, k, n), "transB", 1.0 if self.is_fp8 else weight)
        self.product = random_sets(sets, (*batch, m, n), out_dtype)
        self.out = random_sets(sets, (*batch, m, n // 2), out_dtype) if self.gated else self.product
        self.bias = random_sets(sets, (n,), out_dtype) if problem.is_set("bias") else absent
        self.residual = (
            random_sets(sets, self.out[0].shape, out_dtype) if problem.is_set("residual") else absent
        )
        self.ends = None
        if experts:
            self.ends = torch.tensor(deal_rows(m, *experts), dtype=torch.int32, device=self.a[0].device)

        self.scale_a: list[Any] = absent
        self.scale_b: list[Any] = absent
        if self.scales == "block":
            k_blocks, n_blocks = -(-k // SCALE_BLOCK), -(-n // SCALE_BLOCK)
            self.scale_a = scales((m, k_blocks), 1.0)
            self.scale_b = [each.mT for each in scales((*experts, n_blocks, k_blocks), weight)]
        elif self.scales == "row":
            self.scale_a, self.scale_b = scales((m, 1), 1.0), scales((1, n), weight)
        elif self.is_fp8:
            self.scale_a, self.scale_b = scales((), 1.0)[:1] * sets, scales((), weight)[:1] * sets

    def vendor_scales(self) -> list[tuple[Any, Any]]:
        pairs = list(zip(self.scale_a, self.scale_b, strict=True))
        return [cublaslt.block_scales(*pair) for pair in pairs] if self.scales == "block" else pairs


def require_peer(problem: Problem) -> None:
    require_known_flags(problem, FLAGS.union(EPILOGUE_FLAGS))
    if problem.text("scales") and problem.text("t") != "fp8":
        raise ValueError("the race has a peer for -scales only in fp8")
    if problem.text("groups") and (problem.is_set("bias") or problem.text("scales") == "row"):
        raise ValueError("the race has no peer for -groups with a bias or row scales")


def our_call(x: Inputs, perfconfig: str | None) -> Call:
    def call(i: int) -> Tensor:
        options: dict[str, Any] = {"out": x.out[i], "perfconfig": perfconfig}
        if x.fast_accum:
            options["fast_accum"] = True
        if x.has_epilogue:
            options.update(
                bias=x.bias[i], activation=x.activation or None, gated=x.gated, residual=x.residual[i]
            )
        if x.has_epilogue and x.ends is None:
            if x.is_fp8:
                options.update(scale_x=x.scale_a[i], scale_weight=x.scale_b[i].t())
            return tiletune.linear(x.a[i], x.b[i].mT, **options)
        if x.is_fp8:
            options.update(scale_a=x.scale_a[i], scale_b=x.scale_b[i])
        if x.ends is None:
            return tiletune.gemm(x.a[i], x.b[i], **options)
        return tiletune.grouped_gemm(x.a[i], x.b[i], x.ends, **options)

    return call


def then_eager(x: Inputs, gemm: Call, activation: str) -> Call:
    """Follows a gemm with the rest of the epilogue, as PyTorch's own operators."""

    def call(i: int) -> Tensor:
        product = gemm(i)
        gate, value = product.chunk(2, dim=-1) if x.gated else (product, None)
        result = ACTIVATIONS[activation](gate)
        if value is not None:
            result = result * value
        return result if x.residual[i] is None else result.add_(x.residual[i])

    return call


def then_compiled(x: Inputs, gemm: Call, activation: str) -> Call:
    """Follows a gemm with the rest of the epilogue, as one kernel."""

    def call(i: int) -> Tensor:
        from elementwise import finish  # A PyTorch without Triton loses only these peers.

        return finish(gemm(i), activation, x.gated, x.residual[i], x.out[i])

    return call


def dequantized(values: Tensor, scales: Tensor, block_rows: int) -> Tensor:
    """In bf16, and with the same strides."""
    scales = scales.bfloat16()
    if scales.dim() > 0:
        rows, columns = values.shape[-2:]
        scales = scales.repeat_interleave(block_rows, dim=-2).repeat_interleave(SCALE_BLOCK, dim=-1)
        scales = scales[..., :rows, :columns]
    return values.bfloat16().mul_(scales)


def grouped_peer(x: Inputs) -> Call:
    """PyTorch has no grouped gemm with block scales, so fp8 races against bf16."""

    @functools.cache
    def operands() -> list[tuple[Tensor, Tensor]]:
        if not x.is_fp8:
            return list(zip(x.a, x.b, strict=True))
        return [
            (dequantized(x.a[i], x.scale_a[i], 1), dequantized(x.b[i], x.scale_b[i], SCALE_BLOCK))
            for i in range(x.sets)
        ]

    return lambda i: torch._grouped_mm(*operands()[i], offs=x.ends)


def pytorch_gemms(x: Inputs) -> tuple[dict[str, Call], str]:
    """PyTorch's gemms with as much of the epilogue as they take, and the activation that is left to do."""
    if x.ends is not None:
        return {"torch._grouped_mm": grouped_peer(x)}, x.activation
    if x.is_fp8:
        scales = x.vendor_scales()

        def scaled(i: int) -> Tensor:
            options = {"out_dtype": x.product[i].dtype, "use_fast_accum": x.fast_accum, "out": x.product[i]}
            return torch._scaled_mm(x.a[i], x.b[i], *scales[i], bias=x.bias[i], **options)

        return {"hipBLASLt" if torch.version.hip else "torch._scaled_mm": scaled}, x.activation
    if x.bias[0] is None:
        multiply = torch._int_mm if x.a[0].dtype == torch.int8 else torch.matmul
        return blas_peers(lambda i: multiply(x.a[i], x.b[i], out=x.product[i])), x.activation
    add_multiply, left = torch.addmm, x.activation
    if x.activation in ("relu", "gelu_tanh") and not x.gated:
        add_multiply = functools.partial(torch._addmm_activation, use_gelu=x.activation != "relu")
        left = ""
    return blas_peers(lambda i: add_multiply(x.bias[i], x.a[i], x.b[i], out=x.product[i])), left


def pytorch_peers(x: Inputs) -> dict[str, Call]:
    gemms, activation = pytorch_gemms(x)
    if not activation and not x.gated and x.residual[0] is None:
        return gemms
    return {
        f"{name} + {suffix}": then(x, gemm, activation)
        for name, gemm in gemms.items()
        for suffix, then in (("eager", then_eager), ("Triton", then_compiled))
    }


def cublaslt_peers(x: Inputs) -> dict[str, Call]:
    if torch.version.hip or x.ends is not None:
        return {}
    fuses_activation = x.activation in cublaslt.EPILOGUE_ACTIVATIONS and not x.gated
    # cuBLASLt adds C before the activation, and a residual comes after it.
    fuses_all = fuses_activation and not (x.activation and x.residual[0] is not None)
    operands = [
        cublaslt.Operands(
            x.a[i], x.b[i], x.product[i], x.residual[i] if fuses_all else None, x.bias[i], *scales
        )
        for i, scales in enumerate(x.vendor_scales())
    ]
    fused, left = (x.activation, "") if fuses_activation else ("", x.activation)

    def peer(launch: Callable[[cublaslt.Operands], Tensor]) -> Call:
        def call(i: int) -> Tensor:
            return launch(operands[i])

        return call if fuses_all else then_compiled(x, call, left)

    launches = cublaslt.Gemm(operands[0], fused, x.scales, x.fast_accum).algorithms()
    suffix = "" if fuses_all else " + Triton"
    return {f"cuBLASLt #{place}{suffix}": peer(launch) for place, launch in enumerate(launches, 1)}


def gemm_contest(problem: Problem) -> Contest:
    require_peer(problem)
    x = Inputs(problem)
    # tf32 is off by about 3e-4, and must not pass for f32.
    tolerance = (
        1e-4 if problem.text("t") == "f32" == problem.text("out_datatype") else 0.06 if x.fast_accum else 0.02
    )
    return Contest(
        x.sets, functools.partial(our_call, x), pytorch_peers(x), tolerance, lambda: cublaslt_peers(x)
    )

"""The problems that calls of PyTorch's own kernels compute, as lines of a list."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ._scales import blocks
from ._tensors import TYPE_WORDS, describe

# Each operator's names for A and B.
_GEMMS = {
    "aten.mm": ("self", "mat2"),
    "aten.bmm": ("self", "mat2"),
    "aten.addmm": ("mat1", "mat2"),
    "aten._addmm_activation": ("mat1", "mat2"),
    "aten.baddbmm": ("batch1", "batch2"),
    "aten._int_mm": ("self", "mat2"),
    "aten._scaled_mm": ("self", "mat2"),
    "aten._grouped_mm": ("self", "mat2"),
    "aten._scaled_grouped_mm": ("self", "mat2"),
}
_ATTENTIONS = {
    f"aten._scaled_dot_product_{kind}"
    for kind in ("flash_attention", "flash_attention_for_cpu", "efficient_attention", "cudnn_attention")
}


class NoProblem(Exception):
    """No line describes the call. The text, which may be empty, goes after the operator's name."""


def _word(tensor: Tensor) -> str:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise NoProblem(" of sparse or nested tensors")
    if tensor.dtype not in TYPE_WORDS:
        raise NoProblem(f" of {tensor.dtype}")
    return TYPE_WORDS[tensor.dtype]


def _is_transposed(tensor: Tensor) -> bool:
    """As our own call would take it."""
    described = describe(tensor, "an operand")
    return described is not None and bool(described.transposed)


def _scales(named: dict[str, Any], m: int, k: int) -> dict[str, object]:
    first, second = named["scale_a"], named["scale_b"]
    fast: dict[str, object] = {"fast_accum": True} if named.get("use_fast_accum") else {}
    if first.dtype == second.dtype == torch.float32:
        if first.numel() == second.numel() == 1:
            return fast
        if first.numel() == m and second.shape[-1] == named["mat2"].shape[-1]:
            return fast | {"scales": "row"}
        if first.shape == (m, blocks(k)) and second.shape[-1] == blocks(named["mat2"].shape[-1]):
            return {"scales": "block"}
    raise NoProblem(" with scales of another kind")


def _gemm(operator: str, named: dict[str, Any], result: Tensor) -> dict[str, object]:
    a, b = (named[name] for name in _GEMMS[operator])
    first, second, output = _word(a), _word(b), _word(result)
    (*batch, m, k), n = a.shape, b.shape[-1]
    if a.dtype == torch.int32:
        raise NoProblem(" of torch.int32")
    flags: dict[str, object] = {
        "t": first if first == second else f"{first}_{second}",
        "out_datatype": output,
        "transA": _is_transposed(a),
        "transB": _is_transposed(b),
        **{"g": math.prod(batch), "m": m, "n": n, "k": k},
    }
    if b.dim() < a.dim() or (b.dim() == 2 and "grouped" in operator):
        raise NoProblem(" with groups along N or K")
    if b.dim() > a.dim():
        flags |= {"groups": b.shape[0], "transA": False}
    if "scale_a" in named:
        flags |= _scales(named, m, k)
    addend = named["self"] if "add" in operator and named.get("beta", 1) != 0 else named.get("bias")
    if addend is not None and result.is_floating_point():
        flags["bias" if addend.dim() < 2 or addend.shape[-2] == 1 else "residual"] = True
    if operator == "aten._addmm_activation":
        flags["activation"] = ("gelu_tanh" if a.is_cuda else "gelu") if named.get("use_gelu") else "relu"
    return flags


def _attention(named: dict[str, Any]) -> dict[str, object]:
    q, k, v = named["query"], named["key"], named["value"]
    flags: dict[str, object] = {
        "t": _word(q),
        **{"transQ": _is_transposed(q), "transK": not _is_transposed(k), "transV": _is_transposed(v)},
        **{"transO": False, "g": q.shape[0], "seq_len_q": q.shape[2], "seq_len_k": k.shape[2]},
        **{"num_heads_q": q.shape[1], "num_heads_kv": k.shape[1]},
        **{"head_dim_qk": q.shape[3], "head_dim_v": v.shape[3], "causal": bool(named.get("is_causal"))},
    }
    # PyTorch has turned a boolean mask into numbers by now.
    if any(named.get(name) is not None for name in ("attn_mask", "attn_bias")):
        flags["with-attn-bias"] = True
    return flags


def line_of(operator: str, named: dict[str, Any], result: Any) -> str | None:
    """None if the call computed nothing. `named` has the call's arguments, under the names of its schema."""
    if any(isinstance(value, Tensor) and value.is_meta for value in named.values()):
        return None
    if operator not in _GEMMS and operator not in _ATTENTIONS:
        raise NoProblem
    flags = _gemm(operator, named, result) if operator in _GEMMS else _attention(named)
    if any(type(value) is int and value == 0 for value in flags.values()):
        return None
    words = {name: str(value).lower() if isinstance(value, bool) else value for name, value in flags.items()}
    return " ".join(f"-{name} {word}" for name, word in words.items())

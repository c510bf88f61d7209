"""An attention's inputs and contenders."""

from __future__ import annotations

from collections.abc import Callable

import tiletune
import torch
from contenders import Call, Contest, count_sets, dtype_of, random_sets, require_known_flags, with_library
from suite import Problem
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

SHAPES = [
    ("g", f"num_heads_{heads}", f"seq_len_{length}", f"head_dim_{dim}")
    for heads, length, dim in (("q", "q", "qk"), ("kv", "k", "qk"), ("kv", "k", "v"))
]
# Scores with a deviation of 1 would hardly ever make a softmax rescale its sums, and a model's do.
SCORE_DEVIATION = 3.0
TOLERANCE = 0.06


def attention_peers(call_of: Callable[[SDPBackend], Call]) -> dict[str, Call]:
    flash = call_of(SDPBackend.FLASH_ATTENTION)
    if not torch.version.hip:
        return {"cuDNN": call_of(SDPBackend.CUDNN_ATTENTION), "FlashAttention-2": flash}
    prefer = getattr(torch.backends.cuda, "preferred_rocm_fa_library", None)
    if prefer is None:  # An older PyTorch has only the one.
        return {"AOTriton": flash}
    return {"AOTriton": with_library(prefer, "aotriton", flash), "CK": with_library(prefer, "ck", flash)}


def attention_contest(problem: Problem) -> Contest:
    """PyTorch has no fp8 attention, so there the peers compute in bf16. The heads share a bias."""
    require_known_flags(problem, {"t", "transK", "causal", "with-attn-bias"}.union(*SHAPES))
    dtype = dtype_of(problem.text("t"))
    shapes = [tuple(map(problem.size, flags)) for flags in SHAPES]
    sets = count_sets(shapes, dtype)
    q = random_sets(sets, shapes[0], dtype, SCORE_DEVIATION)
    k, v = (random_sets(sets, shape, dtype) for shape in shapes[1:])
    wide = [
        [each.bfloat16() if dtype.itemsize == 1 else each for each in qkv]
        for qkv in zip(q, k, v, strict=True)
    ]
    bias: list[torch.Tensor] | list[None] = [None] * sets
    if problem.is_set("with-attn-bias"):
        bias = random_sets(sets, (problem.size("g"), 1, q[0].shape[2], k[0].shape[2]), wide[0][0].dtype)
    causal = problem.is_set("causal")
    shares_heads = problem.size("num_heads_q") != problem.size("num_heads_kv")

    def ours(perfconfig: str | None) -> Call:
        return lambda i: tiletune.attention(q[i], k[i], v[i], causal, bias=bias[i], perfconfig=perfconfig)

    def peer(backend: SDPBackend) -> Call:
        def call(i: int) -> torch.Tensor:
            with sdpa_kernel(backend):
                return scaled_dot_product_attention(
                    *wide[i], bias[i], is_causal=causal, enable_gqa=shares_heads
                )

        return call

    peers = attention_peers(peer)
    if problem.is_set("with-attn-bias"):
        peers.pop("FlashAttention-2", None)  # It takes no bias.
        peers["memory-efficient"] = peer(SDPBackend.EFFICIENT_ATTENTION)
    return Contest(sets, ours, peers, TOLERANCE)

"""Attention in float64, and random options that every form of it takes."""

from __future__ import annotations

import math
from typing import Any

import torch
from random_tensors import FP8, ROUNDOFF, Draw, exact
from torch import Tensor


def in_float64(q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """Of [batch, heads, sequence, dimension]. The result is (output, log-sum-exp)."""

    def given(name: str, otherwise: float) -> Tensor | float:
        return exact(options[name]) if name in options else otherwise

    k, v = (exact(each).repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
    scale = options.get("scale", q.shape[3] ** -0.5) * given("q_scale", 1) * given("k_scale", 1)
    scores = scale * exact(q) @ k.mT * given("score_scale", 1)
    if cap := options.get("softcap"):
        scores = cap * (scores / cap).tanh()
    scores = scores + given("bias", 0)
    lengths = options.get("key_lengths", torch.tensor([k.shape[2]])).cpu().view(-1, 1, 1, 1)
    keys, positions = torch.arange(k.shape[2]), torch.arange(q.shape[2])[:, None]
    if options.get("causal_align") == "bottom":
        positions = positions + lengths - q.shape[2]
    seen = (keys < lengths) & (keys > positions - options.get("sliding_window", 2**30))
    if options.get("causal"):
        seen = seen & (keys <= positions)
    if "mask" in options:
        seen = seen & options["mask"].cpu()
    scores = scores.masked_fill(~seen, -math.inf)
    lse = scores.logsumexp(-1)
    if "sinks" in options:
        lse = lse.logaddexp(exact(options["sinks"])[:, None])
    return (scores - lse[..., None]).exp().nan_to_num() @ v * given("v_scale", 1), lse


def draw_shared_options(draw: Draw, q_type: torch.dtype, k_type: torch.dtype, heads: int) -> dict[str, Any]:
    optional = {
        "scale": 0.1,
        "sliding_window": draw.randint(1, 100),
        "softcap": draw.choice([0.5, 2.0, 30]),
        "sinks": 2 + draw.dense((heads,), draw.choice([torch.float32, torch.bfloat16])),
    }
    options: dict[str, Any] = {name: value for name, value in optional.items() if draw.random() < 0.25}
    size = 1 / 64 if q_type == torch.int8 else 1
    scales = (("q_scale", q_type, 0.5 * size), ("k_scale", k_type, 1.5 * size), ("v_scale", k_type, 0.75))
    for name, dtype, value in scales:
        if dtype in (torch.int8, *FP8):
            options[name] = torch.tensor(value, device=draw.device)
    return options | {"causal": draw.random() < 0.5}


def noise_for(q_type: torch.dtype) -> float:
    """GPU kernels round the softmax to the type in which they multiply it by V."""
    return 2e-5 + 3 * ROUNDOFF.get(torch.float16 if q_type == torch.int8 else q_type, 2.0**-4)

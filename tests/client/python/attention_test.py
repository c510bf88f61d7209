from __future__ import annotations

import math
import unittest
from typing import Any

import tiletune
import torch
from random_tensors import FP8, ROUNDOFF, Draw, assert_close, exact, for_each_seed
from torch import Tensor


def in_float64(q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
    def given(name: str, otherwise: float) -> Tensor | float:
        return exact(options[name]) if name in options else otherwise

    k, v = (exact(each).repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
    scale = options.get("scale", q.shape[3] ** -0.5) * given("q_scale", 1) * given("k_scale", 1)
    scores = scale * exact(q) @ k.mT * given("score_scale", 1) + given("bias", 0)
    lengths = options.get("key_lengths", torch.tensor([k.shape[2]])).cpu().view(-1, 1, 1, 1)
    keys, positions = torch.arange(k.shape[2]), torch.arange(q.shape[2])[:, None]
    if options["causal_align"] == "bottom":
        positions = positions + lengths - q.shape[2]
    seen = (keys < lengths) & (keys > positions - options.get("sliding_window", 2**30))
    if options["causal"]:
        seen = seen & (keys <= positions)
    scores = scores.masked_fill(~seen, -math.inf)
    return scores.softmax(-1).nan_to_num() @ v * given("v_scale", 1), scores.logsumexp(-1)


def draw_options(
    draw: Draw, dtype: torch.dtype, out_type: torch.dtype, scores: tuple[int, ...]
) -> dict[str, Any]:
    g, _, seq_q, seq_k = scores
    optional = {
        "scale": 0.1,
        "sliding_window": draw.randint(1, 100),
        "bias": draw.strided(draw.choice([scores, (seq_q, seq_k), (g, 1, 1, seq_k)]), out_type),
        "score_scale": draw.strided((seq_q, seq_k), out_type),
        "key_lengths": torch.tensor(
            [draw.randint(0, seq_k) for _ in range(g)], dtype=torch.int32, device=draw.device
        ),
    }
    options: dict[str, Any] = {name: value for name, value in optional.items() if draw.random() < 0.25}
    if dtype in (torch.int8, *FP8):
        size = 1 / 64 if dtype == torch.int8 else 1
        for name, value in (("q_scale", 0.5 * size), ("k_scale", 1.5 * size), ("v_scale", 0.75)):
            options[name] = torch.tensor(value, device=draw.device)
    return options | {"causal": draw.random() < 0.5, "causal_align": draw.choice(["top", "bottom"])}


def check_random_attention(draw: Draw) -> None:
    dtype = draw.choice([torch.float16, torch.bfloat16, torch.float32, torch.int8, *FP8[:1]])
    v_type = torch.float16 if dtype == torch.int8 else dtype
    out_type = torch.bfloat16 if dtype in FP8 else v_type
    g, heads_kv, seq_q, seq_k = draw.randint(1, 2), draw.randint(1, 2), draw.length(150), draw.length(150)
    heads_q, dim_qk = heads_kv * draw.choice([1, 3]), draw.choice([7, 40, 64, 128])
    dim_v = draw.choice([dim_qk, 32])
    shapes = (
        (heads_q, seq_q, dim_qk, dtype),
        (heads_kv, seq_k, dim_qk, dtype),
        (heads_kv, seq_k, dim_v, v_type),
    )
    if draw.random() < 0.5:
        q, k, v = (
            draw.dense((g, rows, heads, dim), kind).transpose(1, 2) for heads, rows, dim, kind in shapes
        )
    else:
        q, k, v = (draw.strided((g, heads, rows, dim), kind) for heads, rows, dim, kind in shapes)
    options = draw_options(draw, dtype, out_type, (g, heads_q, seq_q, seq_k))
    expected, expected_lse = in_float64(q, k, v, options)
    if draw.random() < 0.3:
        options["out"] = draw.strided(expected.shape, out_type)

    got, lse = tiletune.attention(q, k, v, return_lse=True, **options)

    assert got is options.get("out", got) and got.dtype == out_type
    # GPU kernels round the softmax to V's type.
    noise = 2e-5 + 3 * ROUNDOFF.get(v_type, 2.0**-4)
    assert_close(got, expected, noise)
    assert_close(lse, expected_lse, noise)


class AttentionTest(unittest.TestCase):
    def setUp(self) -> None:
        self.q, self.k, self.v = Draw(1).dense((3, 2, 4, 20, 16), torch.float32)

    def test_random_features_agree_with_float64(self) -> None:
        for_each_seed(self, 40, check_random_attention)

    @unittest.skipUnless(hasattr(torch.nn.functional, "scaled_dot_product_attention"), "this takes PyTorch 2")
    def test_defaults_are_pytorchs(self) -> None:
        q, k, v = self.q[:, :, :7], self.k, self.v
        expected = torch.nn.functional.scaled_dot_product_attention(
            exact(q), exact(k), exact(v), is_causal=True
        )
        assert_close(tiletune.attention(q, k, v, True), expected, 1e-5)

    def test_extras_of_one_shape_are_told_apart(self) -> None:
        extra = Draw(2).dense((20, 20), torch.float32)
        for name in ("bias", "score_scale"):
            options: dict[str, Any] = {name: extra, "causal": False, "causal_align": "top"}
            expected, _ = in_float64(self.q, self.k, self.v, options)
            assert_close(tiletune.attention(self.q, self.k, self.v, **options), expected, 1e-5)

    def test_no_keys_give_zeros(self) -> None:
        out, lse = tiletune.attention(self.q, self.k[:, :, :0], self.v[:, :, :0], return_lse=True)
        self.assertTrue(torch.equal(out, torch.zeros_like(self.q)) and lse.isneginf().all())

    def test_bad_arguments_are_named(self) -> None:
        cases: list[tuple[type[Exception], str, dict[str, Any]]] = [
            (ValueError, "fit each other", {"q": self.q[0]}),
            (ValueError, "fit each other", {"v": self.v[:, :, 1:]}),
            (ValueError, "multiple of the key heads", {"q": self.q[:, :3]}),
            (ValueError, "k must have q's type", {"k": self.k.half()}),
            (ValueError, "scale must be positive", {"scale": 0}),
            (ValueError, "causal_align", {"causal_align": "left"}),
            (TypeError, "causal must be True or False", {"causal": "bottom"}),
            (ValueError, "q must not overlap", {"out": self.q}),
            (ValueError, "sliding_window", {"sliding_window": 0}),
            (ValueError, "bias has shape", {"bias": torch.zeros(3, 3)}),
            (ValueError, "only for 8-bit", {"q_scale": torch.ones(())}),
            (TypeError, "bias is torch.float16", {"bias": torch.zeros(20, 20).half()}),
            (TypeError, "key_lengths", {"key_lengths": torch.tensor([1, 2])}),
            (TypeError, "v must be a tensor", {"v": None}),
        ]
        for kind, cause, changed in cases:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                tiletune.attention(**{"q": self.q, "k": self.k, "v": self.v} | changed)

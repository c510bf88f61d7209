from __future__ import annotations

import unittest
from typing import Any

import tiletune
import torch
from attention_reference import draw_shared_options, in_float64, noise_for
from random_tensors import FP8, Draw, assert_close, exact, for_each_seed
from tiletune._padding import padder_for


def draw_dense_options(draw: Draw, out_type: torch.dtype, scores: tuple[int, ...]) -> dict[str, Any]:
    g, _, seq_q, seq_k = scores
    shapes = [scores, (seq_q, seq_k), (g, 1, 1, seq_k), (g, 1, seq_q, 1)]
    optional = {
        "bias": draw.strided(draw.choice(shapes), out_type),
        "mask": draw.strided(draw.choice(shapes), torch.float32) > -0.5,
        "score_scale": draw.strided((seq_q, seq_k), out_type),
        "key_lengths": torch.tensor(
            [draw.randint(0, seq_k) for _ in range(g)], dtype=torch.int32, device=draw.device
        ),
    }
    options: dict[str, Any] = {name: value for name, value in optional.items() if draw.random() < 0.25}
    return options | {"causal_align": draw.choice(["top", "bottom"])}


def check_random_attention(draw: Draw) -> None:
    dtype = draw.choice([torch.float16, torch.bfloat16, torch.float32, torch.int8, *FP8[:1]])
    out_type = torch.bfloat16 if dtype in FP8 else torch.float16 if dtype == torch.int8 else dtype
    k_type = draw.choice([dtype, dtype, *FP8[:1]]) if dtype in (torch.float16, torch.bfloat16) else dtype
    v_type = torch.float16 if dtype == torch.int8 else k_type
    g, heads_kv, seq_q, seq_k = draw.randint(1, 2), draw.randint(1, 2), draw.length(150), draw.length(150)
    heads_q, dim_qk = heads_kv * draw.choice([1, 3]), draw.choice([7, 40, 64, 128])
    dim_v = draw.choice([dim_qk, 32])
    shapes = (
        (heads_q, seq_q, dim_qk, dtype),
        (heads_kv, seq_k, dim_qk, k_type),
        (heads_kv, seq_k, dim_v, v_type),
    )
    if draw.random() < 0.5:
        q, k, v = (
            draw.dense((g, rows, heads, dim), kind).transpose(1, 2) for heads, rows, dim, kind in shapes
        )
    else:
        q, k, v = (draw.strided((g, heads, rows, dim), kind) for heads, rows, dim, kind in shapes)
    if dim_v < dim_qk and v_type == k_type and draw.random() < 0.5:
        v = k[..., :dim_v]
    options = draw_shared_options(draw, dtype, k_type, heads_q)
    options |= draw_dense_options(draw, out_type, (g, heads_q, seq_q, seq_k))
    expected, expected_lse = in_float64(q, k, v, options)
    if draw.random() < 0.3:
        options["out"] = draw.strided(expected.shape, out_type)

    got, lse = tiletune.attention(q, k, v, return_lse=True, **options)

    assert got is options.get("out", got) and got.dtype == out_type
    assert_close(got, expected, noise_for(dtype))
    assert_close(lse, expected_lse, noise_for(dtype))


class AttentionTest(unittest.TestCase):
    def setUp(self) -> None:
        self.q, self.k, self.v = Draw(1).dense((3, 2, 4, 20, 16), torch.float32)

    def test_random_features_agree_with_float64(self) -> None:
        for_each_seed(self, 60, check_random_attention)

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

    def test_no_keys_leave_the_sinks_as_the_lse(self) -> None:
        sinks, none = torch.arange(4.0), self.k[:, :, :0]
        _, lse = tiletune.attention(self.q, none, none, sinks=sinks, return_lse=True)
        self.assertTrue(torch.equal(lse, sinks[:, None].expand(2, 4, 20)))

    def test_a_boolean_bias_is_a_mask(self) -> None:
        first, second = Draw(3).dense((2, 20, 20), torch.float32) > -1
        for given, mask in (({"bias": first}, first), ({"bias": first, "mask": second}, first & second)):
            expected, _ = in_float64(self.q, self.k, self.v, {"mask": mask})
            assert_close(tiletune.attention(self.q, self.k, self.v, **given), expected, 1e-5)

    def test_values_inside_the_keys_are_told_from_others_with_their_strides(self) -> None:
        for v, shared in ((self.k[..., :8], True), (self.v[..., :8], False), (self.k[..., 8:], False)):
            tiletune.clear_plans()
            tiletune.attention(self.q, self.k, self.k[..., :8])
            expected, _ = in_float64(self.q, self.k, v, {})
            assert_close(tiletune.attention(self.q, self.k, v), expected, 1e-5)
            self.assertEqual("-shared_kv true" in tiletune.plans()[-1].problem, shared)

    def test_the_greatest_soft_cap_changes_nothing(self) -> None:
        for device in ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]:
            q, k, v = (torch.randn(2, 2, 200, 64, device=device).half() for _ in range(3))
            capped = tiletune.attention(q, k, v, softcap=torch.finfo(torch.float32).max)
            torch.testing.assert_close(capped, tiletune.attention(q, k, v), atol=2e-3, rtol=2e-3)

    def test_only_a_misaligned_mask_that_is_small_is_padded(self) -> None:
        scores, key_elements = (2, 4, 100, 37), 2 * 4 * 37 * 16
        keys = torch.rand(2, 1, 1, 37) < 0.5
        padder = padder_for(keys, scores, key_elements)
        assert padder is not None
        self.assertEqual((padder(keys).stride(0), padder.like.stride()), (48, (48, 0, 0, 1)))
        self.assertTrue(torch.equal(padder(keys), keys))
        self.assertIsNone(padder_for(padder(keys), scores, key_elements))
        self.assertIsNone(padder_for(torch.zeros(scores), scores, key_elements))
        self.assertIsNotNone(padder_for(torch.zeros(48)[1:38], scores, key_elements))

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
            (TypeError, "mask is torch.float32", {"mask": torch.zeros(20, 20)}),
            (ValueError, "mask has shape", {"mask": torch.zeros(3, 3) == 0}),
            (ValueError, "softcap must be positive", {"softcap": -1}),
            (TypeError, "softcap must be numbers", {"softcap": "30"}),
            (TypeError, "sinks must be floats of shape .4,.", {"sinks": torch.zeros(3)}),
            (TypeError, "key_lengths", {"key_lengths": torch.tensor([1, 2])}),
            (TypeError, "v must be a tensor", {"v": None}),
        ]
        for kind, cause, changed in cases:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                tiletune.attention(**{"q": self.q, "k": self.k, "v": self.v} | changed)

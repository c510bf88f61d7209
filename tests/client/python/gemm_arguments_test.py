"""How linear, grouped_gemm and gemm read their arguments, and what they refuse."""

from __future__ import annotations

import os
import tempfile
import unittest
from collections.abc import Callable
from typing import Any
from unittest import mock

import tiletune
import torch
from random_tensors import FP8, Draw
from torch import Tensor, ones

Refusal = tuple[type[Exception], str, dict[str, Any]]


def fp8(*shape: int) -> Tensor:
    return ones(shape).to(FP8[0])


def int32(*values: int) -> Tensor:
    return torch.tensor(values, dtype=torch.int32)


def last_problem() -> str:
    return tiletune.plans()[-1].problem


class GemmArgumentsTest(unittest.TestCase):
    def setUp(self) -> None:
        tiletune.clear_plans()

    def assert_refuses(
        self, function: Callable[..., Tensor], good: dict[str, Any], cases: list[Refusal]
    ) -> None:
        function(**good)  # A cached plan must not let a bad call through.
        for kind, cause, changes in cases:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                function(**good | changes)

    def test_linear_is_one_problem_with_one_plan(self) -> None:
        x, weight = ones(2, 3, 8), ones(4, 8)
        for _ in range(2):
            got = tiletune.linear(x, weight, ones(4), "relu", True, ones(2, 3, 2))
            self.assertTrue(torch.equal(got, torch.full((2, 3, 2), 82.0)))
        (plan,) = tiletune.plans()
        self.assertEqual(
            plan.problem,
            "-t f32 -out_datatype f32 -transA false -transB true -g 1 -m 6 -n 4 -k 8"
            " -bias true -activation relu -gated true -residual true",
        )

    def test_a_perfconfig_is_taken_as_given(self) -> None:
        config = "v2:0,5,7,3,4,2"
        tiletune.linear(ones(2, 8), ones(4, 8), perfconfig=config)
        tiletune.grouped_gemm(ones(2, 8), ones(1, 8, 4), int32(2), perfconfig=config)
        self.assertEqual([plan.match for plan in tiletune.plans()], ["given", "given"])
        self.assertTrue(all(",5,7,3," in plan.perfconfig for plan in tiletune.plans()))

    def test_a_cached_plan_takes_each_calls_own_tensors_and_numbers(self) -> None:
        for value in (1, 2, 3):
            scale, bias = torch.full((1,), float(value)), torch.full((4,), float(value))
            got = tiletune.linear(fp8(2, 8), fp8(4, 8), bias, scale_x=value, scale_weight=scale)
            self.assertEqual(got.unique().tolist(), [8 * value * value + value])
            out = torch.zeros(3, 4)
            tiletune.grouped_gemm(
                fp8(3, 8), fp8(1, 8, 4), int32(value), bias, scale_a=scale, scale_b=value, out=out
            )
            self.assertEqual(out.sum(), value * 4 * (8 * value * value + value))
        self.assertEqual(len(tiletune.plans()), 2)

    def test_strided_scales_and_a_row_of_c_are_read_in_place(self) -> None:
        a, b, weight = fp8(5, 200), fp8(200, 130), fp8(130, 200)
        columns, sparse = ones(2, 5).mT, ones(4, 6)[::2, ::3]
        with mock.patch("tiletune._gemm_call._launch", side_effect=AssertionError("rearranged")):
            tiletune.gemm(a, b, scale_a=columns, scale_b=sparse, c=ones(130))
            self.assertTrue(last_problem().endswith("-k 200 -scales block"))
            tiletune.gemm(a, b, scale_a=ones(()), scale_b=ones(1, 130))
            tiletune.linear(a[None], weight, scale_x=columns[None], scale_weight=sparse)
            tiletune.grouped_gemm(a, b[None], int32(5), ones(130), scale_a=columns, scale_b=sparse[None])

    def test_a_row_of_c_stays_one_row_when_it_is_copied(self) -> None:
        with mock.patch("tiletune._gemm_call.Plan", wraps=tiletune._plan.Plan) as plan:
            got = tiletune.gemm(ones(2, 2, 3, 8), ones(8, 4), c=torch.arange(8.0)[::2])
        self.assertEqual(plan.call_args.args[0].c.ld, tiletune._library.BROADCAST)
        self.assertTrue(torch.equal(got, torch.tensor([8.0, 10, 12, 14]).expand(2, 2, 3, 4)))

    def test_scales_that_fit_rows_and_blocks_are_the_problem_that_they_always_were(self) -> None:
        tiletune.gemm(fp8(5, 100), fp8(100, 7), scale_a=ones(5, 1), scale_b=ones(1, 1), fast_accum=True)
        self.assertTrue(last_problem().endswith("-fast_accum true -scales row"))
        tiletune.gemm(fp8(1, 100), fp8(100, 7), scale_a=ones(1, 1), scale_b=ones(1, 1))
        self.assertTrue(last_problem().endswith("-k 100"))
        whole = ones(2, 2, dtype=torch.int8)
        self.assertTrue(torch.equal(tiletune.gemm(whole, whole, scale_a=3), int32(6).expand(2, 2)))

    def test_a_vector_of_scales_counts_groups_even_if_n_equals_them(self) -> None:
        got = tiletune.grouped_gemm(fp8(2, 1), fp8(2, 1, 2), int32(1, 2), scale_b=torch.tensor([3.0, 5]))
        self.assertEqual(got.tolist(), [[3, 3], [5, 5]])
        self.assertTrue(last_problem().endswith("-k 1 -groups 2"))

    def test_the_usual_output_of_8_bit_inputs(self) -> None:
        whole, half = ones(2, 2, dtype=torch.int8), ones(2, 2, dtype=torch.half)
        cases: list[tuple[Tensor, dict[str, Any], torch.dtype]] = [
            (whole, {}, torch.int32),
            (whole, {"scale_x": 0.5}, torch.float32),
            (whole, {"scale_x": ones(2)}, torch.float32),
            (whole, {"activation": "relu"}, torch.float32),
            (whole, {"residual": half}, torch.half),
            (fp8(2, 2), {}, torch.float32),
            (fp8(2, 2), {"bias": half[0].bfloat16()}, torch.bfloat16),
        ]
        for x, options, expected in cases:
            self.assertEqual(tiletune.linear(x, x, **options).dtype, expected, options)

    def test_empty_tensors(self) -> None:
        self.assertEqual(tiletune.linear(ones(3, 0, 8), ones(4, 8), gated=True).shape, (3, 0, 2))
        scales: dict[str, Any] = {"scale_x": ones(2, 0), "scale_weight": ones(1, 0)}
        got = tiletune.linear(fp8(2, 0), fp8(2, 0), torch.tensor([-1.0, 2]), "relu", **scales)
        self.assertEqual(got.tolist(), [[0, 2], [0, 2]])
        self.assertEqual(tiletune.grouped_gemm(ones(0, 8), ones(2, 8, 4), int32(0, 0)).shape, (0, 4))
        out = ones(2, 4)
        self.assertIs(tiletune.grouped_gemm(ones(2, 8), ones(0, 8, 4), int32(), out=out), out)
        tiletune.grouped_gemm(ones(2, 0), ones(1, 0, 4), int32(1), out=out)
        self.assertEqual(out.tolist(), [[0] * 4, [1] * 4])

    def test_a_modules_parameters_are_taken_as_they_are(self) -> None:
        layer, x = torch.nn.Linear(8, 4), Draw(1).dense((2, 8, 3), torch.float32).mT
        for each in (x, x.contiguous()):
            got = tiletune.linear(each, layer.weight, layer.bias)
            self.assertTrue(got.requires_grad)
            torch.testing.assert_close(got, layer(each).detach())

    def test_a_warning_points_at_the_caller(self) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, TILETUNE_DB=f"{folder}/no.db"),
        ):
            with self.assertWarns(tiletune.TiletuneWarning) as linear:
                tiletune.linear(ones(2, 8), ones(4, 8))
            with self.assertWarns(tiletune.TiletuneWarning) as grouped:
                tiletune.grouped_gemm(ones(2, 8), ones(1, 8, 4), int32(2))
        self.assertEqual((linear.filename, grouped.filename), (__file__, __file__))

    def test_linear_names_a_bad_argument(self) -> None:
        x, weight, room = ones(2, 3, 6), ones(6, 6), ones(7, 6)
        out = room[:6].view(2, 3, 6)
        self.assert_refuses(
            tiletune.linear,
            {"x": x, "weight": weight},
            [
                (TypeError, "^x must be a tensor", {"x": [1.0]}),
                (TypeError, "^weight is torch.float64", {"weight": weight.double()}),
                (ValueError, r"weight \[n, k\], not \(2, 3, 6\) and \(6, 5\)", {"weight": weight[:, 1:]}),
                (
                    ValueError,
                    "^gated needs an even n.*weight has n = 5",
                    {"weight": weight[1:], "gated": True},
                ),
                (TypeError, "^gated must be True or False", {"gated": "yes"}),
                (ValueError, "^activation must be one of", {"activation": "tanh"}),
                (ValueError, "^activation must be one of", {"activation": ["relu"]}),
                (TypeError, "^bias must be a tensor", {"bias": True}),
                (ValueError, r"^bias has shape \(3,\), and must be \(6,\)", {"bias": ones(3), "gated": True}),
                (TypeError, "^bias is torch.float16", {"bias": ones(6).half()}),
                (ValueError, "^bias is on meta", {"bias": ones(6, device="meta")}),
                (ValueError, r"^residual has shape.*must be \(2, 3, 3\)", {"residual": x, "gated": True}),
                (TypeError, "^residual is torch.float16", {"residual": x.half()}),
                (ValueError, "^residual is on meta", {"residual": x.to("meta")}),
                (ValueError, "^out has shape", {"out": ones(6, 6)}),
                (ValueError, "output must not overlap x or weight", {"out": x}),
                (ValueError, "^bias overlaps the output", {"out": out, "bias": room[5]}),
                (
                    ValueError,
                    "^residual overlaps the output",
                    {"out": out, "residual": room[1:].view(2, 3, 6)},
                ),
                (ValueError, "^scale_x is only for 8-bit", {"scale_x": ones(())}),
                (TypeError, "^scale_weight must be a number", {"scale_weight": "1"}),
                (ValueError, "must fit float32", {"scale_x": 1e20, "scale_weight": 1e20}),
            ],
        )

    def test_linear_names_a_bad_scale(self) -> None:
        whole = {"x": ones(5, 300, dtype=torch.int8), "weight": ones(130, 300, dtype=torch.int8)}
        out = ones(5, 130)
        self.assert_refuses(
            tiletune.linear,
            {"x": fp8(5, 300), "weight": fp8(130, 300), "scale_x": ones(5, 3), "scale_weight": ones(2, 3)},
            [
                (ValueError, r"^scale_weight has shape \(3, 2\).*\(2, 3\) for", {"scale_weight": ones(3, 2)}),
                (ValueError, r"^scale_weight has shape \(1, 130\)", {"scale_weight": ones(1, 130)}),
                (
                    ValueError,
                    r"^scale_weight must be a tensor of shape \(2, 3\)",
                    {"scale_weight": ones(130)},
                ),
                (ValueError, r"^scale_x has shape \(5, 2\).*\(5, 3\) for blocks", {"scale_x": ones(5, 2)}),
                (ValueError, r"^scale_x has shape \(3,\)", {"scale_x": ones(3)}),
                (ValueError, r"^scale_x must be a tensor of shape \(5, 3\)", {"scale_x": None}),
                (TypeError, "^scale_x is torch.float16", {"scale_x": ones(5, 3).half()}),
                (ValueError, "^scale_x overlaps the output", {"out": out, "scale_x": out[:, :3]}),
                (ValueError, "^fast_accum cannot go with block scales", {"fast_accum": True}),
                (ValueError, "block scales, which are only for 8-bit floats", whole),
                (ValueError, "^scale_x cannot go with an int32 output", whole | {"out_dtype": torch.int32}),
                (TypeError, "floating-point output", whole | {"out_dtype": torch.int8, "activation": "relu"}),
            ],
        )

    def test_gemm_names_a_bad_scale(self) -> None:
        self.assert_refuses(
            tiletune.gemm,
            {"a": fp8(3, 300), "b": fp8(300, 130), "scale_a": ones(3, 3), "scale_b": ones(3, 2)},
            [
                (ValueError, r"^scale_a has shape \(3,\)", {"scale_a": ones(3)}),
                (ValueError, r"^scale_a has shape \(2, 3, 3\)", {"scale_a": ones(2, 3, 3)}),
                (ValueError, r"^scale_a must be a tensor of shape \(3, 3\)", {"scale_a": ones(3, 1)}),
                (ValueError, r"^scale_b has shape \(2, 3\).*\(3, 2\) for blocks", {"scale_b": ones(2, 3)}),
                (ValueError, r"^scale_b must be a tensor of shape \(3, 2\)", {"scale_b": 2.0}),
            ],
        )

    def test_grouped_gemm_names_a_bad_argument(self) -> None:
        out = ones(5, 6)
        self.assert_refuses(
            tiletune.grouped_gemm,
            {"a": fp8(5, 300), "b": fp8(2, 300, 6), "ends": int32(1, 5)},
            [
                (ValueError, r"b \[groups, k, n\], not", {"b": fp8(300, 6)}),
                (TypeError, "^ends must be a tensor", {"ends": [1, 5]}),
                (TypeError, "^ends must be a tensor", {"ends": None}),
                (TypeError, "^ends is torch.int64", {"ends": torch.tensor([1, 5])}),
                (ValueError, r"^ends has shape \(3,\), and must be \(2,\)", {"ends": int32(0, 1, 5)}),
                (ValueError, "^ends is on meta", {"ends": int32(1, 5).to("meta")}),
                (ValueError, "^ends overlaps the output", {"out": out, "ends": out.view(torch.int32)[4, 4:]}),
                (ValueError, "^gated needs an even n", {"b": fp8(2, 300, 5), "gated": True}),
                (ValueError, r"^bias has shape \(5, 6\), and must be \(2, 6\) or \(6,\)", {"bias": out}),
                (ValueError, "^residual has shape", {"residual": ones(6)}),
                (ValueError, "^out has shape", {"out": out, "gated": True}),
                (ValueError, r"^scale_a has shape \(2,\)", {"scale_a": ones(2)}),
                (ValueError, r"^scale_b has shape \(6,\)", {"scale_b": ones(6)}),
                (ValueError, r"^scale_b has shape \(3, 1\)", {"scale_a": ones(5, 3), "scale_b": ones(3, 1)}),
                (
                    ValueError,
                    "at most 4096 groups",
                    {"b": fp8(1, 300, 6).expand(4097, 300, 6), "ends": int32(*[0] * 4097)},
                ),
            ],
        )

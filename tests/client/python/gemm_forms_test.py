"""linear, grouped_gemm and gemm's scales against float64."""

from __future__ import annotations

import math
import unittest
from typing import Any

import tiletune
import torch
from gemm_forms import (
    LONGEST_K,
    Bounded,
    Form,
    blocks,
    described,
    draw_epilogue,
    draw_form,
    draw_input,
    draw_scale,
    laid_out,
    spread,
    unit_scale,
)
from random_tensors import FP8, Draw, exact, for_each_seed
from torch import Tensor


def draw_sizes(draw: Draw) -> tuple[int, int, int]:
    return draw.length(300), draw.choice([1, 2]) * draw.length(280), draw.length(LONGEST_K)


def draw_row_scale(
    draw: Draw, form: Form, rows: tuple[int, ...], k: int, size: float = 1
) -> tuple[Any, Tensor]:
    """The scale of an operand [*rows, k] in one of the shapes that linear takes, and its factors."""
    if form.scales == "block":
        scale = draw_scale(draw, (*rows, blocks(k)), size)
        return scale, spread(scale, -1, k)
    if form.scales == "row" and draw.random() < 0.8:
        scale = draw_scale(draw, draw.choice([rows, (*rows, 1)]), size)
        return scale, exact(scale).reshape(*rows, 1)
    scale = draw_scale(draw, draw.choice([(), (1,), (1, 1)]), size)
    return draw.choice([scale, scale, scale.item()]), exact(scale).reshape(())


def check_random_linear(draw: Draw) -> None:
    form, (m, n, k) = draw_form(draw), draw_sizes(draw)
    rows = draw.choice([(m,), (m,), (m,), (3, math.ceil(m / 3)), (1, m, 1), ()])
    x = draw_input(draw, (*rows, k), form.a_type)
    weight = draw_input(draw, (n, k), form.b_type, unit_scale(form, k))
    options = draw_epilogue(draw, n, form)
    left, right = exact(x), exact(weight)
    if form.scales is not None:
        options["scale_x"], factors = draw_row_scale(draw, form, rows, k)
        left = left * factors
        if form.scales == "block":
            scale = draw_scale(draw, (blocks(n), blocks(k)), unit_scale(form, k))
            factors = spread(spread(scale, 0, n), 1, k)
        else:
            scale, factors = draw_row_scale(draw, form, (n,), k, unit_scale(form, k))
        options["scale_weight"], right = scale, right * factors
    shape = (*rows, n // 2 if options["gated"] else n)
    for name, its_shape in (("bias", (n,)), ("residual", shape), ("out", shape)):
        if draw.random() < 0.5:
            options[name] = draw_input(draw, its_shape, form.out_type)
    if "residual" in options and draw.random() < 0.3:
        options["out"] = options["residual"]
    expected = Bounded.product(left, right.mT, form).plus(options.get("bias"))
    expected = expected.activated(options["activation"], options["gated"], form.out_type.itemsize).plus(
        options.get("residual")
    )

    got = tiletune.linear(x, weight, out_dtype=form.out_type, **options)

    assert got is options.get("out", got) and got.dtype == form.out_type
    expected.assert_holds(got, described(form, x=x, weight=weight, **options))


def check_random_scaled_gemm(draw: Draw) -> None:
    form, (m, n, k) = draw_form(draw, ("block", "block", "i8", "row")), draw_sizes(draw)
    a_batch, b_batch = draw.choice([((), ()), ((), ()), ((3,), (3,)), ((2,), ()), ((2, 1), (1, 2))])
    a, b = draw_input(draw, (*a_batch, m, k), form.a_type), draw_input(draw, (*b_batch, k, n), form.b_type)
    if form.scales == "block":
        scale_a = draw_scale(draw, (*a_batch, m, blocks(k)))
        scale_b = draw_scale(draw, (*draw.choice([b_batch, ()]), blocks(k), blocks(n)), unit_scale(form, k))
        factors = spread(scale_a, -1, k), spread(spread(scale_b, -1, n), -2, k)
    else:
        scale_a = draw_scale(draw, draw.choice([(*a_batch, m, 1), (m, 1), (*a_batch, 1, 1)]))
        scale_b = draw_scale(draw, draw.choice([(*b_batch, 1, n), (n,), ()]), unit_scale(form, k))
        factors = exact(scale_a), exact(scale_b)
    options: dict[str, Any] = {"scale_a": scale_a, "scale_b": scale_b, "alpha": draw.choice([1, -2])}
    expected = Bounded.product(options["alpha"] * exact(a) * factors[0], exact(b) * factors[1], form)
    shape = tuple(expected.value.shape)
    if draw.random() < 0.6:
        c = draw_input(draw, draw.choice([shape, (n,), (*shape[:-2], 1, n)]), form.out_type)
        options |= {"c": c, "beta": 0.5}
        expected = expected.plus(0.5 * exact(c))
    if draw.random() < 0.4:
        options["out"] = draw_input(draw, shape, form.out_type)

    got = tiletune.gemm(a, b, form.out_type, **options)

    expected.assert_holds(got, described(form, a=a, b=b, **options))


def draw_ends(draw: Draw, groups: int, m: int) -> list[int]:
    kind = draw.choice(["all", "all", "some", "one", "bad"])
    if kind == "bad":
        return [draw.choice([draw.randint(-5, m + 5)] * 6 + [-(2**31), 2**31 - 1]) for _ in range(groups)]
    if kind == "one":
        empty = draw.randrange(groups)
        return [0] * empty + [m] * (groups - empty)
    ends = sorted(draw.randint(0, m) for _ in range(groups))
    return ends if kind == "some" else [*ends[:-1], m]


class GroupedCase:
    def __init__(self, draw: Draw, form: Form, groups: int, m: int, n: int, k: int) -> None:
        self.form, self.options = form, draw_epilogue(draw, n, form)
        self.a = draw_input(draw, (m, k), form.a_type)
        self.b = draw_input(draw, (groups, k, n), form.b_type, unit_scale(form, k))
        self.ends = laid_out(draw, torch.tensor(draw_ends(draw, groups, m)), torch.int32)
        self.left, self.right = exact(self.a), exact(self.b)
        if form.scales is not None:
            self.options["scale_a"], factors = draw_row_scale(draw, form, (m,), k)
            self.left = self.left * factors
            self.right = self.right * self._draw_scale_b(draw)
        shape = (m, n // 2 if self.options["gated"] else n)
        if draw.random() < 0.6:
            self.options["bias"] = draw_input(draw, draw.choice([(groups, n), (n,)]), form.out_type)
        if draw.random() < 0.4:
            self.options["residual"] = draw_input(draw, shape, form.out_type)
        if draw.random() < 0.7:
            self.options["out"] = draw_input(draw, shape, form.out_type)

    def _draw_scale_b(self, draw: Draw) -> Tensor:
        groups, k, n = self.b.shape
        shapes: dict[str | None, list[tuple[int, ...]]] = {
            "tensor": [(), (groups,), (groups,), (groups, 1, 1)],
            "row": [(groups,), (groups, n), (groups, 1, n)],
            "block": [(groups, blocks(k), blocks(n))],
        }
        scale = draw_scale(draw, draw.choice(shapes[self.form.scales]), unit_scale(self.form, k))
        self.options["scale_b"] = scale
        if self.form.scales == "block":
            return spread(spread(scale, 1, k), 2, n)
        return exact(scale).reshape(groups, 1, -1) if scale.dim() > 0 else exact(scale)

    def run(self) -> Tensor:
        return tiletune.grouped_gemm(self.a, self.b, self.ends, out_dtype=self.form.out_type, **self.options)

    def check(self, got: Tensor, before: Tensor | None) -> None:
        options, first = self.options, 0
        what = described(self.form, a=self.a, b=self.b, ends=self.ends.tolist(), **options)
        for group, stored in enumerate(self.ends.tolist()):
            rows = slice(first, first := max(first, min(stored, len(got))))
            bias, residual = options.get("bias"), options.get("residual")
            expected = Bounded.product(self.left[rows], self.right[group], self.form)
            expected = expected.plus(bias[group] if bias is not None and bias.dim() == 2 else bias)
            expected = expected.activated(options["activation"], options["gated"], got.element_size())
            expected = expected.plus(None if residual is None else residual[rows])
            expected.assert_holds(got[rows], f"group {group} of {what}")
        assert before is None or torch.equal(got[first:], before[first:]), f"unused rows changed: {what}"


def check_random_grouped_gemm(draw: Draw) -> None:
    groups, (m, n, k) = draw.choice([1, 2, 3, 5, 8, 37, 70]), draw_sizes(draw)
    case = GroupedCase(draw, draw_form(draw), groups, 2 * m, min(n, 1600 // groups), k)
    out = case.options.get("out")
    before = None if out is None else out.clone()
    got = case.run()
    assert out is None or got is out
    case.check(got, before)


class GemmFormsTest(unittest.TestCase):
    def test_linear(self) -> None:
        for_each_seed(self, 80, check_random_linear)

    def test_scaled_gemm(self) -> None:
        for_each_seed(self, 40, check_random_scaled_gemm)

    def test_grouped_gemm(self) -> None:
        for_each_seed(self, 80, check_random_grouped_gemm)

    @unittest.skipUnless(torch.cuda.is_available(), "this takes a GPU")
    def test_a_graph_follows_the_ends_at_its_replay(self) -> None:
        plain = Form(torch.bfloat16, torch.bfloat16, torch.bfloat16, None)
        for seed, form in enumerate([plain, Form(FP8[0], FP8[0], torch.bfloat16, "block")] * 2):
            with self.subTest(seed=seed):
                draw = Draw(seed, "cuda")
                case = GroupedCase(draw, form, 6, 700, 512, 384)
                case.a, case.b = case.a.contiguous(), case.b.mT.contiguous().mT
                out = case.options["out"] = torch.empty_like(case.run()).contiguous()
                case.run()
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    case.run()
                for _ in range(6):
                    case.ends.copy_(torch.tensor(draw_ends(draw, 6, 700)))
                    before = out.fill_(7).clone()
                    graph.replay()
                    case.check(out, before)

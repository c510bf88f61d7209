"""tiletune.triton.autotune takes what triton.autotune takes, and gives the same results."""

import collections
import gc
import importlib.util
import unittest
import weakref
from pathlib import Path

import numpy
import tiletune
import torch
from triton_kernels import (
    DEVICE,
    TritonCase,
    blocks,
    descriptor_of,
    double,
    grid,
    tl,
    total,
    triton,
    tuned,
    values,
)

Pair = collections.namedtuple("Pair", ["source", "scale"])


@triton.jit
def negated(x):
    return -x


@triton.jit
def kept(x):
    return x


@triton.jit
def mapped(
    x, bias, out, n, function: tl.constexpr, block: tl.constexpr, even: tl.constexpr, wide: tl.constexpr
):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.static_assert(block < 256)
    mask = None if even else at < n
    result = function(tl.load(x + at, mask).to(wide))
    if bias is not None:
        result += tl.load(bias + at, mask)
    tl.store(out + at, result, mask)


@triton.jit
def scaled(pair, out, n, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.load(pair.source + at, at < n) * pair.scale, at < n)


@triton.jit
def shifted(x, n, shift, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(x + at, tl.load(x + at, at < n) + shift, at < n)


@triton.jit
def copied(source, out, n, block: tl.constexpr):
    out.store([tl.program_id(0) * block, 0], source.load([tl.program_id(0) * block, 0]))


class TritonsArguments(TritonCase):
    def test_reset_to_zero(self):
        out = torch.full((1,), 5.0, device=DEVICE)
        for how in ("searched", "known"):
            kernel = tuned(total, blocks(32, 64), reset_to_zero=["out"])
            kernel[grid](values(), out, 100)
            self.assertEqual((out.item(), *kernel.chosen.values()), (values().sum().item(), how))

    def test_a_configs_hook_runs_before_each_of_its_launches(self):
        whole = triton.Config({"block": 128, "atomic": False})
        split = blocks(32, 64, pre_hook=lambda args: args["out"].zero_())
        for candidates in ([whole, *split], [*split, whole]):
            kernel = tuned(total, candidates)
            out = torch.zeros(1, device=DEVICE)
            for _ in range(2):
                kernel[grid](values(), out, 100)
                self.assertEqual(out.item(), values().sum().item())
            self.assertEqual(len(kernel.configs_timings), 3)

    def test_what_a_hook_writes_reaches_the_kernel(self):
        def from_one(args):
            args["out"].fill_(1)

        candidates = blocks(32, 64, pre_hook=from_one) + blocks(
            128, pre_hook=lambda args: args["out"].fill_(2)
        )
        kernel = tuned(total, candidates, reference=lambda args: {"out": 1 + args["x"].sum(0, keepdim=True)})
        out = torch.zeros(1, device=DEVICE)
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "1 of its configs .*block=128"):
            kernel[grid](values(), out, 100)
        self.assertEqual(out.item(), 1 + values().sum().item())

    def test_the_tuners_hooks_come_in_pairs(self):
        calls = []

        def before(args, reset_only=False):
            calls.append("reset" if reset_only else "before")
            args["out"].zero_()

        kernel = tuned(
            total, blocks(32, 64), pre_hook=before, post_hook=lambda _, exception: calls.append(exception)
        )
        out = torch.ones(1, device=DEVICE)
        kernel[grid](values(), out, 100)
        self.assertEqual(out.item(), values().sum().item())
        self.assertGreater(len(calls), 4)
        self.assertEqual(calls, ["before", None] * (len(calls) // 2) + ["reset"])

    def test_a_hook_may_call_another_tuned_kernel(self):
        inner = tuned(double, blocks(32, 64))
        kernel = tuned(double, blocks(64, 128, pre_hook=lambda _: self.assert_doubles(inner)), name="outer")
        self.assertEqual(self.assert_doubles(kernel), "searched")

    def test_configs_that_differ_only_in_their_hooks_are_all_tried(self):
        kernel = tuned(double, blocks(64, 64) + blocks(64, pre_hook=lambda _: None))
        self.assert_doubles(kernel)
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_no_tensor_is_kept(self):
        seen = []

        def watch(args):
            seen.append(weakref.ref(args["x"]))

        candidates = [
            triton.Config({"block": 64, "flaw": flaw}, pre_hook=watch) for flaw in ("none", "wrong")
        ]
        kernel = tuned(double, candidates)
        gc.disable()
        self.addCleanup(gc.enable)
        with self.assertWarns(tiletune.TiletuneWarning):
            kernel[grid](values(), values(), 100)
        *copies, own = seen
        self.assertEqual([copy() for copy in copies], [None] * len(copies))
        if DEVICE == "cpu":
            gc.collect()  # The interpreter itself leaves cycles.
        self.assertIsNone(own())

    @unittest.skipUnless(DEVICE == "cuda", "this takes a GPU")
    def test_a_graph_is_captured_without_a_search(self):
        kernel, x, out = tuned(double, blocks(32, 64)), values(), values()
        double[grid](x, out, 100, block=32)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            kernel[grid](x, out, 100)
        x += 1
        graph.replay()
        self.assertTrue(torch.equal(out, 2 * x))
        self.assertEqual([*kernel.chosen.values(), self.assert_doubles(kernel)], ["first", "searched"])

    def test_pruning(self):
        pruning = {
            "early_config_prune": lambda candidates, args, **_: [
                config for config in candidates if config.kwargs["block"] <= args["n"]
            ],
            "perf_model": lambda block, **_: -block,
            "top_k": 2,
        }
        kernel = tuned(double, blocks(16, 32, 64, 128), prune_configs_by=pruning)
        self.assert_doubles(kernel)
        self.assertEqual({config.kwargs["block"] for config in kernel.configs_timings}, {32, 64})

    def test_heuristics_functions_types_and_absent_tensors(self):
        guided = triton.heuristics({"even": lambda args: args["n"] % args["block"] == 0})(mapped)
        candidates = [triton.Config({"block": block, "wide": tl.float32}) for block in (32, 64)]
        kernel = tiletune.triton.autotune(candidates, ["n", "function"])(guided)
        x, out = values(96, torch.float16), values(96)
        kernel[grid](x, None, out, 96, function=negated)
        self.assertTrue(torch.equal(out, -values(96)))
        kernel[grid](x, x, out=out, function=kept, n=96)
        self.assertTrue(torch.equal(out, 2 * values(96)))
        self.assertEqual(len(kernel.configs_timings), 2)
        self.assertEqual(
            list(kernel.chosen),
            [
                "-op mapped -absent bias -function negated -n 96 -t f16 -types f16/f32",
                "-op mapped -function kept -n 96 -t f16 -types f16/f16/f32",
            ],
        )

    def test_a_numpy_number(self):
        kernel = tuned(shifted, blocks(64, 128))
        kernel[grid](values(), 100, numpy.float64(0.5))
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_a_named_tuple(self):
        kernel, out = tuned(scaled, blocks(64, 128)), values()
        kernel[grid](Pair(values(), 3.0), out, 100)
        self.assertTrue(torch.equal(out, 3 * values()))
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_descriptors_whose_block_a_hook_sets(self):
        def set_blocks(args):
            args["source"].block_shape = args["out"].block_shape = [args["block"], 16]

        x, out = values(40 * 16).view(40, 16), torch.zeros(40, 16, device=DEVICE)
        kernel = tuned(copied, blocks(16, 32, pre_hook=set_blocks))
        kernel[grid](*(descriptor_of(one) for one in (x, out)), 40)
        self.assertTrue(torch.equal(out, x))
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_a_process_that_is_no_fork_can_read_the_arguments(self):
        from tiletune.triton._arguments import Arguments, loads

        x, stand_in = values(32).view(2, 16), values(32).view(2, 16)
        call = descriptor_of(x), Pair(x, 3.0), triton.reinterpret(x, tl.int32), negated
        arguments = Arguments(call)
        descriptor, pair, wrapper, function = loads(arguments.dumps(call), [stand_in], None)
        self.assertEqual((descriptor.shape, pair[1], wrapper.dtype, function), ((2, 16), 3.0, tl.int32, None))
        for tensor in (descriptor.base, pair[0], wrapper.base):
            self.assertIs(tensor, stand_in)

    def test_mistakes_are_named(self):
        for options, message in (
            ({"workspaces": ["scratch"]}, "'scratch', which is no parameter of double"),
            ({"on_miss": "guess"}, "on_miss must be search or predict"),
            ({"evals": 0}, "evals must"),
            ({"tolerance": -1}, "tolerance must"),
            ({"timeout": 0}, "timeout must"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                tuned(double, blocks(32, 64), **options)
        with self.assertRaisesRegex(ValueError, "block is given both"):
            tuned(double, blocks(32, 64))[grid](values(), values(), 100, block=32)

    def test_the_example(self):
        path = Path(__file__).resolve().parents[3] / "examples/triton/rms_norm.py"
        specification = importlib.util.spec_from_file_location("rms_norm", path)
        example = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(example)
        example.rms_norm_kernel.evals = 3
        x, weight = values(3 * 200).view(3, 200), values(200)
        expected = torch.nn.functional.rms_norm(x, [200], weight, 1e-6)
        torch.testing.assert_close(example.rms_norm(x, weight), expected)
        self.assertEqual(len(example.rms_norm_kernel.configs_timings), 3)

"""tiletune.triton.autotune: a faulty config costs that config, and nothing of the program's."""

import time

import tiletune
import torch
from triton_kernels import (
    DEVICE,
    TritonCase,
    blocks,
    configs,
    double,
    grid,
    increment,
    tl,
    triton,
    tuned,
    values,
)


def twice(args):
    return {"out": 2 * args["x"]}


@triton.jit
def double_by_way_of(x, partial, out, n, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(partial + tl.program_id(0), block)
    tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)


if DEVICE == "cuda":
    clock = tl.extra.hip.memrealtime if torch.version.hip else tl.extra.cuda.globaltimer

    @triton.jit
    def stamped(out, n, block: tl.constexpr):
        tl.store(out, clock())

else:

    @triton.jit
    def stamped(out, n, block: tl.constexpr):
        tl.store(out, time.perf_counter_ns())


class FaultyConfigs(TritonCase):
    def assert_loses(self, flaw, reason, out=None, **options):
        kernel = tuned(double, configs("none", flaw) + configs("none", block=128), **options)
        with self.assertWarnsRegex(
            tiletune.TiletuneWarning, f"1 of its configs .*flaw={flaw},.* is {reason}"
        ):
            self.assertEqual(self.assert_doubles(kernel, out=out), "searched")
        self.assertEqual([config.kwargs["flaw"] for config in kernel.configs_timings], ["none", "none"])

    def test_a_fast_wrong_config_loses(self):
        self.assert_loses("wrong", r"wrong: out\[0\] is 2.125, and should be 2")

    def test_an_output_that_is_right_already_hides_nothing(self):
        self.assert_loses("skips_last", r"wrong: out\[99\] is nan", out=2 * values())

    def test_a_write_past_the_end_is_caught(self):
        self.assert_loses("overruns", "wrong: it writes past the end of out")

    def test_a_write_before_the_start_is_caught(self):
        self.assert_loses("underruns", "wrong: it writes before out")

    def test_a_write_beside_a_slice_is_caught_and_does_not_reach_it(self):
        whole = torch.full((200,), 7.0, device=DEVICE)
        self.assert_loses("overruns", "wrong: it changes out where", out=whole[4:104])
        self.assertEqual(whole[:4].tolist() + whole[104:].tolist(), [7] * 100)

    def test_a_write_to_an_input_is_caught(self):
        self.assert_loses("writes_input", "wrong: it changes x")

    def test_a_fault_costs_that_config(self):
        self.assert_loses("faults", "failed: .*(crashed|illegal)")

    def test_a_hang_costs_that_config(self):
        self.assert_loses("hangs", "failed: it was still running after [0-9.]+ s", timeout=4)

    def test_a_first_config_that_faults_or_overruns_is_not_the_baseline(self):
        kernel = tuned(double, configs("faults", "overruns", "none"))
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "2 of its configs"):
            self.assert_doubles(kernel)
        self.assertEqual(kernel.best_config.kwargs["flaw"], "none")

    def test_the_reference_overrules_the_first_configs(self):
        kernel = tuned(double, configs("wrong", "skips_last", "none"), reference=twice)
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "2 of its configs"):
            self.assert_doubles(kernel, out=2 * values())
        self.assertEqual(kernel.best_config.kwargs["flaw"], "none")

    def test_nothing_is_launched_if_no_config_works(self):
        out = torch.zeros(100, device=DEVICE)
        with self.assertRaisesRegex(tiletune.TiletuneError, r"no config works.*out\[0\] is 2.125"):
            tuned(double, configs("wrong", "overruns"), reference=twice)[grid](values(), out, 100)
        self.assertFalse(out.any())

    def test_a_tolerance_admits_what_is_within_it(self):
        kernel = tuned(double, configs("none", "wrong"), tolerance=0.1)
        kernel[grid](values(), values(), 100)
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_integers_take_a_tolerance_only_by_name(self):
        candidates = [triton.Config({"block": 64, "step": step}) for step in (1, 2)]
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "step=2.* is wrong"):
            tuned(increment, candidates, tolerance=1)[grid](values(dtype=torch.int8), 100)
        kernel = tuned(increment, candidates, tolerance={"x": 1})
        kernel[grid](values(dtype=torch.int8), 100)
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_a_single_config_is_checked_against_the_reference(self):
        with self.assertRaisesRegex(tiletune.TiletuneError, "no config works"):
            self.assert_doubles(tuned(double, configs("wrong"), reference=twice))

    def test_a_warm_up_with_zeros_or_nothing_chooses_no_winner(self):
        for name, n in (("zeros", 100), ("empty", 0)):
            kernel = tiletune.triton.autotune(configs("none", "wrong"), [], name=name)(double)
            with self.assertWarnsRegex(tiletune.TiletuneWarning, "not tuned yet"):
                kernel[2,](0 * values(n), values(n), n)
            with self.assertWarnsRegex(tiletune.TiletuneWarning, "flaw=wrong.* is wrong"):
                self.assertEqual(self.assert_doubles(kernel), "searched")

    def test_results_that_vary_between_launches_are_not_judged(self):
        kernel = tuned(stamped, blocks(64, 128))
        with self.assertWarnsRegex(
            tiletune.TiletuneWarning, "first config.*vary between launches.*workspaces"
        ):
            kernel[grid](values(dtype=torch.int64), 100)

    def test_a_bad_reference_is_named(self):
        for result, message in (
            (None, "must return a dict"),
            ({"y": values()}, "'y', which is not one of the kernel's tensors"),
            ({"out": values(5)}, r"gave out as \[5\], and its shape is \[100\]"),
        ):
            kernel = tuned(double, blocks(64, 128), reference=lambda _, result=result: result)
            with self.subTest(message), self.assertRaisesRegex((TypeError, ValueError), message):
                self.assert_doubles(kernel)


class ChangedTensors(TritonCase):
    def test_an_update_in_place_happens_once(self):
        wrong = triton.Config({"block": 128, "step": 2})
        for dtype, options in (
            (torch.float32, {}),
            (torch.float16, {"restore_value": ["x"]}),
            (torch.int32, {}),
            (torch.float64, {"reference": lambda args: {"x": args["x"].add_(1)}}),
        ):
            x = values(dtype=dtype)
            kernel = tuned(increment, [*blocks(64, 32), wrong], **options)
            with (
                self.subTest(dtype),
                self.assertWarnsRegex(tiletune.TiletuneWarning, "1 of .*step=2.* is wrong"),
            ):
                kernel[grid](x, 100)
                self.assertTrue(torch.equal(x, values(dtype=dtype) + 1))

    def test_two_arguments_may_be_one_tensor(self):
        x = values()
        kernel = tuned(double_by_way_of, blocks(64, 128), workspaces=["partial"])
        kernel[grid](x, values(2), x[:], 100)
        self.assertTrue(torch.equal(x, 2 * values()))
        self.assertEqual(len(kernel.configs_timings), 2)

    def test_a_workspace_must_be_named(self):
        with self.assertWarnsRegex(tiletune.TiletuneWarning, r"partial\[0\] is 128, and should be 64"):
            tuned(double_by_way_of, blocks(64, 128))[grid](values(), values(2), values(), 100)

"""examples/runners/vllm_moe.py, around a stand-in for vLLM on a pretended GPU. Its times are made up."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import pretend_gpu
import triton
import vllm_moe
from tiletune.runner import config_of, perfconfig_of

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/examples/fixtures"
RUNNERS = ROOT / "examples/runners"
SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {
    "TRITON_CACHE_DIR": SCRATCH.name,
    "TILETUNE_LOCK_DIR": SCRATCH.name,
    "TILETUNE_COMPILE_JOBS": "1",
}
pretend_gpu.install()
stand_in = vllm_moe.fused_moe
TYPES = ("f16", "bf16", "fp8_w8a8", "fp8_w8a8 -block_shape 128x128")


def tearDownModule() -> None:
    SCRATCH.cleanup()


def problem(tokens: int = 32, kind: str = "bf16") -> str:
    return f"-op fused_moe -E 4 -M {tokens} -N 128 -hidden 256 -topk 2 -t {kind}"


def perfconfig(**changes: int) -> str:
    return perfconfig_of(vllm_moe.present_config(*vllm_moe.read_problem(problem())) | changes)


def measure(kind: str = "bf16", **changes: int) -> dict[str, Any]:
    ask = {"problem": problem(kind=kind), "perfconfig": perfconfig(**changes), "samples": 3}
    return vllm_moe.unless_out_of_memory(vllm_moe.Runner().measure)(ask)


def space(text: str) -> list[dict[str, Any]]:
    return [config_of(each) for each in vllm_moe.Runner().space({"problem": text})["perfconfigs"]]


class Measuring(unittest.TestCase):
    def test_a_right_config_is_timed_by_its_graph(self) -> None:
        for kind in TYPES:
            with self.subTest(kind):
                reply = measure(kind)
                self.assertEqual(reply["status"], "ok", reply)
                self.assertEqual([round(each) for each in reply["nanoseconds"]], [200_000] * 3)
                self.assertGreater(reply["error"], 0)

    def test_four_wrong_elements_are_found(self) -> None:
        for kind in TYPES:
            with self.subTest(kind):
                self.assertEqual(measure(kind, GROUP_SIZE_M=stand_in.WRONG_TOKEN)["status"], "wrong")

    def test_scales_in_the_wrong_order_are_found(self) -> None:
        for kind in TYPES[2:]:
            with self.subTest(kind):
                self.assertEqual(measure(kind, GROUP_SIZE_M=stand_in.SWAPPED_SCALES)["status"], "wrong")

    def test_the_result_of_the_config_before_does_not_count(self) -> None:
        self.assertEqual(measure(GROUP_SIZE_M=2)["status"], "ok")
        self.assertEqual(measure(GROUP_SIZE_M=stand_in.UNWRITTEN)["status"], "wrong")

    def test_a_failure_costs_only_its_config(self) -> None:
        default = perfconfig()
        self.assertEqual(measure(GROUP_SIZE_M=stand_in.TOO_LARGE)["status"], "inapplicable")
        self.assertEqual(measure(GROUP_SIZE_M=stand_in.NO_MEMORY)["status"], "busy")
        failure = {"status": "failed", "reason": "the compiler gave up", "restart": False}
        self.assertEqual(measure(GROUP_SIZE_M=stand_in.BROKEN), failure)
        self.assertEqual(perfconfig(), default)
        self.assertEqual(measure()["status"], "ok")

    def test_a_fault_on_the_gpu_asks_for_a_new_process(self) -> None:
        with mock.patch("torch.cuda.synchronize", side_effect=RuntimeError("illegal memory access")):
            self.assertIs(measure(GROUP_SIZE_M=stand_in.BROKEN)["restart"], True)

    def test_an_older_vllm_gets_its_scales_as_keywords(self) -> None:
        newer = stand_in.fused_experts

        def older(*tensors: Any, use_fp8_w8a8: bool, **scales: Any) -> Any:
            self.assertTrue(use_fp8_w8a8)
            return newer(*tensors, quant_config=scales)

        vllm_moe.operands_of.cache_clear()
        self.addCleanup(vllm_moe.operands_of.cache_clear)
        with mock.patch.object(stand_in, "fused_experts", older):
            self.assertEqual(measure(TYPES[3])["status"], "ok")


class Compiling(unittest.TestCase):
    def test_queued_configs_are_compiled_in_another_process_even_after_one_dies(self) -> None:
        runner = vllm_moe.Runner()
        runner.describe({})
        self.addCleanup(runner.pool.close)
        self.assertIsNotNone(runner.pool.executor.submit(os._exit, 1).exception())
        stand_in.fused_moe_kernel.device_caches.clear()
        configs = [perfconfig(BLOCK_SIZE_M=size) for size in (512, 1024)]
        runner.compile({"problem": problem(), "perfconfigs": configs})
        cache_hits = []
        with triton.knobs.compilation.scope():
            triton.knobs.compilation.listener = lambda cache_hit, **_: cache_hits.append(cache_hit)
            for each in configs:
                ask = {"problem": problem(), "perfconfig": each, "timeout": 600, "samples": 1}
                self.assertEqual(runner.wait_for_compiler(ask), {"status": "ok"})
                self.assertEqual(runner.measure(ask)["status"], "ok")
        self.assertEqual(cache_hits, [True] * 3)


class Spaces(unittest.TestCase):
    def test_it_starts_with_what_vllm_launches_now(self) -> None:
        expected = {"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 8}
        self.assertEqual(space(problem())[0], expected | {"num_warps": 4, "num_stages": 3})

    def test_it_has_every_value_of_vllms_tuner_but_no_tile_that_cannot_fit(self) -> None:
        configs = space(problem())[1:]
        for name, values in vllm_moe.CUDA_CHOICES.items():
            self.assertEqual({config[name] for config in configs}, set(values))
        largest = {"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": 256, "BLOCK_SIZE_K": 256, "num_stages": 3}
        self.assertFalse([config for config in configs if largest.items() <= config.items()])

    def test_block_scales_limit_the_tiles(self) -> None:
        tiles = {(config["BLOCK_SIZE_N"], config["BLOCK_SIZE_K"]) for config in space(problem(kind=TYPES[3]))}
        self.assertEqual(tiles, {(128, 128), (256, 128)})

    def test_rocm_has_options_of_its_own(self) -> None:
        with mock.patch.dict(os.environ, PRETEND_ROCM="1"):
            fields = [{tuple(config)[6:] for config in space(problem(kind=kind))} for kind in TYPES[1:3]]
        self.assertEqual(fields, [{("waves_per_eu", "matrix_instr_nonkdim", "kpack")}, {("waves_per_eu",)}])

    def test_a_declined_problem_gets_its_reason(self) -> None:
        for text, reason in (
            ("-t f16 -g 1 -m 1 -n 1 -k 1", "only -op fused_moe"),
            (problem().replace(" -hidden 256", ""), "needs -hidden"),
            (problem(0), "needs -M"),
            (problem(kind="int8_w8a8"), "-t must be"),
            (problem().replace("-topk 2", "-topk 5"), "-topk is more"),
            (problem(kind="bf16 -block_shape 128x128"), "needs -t fp8_w8a8"),
            (problem(kind=TYPES[3]).replace("-N 128", "-N 192"), "multiples of 128"),
            (problem() + " -down true", "does not know -down"),
        ):
            with self.subTest(text):
                reply = vllm_moe.Runner().space({"problem": text})
                self.assertEqual(reply["perfconfigs"], [])
                self.assertIn(reason, reply["reason"])


class FromSweepToFile(unittest.TestCase):
    def test_the_file_has_the_whole_ladder_and_no_wrong_config(self) -> None:
        def tiletune(*words: str) -> str:
            command = [os.environ["TILETUNE"], *words, "--db", f"{SCRATCH.name}/moe.db"]
            return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

        runner = shlex.join([sys.executable, str(FIXTURES / "pretend_gpu.py"), str(RUNNERS / "vllm_moe.py")])
        swept = json.loads(
            tiletune("sweep", "--problem", problem(16), "--evals", "30", "--json", "--runner", runner)
        )
        self.assertGreater(swept["results"][0]["wrong"], 0)
        self.assertIn(
            "1 measured, 17 predicted", tiletune("export", "--format", "vllm", "--out", SCRATCH.name)
        )
        file = json.loads(Path(SCRATCH.name, "E=4,N=128,device_name=Stand-in_GPU.json").read_text())
        self.assertEqual(tuple(map(int, file)), vllm_moe.LADDER)
        self.assertEqual(file["16"]["BLOCK_SIZE_M"], 16)
        self.assertNotIn(stand_in.WRONG_TOKEN, [config["GROUP_SIZE_M"] for config in file.values()])

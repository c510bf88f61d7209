"""`--kernel`: users' sources on the emulated GPUs, and through the real hiprtc and NVRTC."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import HERE, ROOT, TILETUNE, SweepCase, problem

BUILD = Path(os.environ.get("TILETUNE_BUILD_DIR", ROOT / "build"))
STATUSES = ("ok", "wrong", "inapplicable", "failed")
NORM = "-op rmsnorm -rows 2 -t f16 -width 258"
GATHER = "-op gather_add -activation relu -rows 4 -t bf16 -width 40"
ADD = "-op add_one -count 100 -hangs true"


class SourceCase(SweepCase):
    cache: tempfile.TemporaryDirectory[str]

    @classmethod
    def setUpClass(cls) -> None:
        cls.cache = tempfile.TemporaryDirectory()
        cls.addClassCleanup(cls.cache.cleanup)

    def setUp(self) -> None:
        super().setUp()
        self.environment |= {"TILETUNE_CACHE": self.cache.name, "CUDA_VISIBLE_DEVICES": "-1"}
        for folder in (ROOT / "examples/kernels", HERE / "fixtures"):
            shutil.copytree(folder, self.folder, dirs_exist_ok=True)

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.folder / name).read_text()
        self.assertIn(old, text)
        (self.folder / name).write_text(text.replace(old, new))

    def describe(self, name: str, **fields: object) -> None:
        (self.folder / name).write_text(json.dumps(json.loads((self.folder / name).read_text()) | fields))


class Emulated(SourceCase):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= {"ROCM_PATH": str(BUILD / "stand-in-rocm"), "HIP_VISIBLE_DEVICES": "0"}

    def tune(self, file: str, line: str, *arguments: str, status: int = 0) -> Any:
        return self.sweep("--kernel", file, "--problem", line, "--no-sustain", *arguments, status=status)

    def outcomes(self) -> dict[str, str]:
        """Each config's status and reason."""
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            rows = database.execute(
                "SELECT perfconfigs.text, status, ifnull(texts.text, '') FROM measurements "
                "JOIN perfconfigs ON perfconfigs.id = perfconfig LEFT JOIN texts ON texts.id = reason "
                "ORDER BY status"
            )
            return {config: f"{STATUSES[status]}: {reason}" for config, status, reason in rows}

    def ask(self, line: str, arch: str = "gfx942") -> Any:
        return self.json("best", "--kernels=source", "--arch", arch, "--problem", line)

    def test_the_examples_planted_bug_loses_on_both_gpus(self) -> None:
        self.environment["HIP_VISIBLE_DEVICES"] = "0,1"
        self.assertLess(len((self.folder / "rmsnorm.json").read_text().splitlines()), 40)
        status = self.tune("rmsnorm.json", NORM, "--space=full")
        self.assertEqual([(each["tried"], each["wrong"]) for each in status["results"]], [(10, 5)] * 2)
        for config, outcome in self.outcomes().items():
            self.assertRegex(outcome, "^wrong: .* of y" if "ONE_PASS=true" in config else "^ok")
        for arch in ("gfx942", "gfx1201"):
            best = self.ask(NORM, arch)
            self.assertEqual((best["match"], best["config"]["ONE_PASS"]), ("exact", False))
            self.assertAlmostEqual(best["tflops"] * best["nanoseconds"] * 1000 / (4 * 2 * 258), 1, places=2)

    def test_each_kind_of_bug_costs_only_its_config(self) -> None:
        self.tune("bugs.json", ADD, "--space=full", "--timeout=4")
        expected = {
            "none": "^ok",
            "syntax": r"(?s)^failed: .*bugs\.hip:\d+.*this config does not compile",
            "fault": "^failed: the runner .*(signal|SIGSEGV)",
            "hang": "^failed: the runner timed out",
            "past_end": "^wrong: a write landed past the end of y, at byte 400 of 400$",
            "before_start": "^wrong: a write landed 4 bytes before the start of y$",
            "past_input": "^wrong: a write landed past the end of x",
            "changes_input": r"^wrong: it changed 1 elements of the input x, the first at x\[0\]$",
            "skips_last": r"^wrong: 1 of the 100 elements of y are wrong; the first, y\[99\], is -?nan",
            "off": "^wrong: 100 of the 100 elements",
            "none_again": "^ok",
        }
        outcomes = self.outcomes()
        self.assertEqual(set(outcomes), {f"BUG={bug}" for bug in expected})
        for bug, pattern in expected.items():
            self.assertRegex(outcomes[f"BUG={bug}"], pattern)

    def test_buffers_that_are_updated_in_place_are_restored_for_every_launch(self) -> None:
        self.sweep("--kernel=in_place.json", "--problem", GATHER, "--space=full")
        self.assertEqual(list(self.outcomes().values()), ["ok: "] * 4)

    def test_a_reference_that_can_verify_nothing_fails_the_problem(self) -> None:
        for fields, cause in (
            ({"reference": {"config": {"BUG": "syntax"}}}, "reference: hiprtc could not compile"),
            ({"reference": {"config": {"BUG": "skips_last"}}}, "reference: it leaves 1 elements unwritten"),
            ({"reference": {"config": {"BUG": "past_end"}}}, "reference: a write landed past the end of y"),
            ({"reference": {"config": {}}, "tolerance": {"absolute": 2}}, "tolerance: it is so loose"),
        ):
            with self.subTest(cause):
                self.describe("bugs.json", **fields)
                self.assertIn(f"bugs.json: {cause}", self.tune("bugs.json", ADD, status=1)["error"])
        self.assertEqual(self.stored(), 0)

    def test_a_reference_that_hangs_fails_its_problem_after_the_timeout(self) -> None:
        self.edit("bugs.hip", "while (kBug == hang &&", "while (count == 100 &&")
        other = ADD.replace("100", "64")
        status = self.tune("bugs.json", ADD, "--problem", other, "--evals=1", "--timeout=4", status=1)
        self.assertIn("bugs.json: reference: it did not end in 4 s", status["error"])
        self.assertEqual(self.ask(other)["match"], "exact")

    def test_the_build_follows_includes_and_the_description_but_no_other_kernel(self) -> None:
        self.tune("in_place.json", GATHER, "--evals=1")
        builds = [self.ask(GATHER)["build"]]
        self.tune("rmsnorm.json", NORM, "--evals=1")
        self.assertFalse(self.ask(GATHER)["stale"])
        for edit in (("lib/activation.h", "value < 0", "value <= 0"), ("in_place.json", "[2, 4]", "[2, 1]")):
            self.edit(*edit)
            self.tune("in_place.json", GATHER, "--evals=1")
            builds.append(self.ask(GATHER)["build"])
        self.assertEqual(len(set(builds)), 3)
        self.assertRegex(builds[0], r"^[0-9a-f]{12}\+hiprtc-")

    def test_mistakes_stop_a_sweep_or_a_daemon_before_it_starts(self) -> None:
        def refusal(*arguments: str) -> str:
            return self.tiletune(*arguments, "--kernel=rmsnorm.json", status=2).stderr

        self.assertIn("needs the problem's -width", refusal("sweep", "--problem=-op rmsnorm -t f16 -rows 2"))
        self.assertIn("describes rmsnorm too", refusal("sweep", "--problem", NORM, "--kernel=rmsnorm.json"))
        self.assertIn("takes its description", refusal("sweep", "--problem", NORM, "--kernel=rmsnorm.hip"))
        self.assertIn("below 2^53 for -width", refusal("sweep", "--problem", NORM.replace("258", str(2**53))))
        self.describe("rmsnorm.json", grid="width / BLOCK")
        self.assertIn("rmsnorm.json: grid: 'width / BLOCK' is 1.0078125", refusal("sweep", "--problem", NORM))
        self.describe("rmsnorm.json", source="absent.hip")
        self.assertIn("rmsnorm.json: source: absent.hip does not exist", refusal("serve"))
        self.assertFalse(self.database.exists())

    def test_it_needs_a_gpu_and_hiprtc(self) -> None:
        arguments = ("sweep", "--kernel=rmsnorm.json", "--problem", NORM)
        self.assertIn("--kernel needs a GPU", self.tiletune(*arguments, "--device=cpu", status=1).stderr)
        self.environment["TILETUNE_CLANG"] = "clang-22"
        self.assertIn("--kernel needs a hiprtc", self.tiletune(*arguments, status=1).stderr)

    def test_a_daemon_tunes_its_own_kernels_and_takes_none_over_http(self) -> None:
        daemon = self.daemon("--kernel=rmsnorm.json", "--kernel=in_place.json")

        def tune(*lines: str) -> Any:
            body = {"problems": lines, "evals": 1, "no_sustain": True}
            code, reply = daemon.call("/v1/sweeps", "POST", body)
            self.assertEqual(code, 202, reply)
            return daemon.end_of(f"/v1/sweeps/{reply['id']}")

        status = tune(NORM, GATHER, problem(8))
        self.assertEqual([each["state"] for each in status["results"]], ["done"] * 3)

        description = json.loads((self.folder / "bugs.json").read_text())
        for field in ("kernel", "descriptions", "source"):
            for value in (str(self.folder / "bugs.json"), description):
                code, reply = daemon.call("/v1/sweeps", "POST", {"problems": [ADD], field: value})
                self.assertEqual(code, 400)
                self.assertIn(field, reply["detail"])
        self.assertIn("no --kernel describes add_one", json.dumps(tune(ADD)["results"]))
        sent = self.tiletune("sweep", daemon.option, "--kernel=bugs.json", "--problem", ADD, status=2)
        self.assertIn("--kernel does not go with a daemon", sent.stderr)
        # This label is a macro in the source, where an expression in its place would compile.
        self.assertIn("takes -activation identity or relu", tune(GATHER.replace("relu", "relu+0"))["error"])

    def test_here_measures_for_a_daemon(self) -> None:
        daemon = self.daemon("--device=none")
        self.tune("rmsnorm.json", NORM, "--evals=1", "--here", daemon.option)
        self.assertEqual(self.ask(NORM)["match"], "exact")

    def test_openmps_binding_does_not_pin_the_program(self) -> None:
        if len(os.sched_getaffinity(0)) == 1:
            self.skipTest("this needs two cores")
        self.environment["OMP_PROC_BIND"] = "true"
        daemon = self.daemon("--device=none")
        self.assertEqual(os.sched_getaffinity(daemon.process.pid), os.sched_getaffinity(0))


USUAL_HEADERS = """
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bfloat16.h>
#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <stdio.h>
#ifdef __HIP_PLATFORM_NVIDIA__
#include <cuda/std/cstdint>
#include <mma.h>
#endif
// Gr\xf6\xdfe, in Latin-1.
__global__ void heavy_usual(double* y) {
  double sums[64];
  for (int i = 0; i < 64; ++i) sums[i] = y[i];
  for (int j = 0; j < y[0]; ++j)
    for (int i = 0; i < 64; ++i) sums[i] = sums[i] * sums[(i + 1) % 64] + j;
  for (int i = 0; i < 64; ++i) y[i] = sums[i];
}
namespace mine {
template <int BUG>
__global__ void usual(float4* __restrict__ y, const __half2* x, std::uint32_t count) {
  float value = fmaxf(__half2float(__hadd2(x[0], x[1]).x), -INFINITY) + float(hip_bfloat16(FLT_EPSILON));
  value += __shfl_down(value, 1) + __shfl(value, 0) + __expf(value) + std::sqrt(value) + __any(value > 0);
  *y = make_float4(value, min(INT_MAX, int(count)), uint8_t(count), NAN);
}
}
#ifndef TILETUNE
int main() { mine::usual<0><<<1, 1>>>(nullptr, nullptr, 0); }
#endif
"""


class Hiprtc(SourceCase):
    arch, compiler = "gfx942", "hiprtc"

    def setUp(self) -> None:
        super().setUp()
        self.environment["ROCM_PATH"] = str(BUILD / "rocm-6.3.3")
        self.need_compiler()

    def need_compiler(self) -> None:
        if not (BUILD / "rocm-6.3.3/lib/libhiprtc.so").exists():
            self.skipTest("run scripts/fetch-hiprtc")

    def arguments(self, file: str, line: str) -> list[str]:
        return ["--arch", self.arch, "--kernel", file, "--problem", line]

    def test_the_example_compiles_to_its_own_kernel(self) -> None:
        for dtype, mangled in (("f32", "If"), ("f16", "I6__half"), ("bf16", r"I\d+\w+_bfloat16")):
            arguments = self.arguments("rmsnorm.json", f"-op rmsnorm -t {dtype} -rows 7 -width 4096")
            facts = self.json("compile", *arguments, "--out=code", "BLOCK=512,VECTOR=4,ONE_PASS=false")
            self.assertRegex(facts["entry"], f"^_Z7rmsnorm{mangled}Li512ELi4ELb0E")
            self.assertIn(facts["entry"].encode(), (self.folder / "code").read_bytes())
            self.assertRegex(facts["compiler"], f"^{self.compiler}-")
            self.assertEqual([facts[key] for key in ("grid", "block")], [[7, 1, 1], [512, 1, 1]])
            self.assertIn(facts["shared_bytes"], (32, 64))

    def test_macros_includes_and_every_kind_of_argument(self) -> None:
        self.assertEqual(
            self.json("compile", *self.arguments("in_place.json", GATHER))["entry"], "gather_add"
        )

    def test_the_usual_headers_as_windows_saves_them(self) -> None:
        (self.folder / "bugs.hip").write_bytes(
            b"\xef\xbb\xbf" + USUAL_HEADERS.replace("\n", "\r\n").encode("latin-1")
        )
        fields = {"parameters": {"BUG": [0]}, "constraints": [], "reference": {"config": {}}}
        self.describe("bugs.json", kernel="mine::usual<BUG>", **fields)
        registers = self.json("compile", *self.arguments("bugs.json", ADD))["registers"]
        self.assertIn(registers, range(1, 64), "they are the other kernel's")

    def test_arguments_that_are_not_the_kernels_are_named(self) -> None:
        y, x, count = json.loads((self.folder / "bugs.json").read_text())["arguments"]
        for arguments, cause in (
            ([y, x], "arguments: add_one<none> does not take 2"),
            ([y, x, count | {"type": "i64"}], "arguments[2]: add_one<none> takes no i64 for count"),
            ([y, x, count | {"type": "f32"}], "arguments[2]: add_one<none> takes no f32 for count"),
            ([y, x, x], "arguments[2]: add_one<none> takes no pointer for x"),
        ):
            self.describe("bugs.json", arguments=arguments)
            self.assertIn(cause, self.tiletune("compile", *self.arguments("bugs.json", ADD), status=1).stderr)

    def test_an_error_names_its_file_and_line(self) -> None:
        self.edit("lib/activation.h", "value < 0", "mistake == 0")
        said = self.tiletune("compile", *self.arguments("in_place.json", GATHER), status=1).stderr
        self.assertRegex(said, r"lib/activation\.h[:(]5\b.*mistake")


class Nvrtc(Hiprtc):
    arch, compiler = "sm_90", "nvrtc"

    def need_compiler(self) -> None:
        command = [TILETUNE, "compile", *self.arguments("bugs.json", ADD)]
        done = subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True, check=False
        )
        if "NVIDIA kernels need NVRTC" in done.stderr:
            self.skipTest("NVIDIA kernels need NVRTC")

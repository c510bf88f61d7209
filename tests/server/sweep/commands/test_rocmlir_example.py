"""The rocMLIR example runner, against stand-ins for rocMLIR's tools."""

import shlex
import sys

from harness import HERE, ROOT, SweepCase, problem
from stand_in_rocmlir import ATTENTION, BEST, FLAGS

ATTENTION_LINE = (
    "-t f16 -transQ false -transK true -transV false -transO false -causal true "
    "-g 1 -seq_len_q 64 -seq_len_k 64 -head_dim_qk 64 -head_dim_v 64"
)


class RocmlirExample(SweepCase):
    def runner_around(self, age: str) -> str:
        for tool in FLAGS:
            path = self.folder / ("external/llvm-project/llvm/bin" if tool == "mlir-runner" else "bin") / tool
            path.parent.mkdir(parents=True, exist_ok=True)
            stand_in = shlex.join([sys.executable, "-BS", str(HERE / "stand_in_rocmlir.py"), tool, age])
            path.write_text(f'#!/bin/sh\nexec {stand_in} "$@"\n')
            path.chmod(0o755)
        example = ROOT / "examples/runners/rocmlir.py"
        return shlex.join(
            [sys.executable, "-B", str(example), str(self.folder), "--arch=gfx942", "--cus=304"]
        )

    def test_times_by_a_count_with_older_tools(self) -> None:
        (attention,) = self.sweep("--runner", self.runner_around("old"), f"--problem={ATTENTION_LINE}")[
            "results"
        ]
        self.assertEqual(attention["perfconfig"], ATTENTION)
        self.assertIn("\ttuning-driver-median", self.tiletune("export", "--format=tsv").stdout)

    def test_takes_the_flags_of_newer_keys(self) -> None:
        lines = [
            f"{ATTENTION_LINE} -sliding_window_look_back 7",
            f"{problem(64)} -supportsSplitK false",
            f"{problem(64)} -outputFusions=relu",
        ]
        windowed, unsplit, fused = self.sweep(
            "--runner", self.runner_around("new"), *(f"--problem={line}" for line in lines)
        )["results"]
        self.assertEqual(
            (windowed["perfconfig"], unsplit["tried"], fused["state"]), (ATTENTION, 1, "declined")
        )
        self.assertIn("\ttuning-driver-budget-median", self.tiletune("export", "--format=tsv").stdout)

    def test_tunes_gemm_and_attention_and_declines_the_rest(self) -> None:
        runner = self.runner_around("new")
        lines = [
            problem(64),
            ATTENTION_LINE,
            f"{ATTENTION_LINE} -causal_align bottom".replace("_q 64", "_q 32"),
            f"{problem(64)} -bias true",
            f"{problem(64)} -groups 2",
        ]

        gemm, attention, *foreign = self.sweep("--runner", runner, *(f"--problem={line}" for line in lines))[
            "results"
        ]
        self.assertEqual((gemm["perfconfig"], gemm["nanoseconds"], gemm["gain"]), (BEST, 8000, 9 / 8))
        self.assertEqual((gemm["tried"], gemm["wrong"], gemm["failed"]), (5, 1, 1))
        self.assertEqual(attention["perfconfig"], ATTENTION)
        self.assertEqual([each["state"] for each in foreign], ["declined"] * 3)
        self.assertIn(BEST, self.tiletune("export", "--format=tsv", "--kernels=rocmlir").stdout)
        self.assertEqual(self.stored("perfconfig IN (SELECT id FROM perfconfigs WHERE text LIKE 'v2:%')"), 0)

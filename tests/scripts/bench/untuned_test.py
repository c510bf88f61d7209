"""The race of the embedded tables' offers, on a stand-in for a GPU. Nothing here is really timed."""

import contextlib
import io
import os
import subprocess

import tiletune
import torch
from against_vendor_test import GEMM, LABEL, RaceTest  # It puts the benchmarks on the path.

import contenders  # isort: skip
import untuned  # isort: skip


class Untuned(RaceTest):
    def setUp(self):
        super().setUp()
        self.patch((self.gpu.properties, "gcnArchName", "cpu"), (torch.version, "hip", "7.0"))
        self.patch((contenders, "INFINITY_CACHE_BYTES", 1), (untuned, "compile_ahead", lambda *_: None))
        self.database, self.suite = self.folder / "race.db", self.folder / "suite.txt"
        sweep = [os.environ["TILETUNE"], "sweep", "--device=cpu", "--evals=2", f"--db={self.database}"]
        subprocess.run([*sweep, "--problem", GEMM], check=True, capture_output=True)
        self.patch((untuned.heats, "describe_device", lambda: ("cpu", 0)))

    def run_on(self, *lines):
        self.suite.write_text("\n".join(lines))
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
            return untuned.main([str(self.database), str(self.suite), "--turns=3"]), printed.getvalue()

    def test_a_list_is_as_good_as_its_fastest_entry_that_runs(self):
        lists = {
            "one": ["slow"],
            "two": ["nonsense", "slow", "near"],
            "none": ["nonsense"],
            "better": ["fast"],
        }
        extra = {"slow": 1000, "near": 250, "fast": -100}
        gemm = tiletune.gemm

        def by_name(*operands, perfconfig, **options):
            self.gpu.charge(extra.get(perfconfig, 0))
            return gemm(*operands, perfconfig=None if perfconfig in extra else perfconfig, **options)

        self.patch((tiletune, "gemm", by_name), (untuned.Offers, "lists", lambda *_: lists))
        status, printed = self.run_on(GEMM)
        self.assertIn(f"| {LABEL} | 0.500 | 0.800 | 0.010 | 1.000 |", printed)
        self.assertIn("| all: 1 | 0.500 (0.50) |", printed)
        self.assertEqual(status, 0)

    def test_a_problem_without_a_winner_fails_alone(self):
        status, printed = self.run_on(GEMM.replace("-m 16", "-m 8"), GEMM)
        self.assertIn("8x32x64: FAILED: ", printed)
        self.assertIn("| all: 1 | 1.000 (1.00) |", printed)
        self.assertEqual(status, 1)

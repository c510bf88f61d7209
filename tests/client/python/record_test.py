"""tiletune.record, with its lists read back by the program."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import tiletune
import torch
from random_tensors import DEVICES
from tiletune._plan import Plan
from torch.nn import functional

DEVICE = DEVICES[-1]
NT = "-t f32 -out_datatype f32 -transA false -transB true"


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, device=DEVICE).to(dtype)


class Record(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "problems.txt")
        tiletune.clear_plans()

    def read(self):
        command = [os.environ["TILETUNE"], "problems", "--weights", str(self.path)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()

    def test_counting_goes_on_when_a_stand_in_retires(self):
        x, w, text = ones(5, 16), ones(32, 16), Plan._text

        def while_compiling(plan, name):
            return "a config" if name == "stand_in" else text(plan, name)

        with tiletune.record(self.path):
            # Only a GPU has stand-ins.
            with mock.patch.object(Plan, "_text", while_compiling):
                tiletune.linear(x, w)
            for _ in range(3):
                tiletune.linear(x, w)
        self.assertEqual(self.read(), [f"{NT} -g 1 -m 5 -n 32 -k 16 -weight 4"])

    def test_pytorchs_calls_and_ours_are_the_same_problems(self):
        x, w, bias, batch = ones(2, 5, 16), ones(32, 16), ones(32), ones(2, 16, 16)
        q, k = (
            ones(1, 9, 4, 16, dtype=torch.bfloat16).transpose(1, 2),
            ones(1, 2, 9, 16, dtype=torch.bfloat16),
        )
        narrow, scale = ones(32, 16, dtype=torch.float8_e4m3fn), ones()
        experts, ends = batch.bfloat16().mT, torch.tensor([16, 32], dtype=torch.int32, device=DEVICE)
        pairs = {
            "linear": (lambda: functional.linear(x, w, bias), lambda: tiletune.linear(x, w, bias)),
            "matmul": (lambda: x @ w.T, lambda: tiletune.gemm(x, w.T)),
            "batch": (lambda: batch.mT @ batch, lambda: tiletune.gemm(batch.mT, batch)),
            "int8": (
                lambda: torch._int_mm(w.char(), w.char().T),
                lambda: tiletune.gemm(w.char(), w.char().T),
            ),
            "fp8": (
                lambda: torch._scaled_mm(narrow, narrow.T, scale, scale, out_dtype=torch.bfloat16),
                lambda: tiletune.gemm(narrow, narrow.T, torch.bfloat16, scale_a=scale, scale_b=scale),
            ),
            "groups": (
                lambda: torch._grouped_mm(w.bfloat16(), experts, ends),
                lambda: tiletune.grouped_gemm(w.bfloat16(), experts, ends),
            ),
            "attention": (
                lambda: functional.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True),
                lambda: tiletune.attention(q, k, k, causal=True),
            ),
        }
        for name, (theirs, ours) in pairs.items():
            with self.subTest(name):
                tiletune.clear_plans()
                ours()
                with tiletune.record(self.path):
                    theirs(), ours()
                    with torch.inference_mode():
                        theirs()
                self.assertEqual(self.read(), [f"{tiletune.plans()[0].problem} -weight 3"])

    def test_backward_passes_and_compiled_code(self):
        layer, x = torch.nn.Linear(16, 32, bias=False, device=DEVICE), ones(5, 16)
        compiled = torch.compile(
            lambda: tiletune.linear(layer(x), layer.weight.T), backend="aot_eager", fullgraph=True
        )
        with tiletune.record(self.path):
            layer(x).square().sum().backward()
            with torch.no_grad():
                compiled(), compiled()
        self.assertCountEqual(
            self.read(),
            [
                f"{NT} -g 1 -m 5 -n 32 -k 16 -weight 3",
                "-t f32 -out_datatype f32 -transA true -transB false -g 1 -m 32 -n 16 -k 5 -weight 1",
                "-t f32 -out_datatype f32 -transA false -transB false -g 1 -m 5 -n 16 -k 32 -weight 2",
            ],
        )

    def test_what_no_problem_describes_is_counted(self):
        w = ones(4, 8)
        with tiletune.record(self.path):
            w.double() @ w.double().T, w.double().T @ w.double(), w[:0] @ w.T, w @ w.T
            functional.conv1d(w[None], w[None])
            w.softmax(0).cummax(0), w.lgamma(), functional.interpolate(w[None, None], 3, mode="bilinear")
        self.assertEqual(self.read(), [f"{NT} -g 1 -m 4 -n 4 -k 8 -weight 1"])
        self.assertEqual(
            [line for line in self.path.read_text().splitlines() if line.startswith("#")],
            ["# Left out, 2 calls: aten.mm of torch.float64", "# Left out, 1 call: aten.convolution"],
        )

    def test_an_exception_keeps_the_list_and_ends_the_counting(self):
        w = ones(4, 8)
        with self.assertRaises(KeyboardInterrupt), tiletune.record(self.path):
            tiletune.linear(w, w)
            raise KeyboardInterrupt
        self.assertEqual(self.read(), [f"{NT} -g 1 -m 4 -n 4 -k 8 -weight 1"])
        tiletune.linear(w, w)
        with tiletune.record(self.path):
            tiletune.linear(w, w), tiletune.linear(w, w)
        self.assertEqual(self.read(), [f"{NT} -g 1 -m 4 -n 4 -k 8 -weight 2"])

    def test_a_bad_path_fails_before_the_work(self):
        with self.assertRaises(FileNotFoundError), tiletune.record(self.path / "missing"):
            self.fail("the block ran")

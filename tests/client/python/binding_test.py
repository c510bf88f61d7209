"""What can be checked without PyTorch."""

from __future__ import annotations

import ctypes
import pickle
import struct
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

import tiletune
from tiletune._library import ATTENTION_ARGS, GEMM_ARGS, AttentionDesc, GemmDesc, TensorDesc
from tiletune._plan import Placement, Plan

F32 = TensorDesc(type=1)


def launch(desc: GemmDesc | AttentionDesc, args: struct.Struct, *fields: float) -> int:
    plan = Plan(desc, None, Placement("cpu", int, object))
    return int(plan.launch(plan.handle, args.pack(args.size, *fields)))


def floats(*values: float) -> Any:
    return (ctypes.c_float * len(values))(*values)


class BindingTest(unittest.TestCase):
    def test_gemm_structs_match_the_librarys(self) -> None:
        buffers = floats(1, 2), floats(3, 4), floats(100), floats(0)
        desc = GemmDesc(g=1, m=1, n=1, k=2, a=F32, b=F32, c=F32, d=F32)
        self.assertEqual(launch(desc, GEMM_ARGS, 2, 0.5, 0, *map(ctypes.addressof, buffers), 0, 0), 0)
        self.assertEqual(buffers[3][0], 72)

    def test_attention_structs_match_the_librarys(self) -> None:
        buffers = floats(1), floats(2, 2), floats(10, 20), floats(0), floats(0)
        desc = AttentionDesc(g=1, heads_q=1, heads_kv=1, seq_q=1, seq_k=2, dim_qk=1, dim_v=1)
        desc.q = desc.k = desc.v = desc.out = F32
        desc.causal = desc.return_lse = 1
        self.assertEqual(launch(desc, ATTENTION_ARGS, 3, 0, *map(ctypes.addressof, buffers), *[0] * 6), 0)
        self.assertEqual((buffers[3][0], buffers[4][0]), (10, 6))

    def test_best_answers_without_a_device(self) -> None:
        problem = "-t bf16 -transB true -g 1 -m 300 -n 5000 -k 1024"
        attention = "-t bf16 -g 3 -seq_len_q 300 -seq_len_k 5000 -head_dim_qk 64 -head_dim_v 64"
        self.assertEqual(tiletune.best(problem, "sm_90", cus=132).match, "predicted")
        answer = tiletune.best(attention, "sm_90", cus=132)
        self.assertEqual(answer[1:], ("predicted", "latent" not in answer.build))
        self.assertEqual(tiletune.best(problem, "sm_90", cus=114).match, "fallback")
        self.assertTrue(tiletune.best(problem, "gfx942:xnack-").perfconfig.startswith("v2:3,"))
        with self.assertRaisesRegex(LookupError, "rocmlir"):
            tiletune.best(problem, "gfx942", kernels="rocmlir")
        with self.assertRaisesRegex(ValueError, "problem: .*-m"):
            tiletune.best(problem.replace("300", "0"), "sm_90")

    def test_best_takes_candidates_and_gives_the_fields(self) -> None:
        problem = "-t bf16 -transB true -g 1 -m {} -n 5000 -k 1024"
        small, large = (tiletune.best(problem.format(m), "sm_90") for m in (16, 8192))
        self.assertNotEqual(small.config, large.config)
        self.assertIsInstance(small.config["block_m"], int)
        among = tiletune.best(problem.format(8192), "sm_90", candidates=iter([small.perfconfig]))
        self.assertEqual((among[0], among.config, among.applies), (small.perfconfig, small.config, "known"))
        self.assertEqual(pickle.loads(pickle.dumps(among)).config, small.config)
        self.assertIsNone(tiletune.best(problem.format(16), "gfx942").build)
        with self.assertRaisesRegex(LookupError, "candidates"):
            tiletune.best(problem.format(16), "sm_90", candidates=[])
        with self.assertRaisesRegex(TypeError, "candidates"):
            tiletune.best(problem.format(16), "sm_90", candidates=small.perfconfig)

    def test_importing_the_package_leaves_pytorch_alone(self) -> None:
        program = "import sys, tiletune; assert tiletune.version() and 'torch' not in sys.modules"
        subprocess.run(
            [sys.executable, "-B", "-c", program], cwd=Path(tiletune.__file__).parents[1], check=True
        )

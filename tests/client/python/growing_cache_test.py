"""One plan serves many lengths, and a call's result does not depend on the calls before it."""

import contextlib
import io
import json
import os
import re
import runpy
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import tiletune
import torch
from attention_reference import in_float64, noise_for
from random_tensors import DEVICES, Draw, assert_close

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = os.environ.get("TILETUNE", ROOT / "build" / "tiletune")
STEPS = range(100, 300)
DTYPE = torch.bfloat16


def indices(values, device):
    return torch.tensor(values, dtype=torch.int32, device=device)


class Decoder:
    """Each method is one way to attend to the first `n` keys of two sequences. It returns its options too."""

    def __init__(self, device):
        draw = Draw(5, device)
        self.device = device
        self.q = draw.dense((2, 4, 1, 64), DTYPE)
        self.k, self.v = draw.dense((2, 2, 2, 320, 64), DTYPE)
        self.bias = draw.dense((2, 4, 1, 320), DTYPE)

    def dense(self, n, arrange, **options):
        return tiletune.attention(
            self.q, arrange(self.k[:, :, :n]), arrange(self.v[:, :, :n]), **options
        ), options

    def views(self, n):
        return self.dense(n, lambda view: view, causal=True, causal_align="bottom", sliding_window=110)

    def concatenated_with_bias(self, n):
        return self.dense(n, torch.Tensor.contiguous, bias=self.bias[..., :n].contiguous())

    def tokens_outside_heads_with_mask(self, n):
        mask = self.bias[:, :1, :, :n] > -1
        return self.dense(n, lambda view: view.transpose(1, 2).contiguous().transpose(1, 2), mask=mask)

    def packed(self, n):
        k, v = (each[:, :, :n].transpose(1, 2).flatten(0, 1) for each in (self.k, self.v))
        starts = indices([[0, 1, 2], [0, n, 2 * n]], self.device)
        return tiletune.packed_attention(self.q[:, :, 0], k, v, *starts, 1, n)[:, :, None], {}

    def paged(self, n):
        k, v = (each.transpose(1, 2).reshape(40, 16, 2, 64) for each in (self.k, self.v))
        table = indices([[first + page for page in range(-(-n // 16))] for first in (0, 20)], self.device)
        starts, lengths = indices([0, 1, 2], self.device), indices([n, n], self.device)
        return tiletune.paged_attention(self.q[:, :, 0], k, v, starts, lengths, table, 1, n)[:, :, None], {}


WAYS = (
    Decoder.views,
    Decoder.concatenated_with_bias,
    Decoder.tokens_outside_heads_with_mask,
    Decoder.packed,
    Decoder.paged,
)


def plans_made():
    return len({plan.handle.value for plan in tiletune._plan.cache.values()})


class GrowingCacheTest(unittest.TestCase):
    def setUp(self):
        tiletune.clear_plans()

    def test_two_hundred_steps_need_few_plans_and_keep_their_bits(self):
        for decoder, way in ((Decoder(device), way) for device in DEVICES for way in WAYS):
            with self.subTest(way.__name__, device=decoder.device):
                tiletune.clear_plans()
                results = {n: way(decoder, n) for n in STEPS}
                self.assertLessEqual(plans_made(), 3)
                for n in (100, 111, 128, 129, 255, 256, 257, 299):
                    got, options = results[n]
                    expected, _ = in_float64(decoder.q, decoder.k[:, :, :n], decoder.v[:, :, :n], options)
                    assert_close(got, expected, noise_for(DTYPE))
                    tiletune.clear_plans()
                    self.assertTrue(torch.equal(way(decoder, n)[0], got))

    def test_batches_of_changing_token_counts_need_few_plans(self):
        for device in DEVICES:
            tiletune.clear_plans()
            draw = Draw(6, device)
            qkv = draw.dense((600, 3, 2, 64), DTYPE)
            for step in range(200):
                lengths = [draw.randint(20, 200) for _ in range(3)]
                starts = indices([0, lengths[0], lengths[0] + lengths[1], sum(lengths)], device)
                tensors = qkv[: sum(lengths)].unbind(1)
                out = tiletune.packed_attention(*tensors, starts, starts, max(lengths), max(lengths))
                if step % 40 == 0:
                    last = [each[-lengths[2] :].transpose(0, 1)[None] for each in (out, *tensors)]
                    assert_close(last[0], in_float64(*last[1:], {})[0], noise_for(DTYPE))
            self.assertLessEqual(plans_made(), 6)

    def test_a_length_that_was_tuned_gets_its_own_config(self):
        decoder = Decoder("cpu")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        database = f"{folder.name}/tuned.db"
        sizes = "-t bf16 -g 2 -num_heads_q 4 -num_heads_kv 2 -seq_len_q 1 -seq_len_k 150 "
        sizes += "-head_dim_qk 64 -head_dim_v 64 -transQ false -transK true -transV false -transO false"
        lines = {
            Decoder.concatenated_with_bias: "-with-attn-bias true",
            Decoder.packed: "-packed true",
            Decoder.paged: "-page_size 16 -causal true",
        }
        problems = "".join(f"{sizes} {flags}\n" for flags in lines.values())
        sweep = [PROGRAM, "sweep", "-", "--db", database, "--device", "cpu", "--evals", "2"]
        subprocess.run(sweep, input=problems, text=True, check=True, capture_output=True)
        for way, flags in lines.items():
            best = [
                PROGRAM,
                "best",
                "--db",
                database,
                "--arch",
                "cpu",
                "--json",
                "--problem",
                f"{sizes} {flags}",
            ]
            winner = json.loads(subprocess.check_output(best))["perfconfig"]
            with self.subTest(way.__name__), mock.patch.dict(os.environ, TILETUNE_DB=database):
                tiletune.clear_plans()
                for n in (149, 150, 151):
                    way(decoder, n)
                shared, tuned = tiletune.plans()
                self.assertEqual((tuned.match, tuned.perfconfig), ("exact", winner))
                self.assertIn("-seq_len_k 150 ", tuned.problem)
                self.assertNotEqual(shared.match, "exact")

    def test_the_example_of_a_serving_loop_runs(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(ROOT / "examples/serving/serving_loop.py"), run_name="__main__")
        steps, plans = map(int, re.findall(r"\d+", printed.getvalue()))
        self.assertLess(20 * plans, steps)

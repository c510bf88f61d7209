"""The race's choices, on stand-ins for an NVIDIA and an AMD GPU. Nothing here is really timed."""

import contextlib
import csv
import io
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import tiletune
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "scripts/bench"))

import against_vendor
import attention_contest
import contenders
import cublaslt
import gemm_contest
import packed_contest
import sequences
import stand_ins
from suite import Problem, read_suite

torch.set_num_threads(1)  # OpenMP's threads would not survive the race's fork.

SUITES = Path(against_vendor.__file__).with_name("suites")
GEMM = "-t bf16 -out_datatype bf16 -transA false -transB true -g 1 -m 16 -n 32 -k 64"
FP8 = "-t fp8 -out_datatype bf16 -transA false -transB true -g 1 -m 16 -n 272 -k 384"
LABEL = "bf16 NT 16x32x64"
ATTENTION = (
    "-t bf16 -causal true -g 1 -num_heads_q 4 -num_heads_kv 2 -seq_len_q 16 -seq_len_k 16 "
    "-head_dim_qk 32 -head_dim_v 32"
)
OUR_TIME = 1000.0
PYTORCH_TIME = 1500.0


class RaceTest(unittest.TestCase):
    def setUp(self):
        self.gpu = stand_ins.Gpu()
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.patch(*self.gpu.replacements(), (contenders, "DEVICE", "cpu"))
        self.start(mock.patch.dict(os.environ, XDG_DATA_HOME=folder.name))
        for name in ("gemm", "attention", "packed_attention", "paged_attention"):
            self.patch((tiletune, name, self.gpu.charging(getattr(tiletune, name), OUR_TIME)))

    def patch(self, *replacements):
        for owner, name, value in replacements:
            self.start(mock.patch.object(owner, name, value))

    def start(self, patch):
        patch.start()
        self.addCleanup(patch.stop)

    def race(self, lines, *options):
        """The TSV's rows, the exit status and the output."""
        suite, tsv = self.folder / "suite.txt", self.folder / "results.tsv"
        suite.write_text("\n".join(lines))
        tsv.write_text("")
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()):
            status = against_vendor.main([str(suite), "--turns=3", f"--tsv={tsv}", *options])
        return list(csv.DictReader(tsv.read_text().splitlines(), delimiter="\t")), status, printed.getvalue()


class UnderCuda(RaceTest):
    def setUp(self):
        super().setUp()
        self.gpu.properties.major, self.gpu.properties.minor = 9, 0
        self.library = stand_ins.CublasLt(self.gpu, [1400, 1300, 1350, 1450, 1100, 1200])
        self.patch((cublaslt, "library", lambda: self.library))
        self.addCleanup(cublaslt.handle_and_workspace.cache_clear)
        for name in ("matmul", "_int_mm", "_scaled_mm"):
            self.patch((torch, name, self.gpu.charging(getattr(torch, name), PYTORCH_TIME)))

    def test_the_peer_is_the_fastest_algorithm_and_the_small_kernel_is_subtracted(self):
        (row,), status, printed = self.race([GEMM])
        self.assertEqual(
            [row[key] for key in ("microseconds", "peer", "peer_microseconds", "ratio")],
            ["1000.0", "cuBLASLt #5", "1100.0", "1.1"],
            printed,
        )
        self.assertEqual(status, 0)
        self.assertIn("its config is not a stored winner", printed)

    def test_pytorchs_call_is_the_peer_where_it_is_faster(self):
        self.library.times = [2000] * 40
        (row,), _, _ = self.race([GEMM])
        self.assertEqual((row["peer"], row["ratio"]), ("cuBLAS", "1.5"))

    def test_an_algorithm_that_writes_nothing_or_faults_costs_only_itself(self):
        self.library.idle, self.library.faulty = {4}, {5}
        (row,), status, printed = self.race([GEMM])
        self.assertEqual((row["peer"], status), ("cuBLASLt #2", 0))
        self.assertIn("left out cuBLASLt #5: its result differs by 1\n", printed)
        self.assertIn("left out cuBLASLt #6: CUDA error: an illegal memory access", printed)

    def test_every_layout_and_type_reaches_cublaslt(self):
        lines = [
            f"-t {types} -transA {a} -transB {b} -g {g} -m {m} -n 40 -k 56"
            for types, a, b, g, m in (
                ("f16 -out_datatype f16", "false", "false", 1, 24),
                ("f32 -out_datatype f32", "true", "false", 3, 24),
                ("bf16 -out_datatype bf16", "true", "true", 1, 24),
                ("bf16 -out_datatype bf16", "false", "true", 1, 1),
                ("i8 -out_datatype i32", "false", "true", 1, 24),
                ("fp8 -out_datatype f32", "false", "true", 1, 24),
            )
        ]
        rows, _, printed = self.race([*lines, f"{FP8} -scales row"])
        self.assertEqual([row["peer"] for row in rows], ["cuBLASLt #5"] * 7, printed)
        self.assertNotIn("left out cuBLAS", printed)

    def test_the_contenders_in_a_fused_scaled_or_grouped_gemm_agree(self):
        def finish(product, activation, gated, residual, out):
            gate, value = product.chunk(2, dim=-1) if gated else (product, 1)
            result = gemm_contest.ACTIVATIONS[activation](gate) * value
            return out.copy_(result if residual is None else result + residual)

        self.start(mock.patch.dict(sys.modules, elementwise=SimpleNamespace(finish=finish)))
        for flags, name in (
            ("-bias true", "cuBLASLt #1"),
            ("-bias true -activation gelu_tanh", "cuBLASLt #1"),
            ("-bias true -residual true", "cuBLASLt #1"),
            ("-activation relu -residual true", "cuBLASLt #1 + Triton"),
            ("-bias true -activation gelu -gated true", "cuBLASLt #1 + Triton"),
            ("-scales block", "cuBLASLt #1"),
            ("-scales block -activation silu -gated true", "cuBLASLt #1 + Triton"),
            ("-groups 3", "torch._grouped_mm"),
            ("-activation silu -gated true -groups 3", "torch._grouped_mm + Triton"),
            ("-scales block -groups 3", "torch._grouped_mm"),
        ):
            with self.subTest(flags):
                line = f"{FP8 if 'scales' in flags else GEMM} {flags}"
                x = gemm_contest.Inputs(Problem("", line))
                peers = gemm_contest.cublaslt_peers(x)
                if "groups" in flags or "scales" not in flags:  # PyTorch has block scales only on a GPU.
                    peers |= gemm_contest.pytorch_peers(x)
                self.assertIn(name, peers)
                expected = self.in_float64(x, 1)
                for call in (*peers.values(), gemm_contest.our_call(x, None)):
                    self.assertLess((call(1) - expected).norm() / expected.norm(), 0.01)
                # Or the sweep's winner would not be found.
                self.assertEqual(tiletune.plans()[-1].problem, line.replace("fp8", "e4m3"))

    @staticmethod
    def in_float64(x, i):
        a, b = x.a[i].double(), x.b[i].double()
        if x.scales:
            k, n = b.shape[-2:]
            a = a * x.scale_a[i][:, torch.arange(k) // 128]
            b = b * x.scale_b[i][..., torch.arange(k) // 128, :][..., torch.arange(n) // 128]
        if x.ends is None:
            result = a @ b
        else:
            result = torch.cat([run @ b[e] for e, run in enumerate(a.tensor_split(x.ends[:-1].tolist()))])
        result = result if x.bias[i] is None else result + x.bias[i]
        gate, value = result.chunk(2, dim=-1) if x.gated else (result, 1)
        result = gemm_contest.ACTIVATIONS[x.activation](gate) * value
        return result if x.residual[i] is None else result + x.residual[i]

    def test_our_fault_hang_or_exit_costs_only_its_problem(self):
        gemm = tiletune.gemm
        mishaps = {
            1: lambda: setattr(self.gpu, "faulted", True),
            2: lambda: time.sleep(600),
            3: lambda: os._exit(7),
        }

        def unlucky(a, b, **options):
            mishaps.get(len(a), lambda: None)()
            return gemm(a, b, **options)

        self.patch((tiletune, "gemm", unlucky))
        lines = [GEMM.replace("-m 16", f"-m {m}") for m in (1, 2, 3, 16)]
        rows, status, printed = self.race([f"{ATTENTION} -sinks true", *lines], "--patience=5")
        self.assertEqual(([row["problem"] for row in rows], status), ([LABEL], 1))
        self.assertIn("FAILED: the race has no peer for -sinks true", printed)
        self.assertIn("1x32x64: FAILED: CUDA error: an illegal memory access", printed)
        self.assertIn("2x32x64: FAILED: no progress in 5 s", printed)
        self.assertIn("3x32x64: FAILED: the process ended with status 7", printed)

    def test_further_configs_race_and_leave_the_ratio_alone(self):
        self.start(mock.patch.dict(os.environ, TILETUNE_DB=str(self.folder / "tuning.db")))
        sweep = [os.environ["TILETUNE"], "sweep", "--device=cpu", "--evals=6", "--json", "--problem", GEMM]
        subprocess.run(sweep, check=True, capture_output=True)
        device = {"arch": "cpu"}
        with against_vendor.leaders.daemon_url() as url:
            swept = against_vendor.leaders.sweep_times(url, device, GEMM)
        winner, second, third, *_, last = swept
        gemm = tiletune.gemm

        def faster_if_named(*operands, perfconfig, **options):
            self.gpu.charge(-500 if perfconfig == last else 0)
            return gemm(*operands, perfconfig=perfconfig, **options)

        self.patch((tiletune, "gemm", faster_if_named))
        self.patch((self.gpu.properties, "gcnArchName", "cpu"), (torch.version, "hip", "7.0"))
        self.patch((gemm_contest, "blas_peers", lambda call: {"BLAS": call}))
        self.patch((contenders, "INFINITY_CACHE_BYTES", 1))
        also = self.folder / "also.tsv"
        also.write_text(f"{LABEL}\t{last}\n{LABEL}\tnonsense\n")
        (row,), status, printed = self.race([GEMM], "--leaders=3", f"--also={also}")
        self.assertEqual((row["perfconfig"], row["match"], row["ratio"], status), (winner, "exact", "1.5", 0))
        raced = [line.split() for line in printed.splitlines() if line.startswith("    sweep")]
        self.assertEqual([line[5] for line in raced[:1]], [last], printed)
        self.assertEqual({line[5] for line in raced}, {winner, second, third, last})
        self.assertEqual(raced[0][1:5], [f"{swept[last]:.2f}", "race", "500.00", "x2.000"])
        self.assertIn("left out nonsense: ", printed)

    def test_groups_are_chosen_by_name(self):
        lines = ["# one: a remark", GEMM, "# two", GEMM, "# three", GEMM]
        rows, status, _ = self.race(lines, "--group=three", "--group=one")
        self.assertEqual(([row["group"] for row in rows], status), (["one", "three"], 0))
        rows, status, printed = self.race(lines, "--group=two", "--group=four")
        self.assertEqual((len(rows), status), (1, 1))
        self.assertIn("--group four: the suites have no such group", printed)

    def test_attentions_scores_have_a_deviation_of_three(self):
        self.patch((tiletune, "attention", lambda q, k, *_, **__: q.float()[:, :2] @ k.float().mT / 32**0.5))
        contest = attention_contest.attention_contest(Problem("", ATTENTION.replace("-g 1", "-g 32")))
        self.assertAlmostEqual(float(contest.ours(None)(0).std()), 3, delta=0.2)


class OnPackedSequences(RaceTest):
    SIZES = "-t bf16 -causal true -g 5 -num_heads_q 4 -num_heads_kv 2 -head_dim_v 32"
    PREFILL = f"{SIZES} -head_dim_qk 32 -seq_len_q 20 -seq_len_k 50"
    DECODE = f"{SIZES} -seq_len_q 2 -seq_len_k 50 -page_size 16"

    def setUp(self):
        super().setUp()
        self.start(mock.patch.dict(os.environ, TILETUNE_DB=str(self.folder / "tuning.db")))
        for owner in (contenders, against_vendor.heats):
            self.patch((owner, "describe_device", lambda: ("cpu", 0)))
        flash = self.gpu.charging(packed_contest.Inputs.in_float32, PYTORCH_TIME)
        self.patch((packed_contest.Inputs, "flash_attention", flash))

    def test_each_form_has_its_peer_or_is_timed_alone(self):
        lines = [
            f"{self.PREFILL} -packed true",
            f"{self.PREFILL} -page_size 16",
            f"{self.DECODE} -head_dim_qk 32 -kv_datatype e4m3",
            f"{self.DECODE} -head_dim_qk 288 -shared_kv true",
        ]
        rows, status, printed = self.race(lines)
        expected = [
            ("FlashAttention-2", "1.5"),
            ("packed tiletune, not tuned", "1.0"),
            ("FlashAttention-2, without pages", "1.5"),
            ("", ""),
        ]
        self.assertEqual(([(row["peer"], row["ratio"]) for row in rows], status), (expected, 0), printed)
        self.assertEqual([Problem("", line).key_bytes for line in lines], [64000, 64000, 32000, 288000])

    def test_a_sweep_tunes_the_chosen_groups_and_their_packed_twins(self):
        run = subprocess.run

        def on_the_cpu(command, **options):
            return run([word.replace("cuda:0", "cpu") for word in command], capture_output=True, **options)

        self.patch((subprocess, "run", on_the_cpu))
        lines = ["# other", GEMM, "# paged", f"{self.PREFILL} -page_size 16"]
        (row,), status, printed = self.race(lines, "--group=paged", "--sweep=2")
        self.assertEqual((row["match"], row["peer"], status), ("exact", "packed tiletune", 0), printed)
        self.assertNotEqual(tiletune.best(GEMM, "cpu").match, "exact")

    def test_a_wrong_result_fails_even_without_a_peer(self):
        paged = tiletune.paged_attention

        def with_wrong_pages(q, k, v, starts, lengths, table, *rest, **options):
            return paged(q, k, v, starts, lengths, table.roll(1, 0), *rest, **options)

        self.patch((tiletune, "paged_attention", with_wrong_pages))
        rows, status, printed = self.race([f"{self.DECODE} -head_dim_qk 288 -shared_kv true"])
        self.assertEqual((rows, status), ([], 1))
        self.assertIn("differs from float32's", printed)

    def test_lengths_are_uneven_and_have_the_problems_means(self):
        for count, mean_queries, mean_keys in ((12, 1365, 1365), (64, 4, 2048), (4, 512, 8192), (7, 30, 2)):
            queries, keys = zip(*sequences.sample_lengths(count, mean_queries, mean_keys), strict=True)
            self.assertEqual((sum(queries), sum(keys)), (count * mean_queries, count * mean_keys))
            self.assertTrue(mean_keys / 30 <= min(keys) < mean_keys < max(keys) <= 3 * mean_keys, keys)

    def test_flops_count_what_the_mask_leaves(self):
        for queries, keys in ((3, 7), (7, 3), (5, 5)):
            visible = torch.ones(queries, keys).tril(keys - queries).sum()
            self.assertEqual(sequences.visible_scores(queries, keys), visible)

    def test_a_bias_reaches_every_contender(self):
        line = f"{ATTENTION.replace('-causal true', '')} -with-attn-bias true"
        self.patch((attention_contest, "sdpa_kernel", lambda _: contextlib.nullcontext()))
        contest = attention_contest.attention_contest(Problem("", line))
        torch.testing.assert_close(contest.ours(None)(1), contest.peers["cuDNN"](1), atol=0.03, rtol=0.03)
        self.assertTrue(tiletune.plans()[-1].problem.endswith("-with-attn-bias true"))


class UnderRocm(RaceTest):
    def setUp(self):
        super().setUp()
        backends = torch.backends.cuda

        def prefer(library):
            self.preferred = library
            return SimpleNamespace(name=library.title())

        attend = attention_contest.scaled_dot_product_attention
        self.patch(
            (torch.version, "hip", "7.0"),
            (backends, "preferred_blas_library", prefer),
            (backends, "preferred_rocm_fa_library", lambda _: torch._C._ROCmFABackend.AOTriton),
            (contenders, "INFINITY_CACHE_BYTES", 1),
            (
                torch,
                "matmul",
                self.gpu.charging(torch.matmul, lambda: 900 if self.preferred == "cublas" else 950),
            ),
            (attention_contest, "scaled_dot_product_attention", self.gpu.charging(attend, PYTORCH_TIME)),
        )

    def peers(self, *lines):
        rows, status, printed = self.race(lines)
        return [row["peer"] for row in rows], status, printed

    def test_fp8_is_the_chips_own(self):
        self.assertEqual(contenders.dtype_of("fp8"), torch.float8_e4m3fnuz)
        self.gpu.properties.gcnArchName = "gfx950:sramecc+:xnack-"
        self.assertEqual(contenders.dtype_of("fp8"), torch.float8_e4m3fn)

    def test_the_fastest_library_that_is_there_is_the_peer(self):
        peers, status, printed = self.peers(GEMM, ATTENTION)
        self.assertEqual((peers, status), (["rocBLAS", "AOTriton"], 0), printed)
        self.assertIn("left out CK", printed)
        self.assertNotIn("BLASLt", printed)

    def test_a_problem_that_no_library_takes_is_no_failure(self):
        self.patch((torch, "_scaled_mm", mock.Mock(side_effect=RuntimeError("not on this GPU\nand more"))))
        peers, status, printed = self.peers(FP8, GEMM)
        self.assertEqual((peers, status), (["rocBLAS"], 0), printed)
        self.assertIn("left out hipBLASLt: not on this GPU\n", printed)

    def test_results_that_differ_fail_only_their_problem(self):
        self.patch((torch, "matmul", lambda *_, out: out.fill_(1)))
        peers, status, printed = self.peers(GEMM, ATTENTION)
        self.assertEqual((peers, status), (["AOTriton"], 1))
        self.assertRegex(printed, "FAILED: the result of v.* differs from that of hipBLASLt")


class Suites(unittest.TestCase):
    def test_every_problem_has_a_label_of_its_own(self):
        labels = [problem.label for path in SUITES.glob("*.txt") for problem in read_suite(path)]
        self.assertEqual(len(set(labels)), len(labels))
        self.assertIn("f16 NT 2048x10240x1280 bias gelu gated", labels)

    def test_every_row_is_dealt_unevenly(self):
        ends = gemm_contest.deal_rows(32768, 128)
        rows = [end - start for start, end in zip([0, *ends], ends, strict=False)]
        self.assertEqual(sum(rows), 32768)
        self.assertTrue(3 < max(rows) / min(rows) < 4.4, rows)

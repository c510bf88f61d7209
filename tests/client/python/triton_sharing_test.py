"""tiletune.triton.autotune: what processes share through a database or a daemon, and what happens without."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import tiletune
from triton_kernels import TritonCase, blocks, configs, double, grid, increment, tl, triton, tuned, values

WORKERS = """
import multiprocessing, os, torch

def work(barrier):
    from triton_kernels import blocks, double, grid, tuned, values
    kernel, out = tuned(double, blocks(32, 64, 128)), values()
    barrier.wait()
    kernel[grid](values(), out, 100)
    assert torch.equal(out, 2 * values())
    os.write(1, f"{[*kernel.chosen.values()][0]} {kernel.best_config.kwargs['block']}\\n".encode())

context = multiprocessing.get_context("fork")
barrier = context.Barrier(8)
workers = [context.Process(target=work, args=(barrier,)) for _ in range(8)]
for worker in workers: worker.start()
for worker in workers: worker.join()
"""
HANGING = """
from triton_kernels import configs, double, grid, tuned, values
def announce(args, reset_only=False):
    if args["flaw"] == "hangs": print(flush=True)
tuned(double, configs("none", "hangs"), pre_hook=announce)[grid](values(), values(), 100)
"""


@triton.jit
def gemm(x, weight, t, n, block: tl.constexpr, label: tl.constexpr):
    tl.store(x, n + 2)


def processes_with(variable):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if variable.encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_bytes())
        except OSError:
            continue
    return found


class Sharing(TritonCase):
    def start_daemon(self):
        options = [f"--db={self.folder}/daemon.db", "--device=none", "--listen=127.0.0.1:0"]
        daemon = subprocess.Popen(
            [os.environ["TILETUNE"], "serve", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.addCleanup(daemon.communicate)
        self.addCleanup(daemon.kill)
        os.environ["TILETUNE_SERVER"] = re.search(r"http://\S+", daemon.stdout.readline())[0]
        return daemon

    def test_a_known_key_costs_no_tuning(self):
        first, second = (tuned(double, blocks(32, 64)) for _ in range(2))
        self.assertEqual(self.assert_doubles(first), "searched")
        self.assertEqual(self.assert_doubles(second), "known")
        self.assertEqual(second.best_config, first.best_config)
        self.assertEqual(self.assert_doubles(second, n=101), "searched")
        self.assertEqual(len(self.command("sweeps")["sweeps"]), 2)

    def test_other_configs_or_another_source_are_tuned_again(self):
        self.assert_doubles(tuned(double, blocks(32, 64)))
        other = tuned(double, blocks(16, 128))
        self.assertEqual(self.assert_doubles(other), "searched")
        self.assertIn(other.best_config.kwargs["block"], (16, 128))
        namesake = tuned(increment, blocks(32, 64), name="double")
        namesake[grid](values(), 100)
        self.assertEqual(namesake.chosen, {"-op double -n 100 -t f32": "searched"})
        self.assertEqual(self.assert_doubles(tuned(double, blocks(32, 64))), "known")
        self.assertTrue(namesake.build.endswith(f"+triton-{triton.__version__}"))

    def test_eight_workers_tune_a_key_once(self):
        done = subprocess.run(
            [sys.executable, "-c", WORKERS], cwd=Path(__file__).parent, stdout=subprocess.PIPE
        )
        hows, winners = zip(*map(str.split, done.stdout.decode().splitlines()), strict=True)
        self.assertEqual(sorted(hows), ["known"] * 7 + ["searched"])
        self.assertEqual(len(set(winners)), 1)

    def test_a_daemon_keeps_winners_and_counts_misses(self):
        self.start_daemon()
        candidates = configs("none", "wrong") + configs("none", block=128)
        self.assertEqual(self.assert_doubles(tuned(double, candidates, on_miss="predict")), "first")
        with self.assertWarns(tiletune.TiletuneWarning):
            self.assertEqual(self.assert_doubles(tuned(double, candidates)), "searched")
        os.environ["TILETUNE_DB"] = str(self.folder / "elsewhere.db")
        os.environ["TILETUNE_ON_MISS"] = "predict"
        self.assertEqual(self.assert_doubles(tuned(double, candidates)), "known")
        self.assertEqual(self.assert_doubles(tuned(double, candidates), n=90), "predicted")
        with urlopen(os.environ["TILETUNE_SERVER"] + "/v1/misses") as reply:
            self.assertEqual(re.findall(r"-op double -n (\d+)", reply.read().decode()), ["90"])

    def test_the_program_runs_while_the_daemon_is_down(self):
        daemon = self.start_daemon()
        daemon.send_signal(signal.SIGSTOP)
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "does not answer"):
            self.assertEqual(self.assert_doubles(tuned(double, blocks(32, 64))), "searched")
        daemon = self.start_daemon()
        daemon.kill()
        daemon.wait()
        self.assertEqual(self.assert_doubles(tuned(double, blocks(32, 64))), "known")
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "tuning for the local database: .*no reply"):
            self.assertEqual(self.assert_doubles(tuned(double, blocks(32, 64)), n=90), "searched")

    def test_the_program_runs_without_a_database_or_the_command(self):
        (self.folder / "tiletune.db").write_text("not a database, " * 100)
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "first config.*database"):
            self.assertEqual(self.assert_doubles(tuned(double, blocks(32, 64))), "first")
        os.environ["TILETUNE"] = str(self.folder / "absent")
        with self.assertWarnsRegex(tiletune.TiletuneWarning, "command was not found"):
            self.assertEqual(self.assert_doubles(tuned(double, blocks(32, 64))), "first")

    def test_any_names_and_values_make_a_problem(self):
        for number, name in enumerate(
            ("gemm", "attention", "conv", "gemm_gemm", "conv_gemm", "größe", "k" * 99)
        ):
            label = "a b,c=d;$(x)\n" * 20 + str(number)
            candidates = [triton.Config({"block": block, "label": label}) for block in (-1, 0.5)]
            kernel = tiletune.triton.autotune(candidates, ["weight", "t", "n"], name=name)(gemm)
            kernel[1,](values(1), -2, 1e-5, 0)
            ((problem, how),) = kernel.chosen.items()
            self.assertRegex(problem, r"^-op \w+ -n 0 -t f32 -t_ 1e-05 -weight_ -2$")
            self.assertEqual(how, "searched")

    def test_nothing_outlives_a_program_that_is_killed_while_it_tunes(self):
        mark = f"MARK={self.folder}"
        command = ["env", mark, sys.executable, "-c", HANGING]
        with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as program:
            program.stdout.readline()
            time.sleep(0.5)
            self.assertGreater(len(processes_with(mark)), 3)
            program.kill()
        deadline = time.monotonic() + 60
        while processes_with(mark) and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertEqual(processes_with(mark), [])
        self.assertEqual([sweep["state"] for sweep in self.command("sweeps")["sweeps"]], ["cancelled"])

"""`sweep --here`: tuners with devices, for a daemon that has none."""

import json
import re
import signal
import subprocess
from collections import Counter
from typing import Any
from urllib.parse import urlencode

from earlier_daemon import as_earlier_release
from harness import (
    PATIENCE_SECONDS,
    Daemon,
    Runner,
    SweepCase,
    problem,
    problems,
    true_winners,
    wait_until,
    winners_in,
)
from scripted_runner import size_of, winner_of


class Here(SweepCase):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "token").write_text("for-this-test\n")
        (self.folder / "tmp").mkdir()
        self.environment |= {
            "TILETUNE_TOKEN_FILE": str(self.folder / "token"),
            "TMPDIR": str(self.folder / "tmp"),
        }
        self.served = self.daemon("--device=none")

    def restart_daemon(self) -> Daemon:
        return self.daemon("--device=none", address=self.served.url.removeprefix("http://"))

    def here(self, runner: Runner, *arguments: str, status: int = 0) -> Any:
        return self.sweep(self.served.option, "--here", runner.option, *arguments, status=status)

    def start_here(self, runner: Runner, *arguments: str) -> subprocess.Popen[str]:
        return self.start("sweep", "--json", self.served.option, "--here", runner.option, *arguments)

    def ask(self, size: int, times: int = 1, arch: str = "gfx942") -> Any:
        body = {"arch": arch, "kernels": "mine", "problems": [problem(size)] * times}
        return self.served.call("/v1/best", "POST", body)[1]["results"][0]

    def exact(self, sizes: range) -> dict[int, str]:
        answers = {size: self.ask(size) for size in sizes}
        return {size: each["perfconfig"] for size, each in answers.items() if each.get("match") == "exact"}

    def test_two_tuners_make_the_misses_exact_though_one_is_killed(self) -> None:
        sizes = range(1, 13)
        for size in sizes:
            self.assertIsNone(self.ask(size, times=200 - 10 * size)["perfconfig"])
        # The first tuner finishes two problems, and hangs in the middle of its third.
        doomed = self.runner(quirks={"3 v1:7": "hang"})
        first = self.start_here(doomed, "--misses=100")
        wait_until(lambda: doomed.asks("hang"))
        wait_until(
            lambda: (
                self.stored("role = 0") == len({(a["problem"], a["perfconfig"]) for a in doomed.asks()}) - 1
            )
        )
        finished = {size for size in doomed.sizes() if size != 3}
        self.assertEqual(self.exact(sizes), true_winners(finished))

        survivor = self.runner(seconds=0.005)
        second = self.start_here(survivor, "--misses=100")
        survivor.wait_for_a_measurement()
        first.kill()
        self.assertEqual(size_of(survivor.asks()[0]["problem"]), 7)  # The first had claimed six.
        status = json.loads(second.communicate()[0])
        self.assertEqual((second.returncode, status["state"]), (0, "done"))

        self.assertEqual(self.exact(sizes), true_winners(sizes))
        self.assertEqual(self.served.call("/v1/misses")[1]["misses"], [])
        self.assertEqual(winners_in(status), true_winners(set(sizes) - finished))
        # Each config was screened once, so the second went on where the first had stopped.
        self.assertEqual(self.stored("role = 0"), 12 * len(sizes))
        wait_until(doomed.is_gone)

    def test_misses_are_the_most_wanted_that_these_devices_can_tune(self) -> None:
        for size in range(1, 7):
            self.ask(size, times=size)
        self.ask(9, times=50, arch="gfx90a")
        runner = self.runner(declines=[6])
        self.assertEqual(winners_in(self.here(runner, "--misses=3")), {6: None} | true_winners([5, 4]))
        self.assertEqual(winners_in(self.here(runner, "--misses=2")), true_winners([3, 2]))
        self.assertEqual(winners_in(self.here(runner, "--misses=9", *problems([20]))), true_winners([20, 1]))
        self.assertEqual(self.here(runner, "--misses=9")["total"], 0)
        runner.change()
        self.assertEqual(winners_in(self.here(runner, "--misses=9", "--retry-failed")), true_winners([6]))

    def test_it_measures_only_what_the_daemon_lacks(self) -> None:
        runner = self.runner()
        for shard in ("0/2", "1/2"):
            self.assertEqual(self.here(runner, *problems(range(1, 5)), f"--shard={shard}")["done"], 2)
        runner.change()
        stored = self.stored()
        self.assertEqual(
            Counter(r["how"] for r in self.here(runner, *problems(range(1, 5)))["results"]), {"stored": 4}
        )
        self.assertEqual((runner.asks(), self.stored()), ([], stored))
        [twin] = self.here(runner, "--problem", problem(1, "bf16"))["results"]
        self.assertEqual(twin["how"], "merged")

        runner.change(build="2")
        self.assertEqual(
            Counter(r["how"] for r in self.here(runner, "--stale", "--no-merge")["results"]), {"rechecked": 5}
        )
        self.assertEqual((self.ask(1)["build"], self.ask(1)["stale"]), ("2", False))
        self.assertEqual(list((self.folder / "tmp").iterdir()), [])

    def test_a_search_starts_from_the_nearest_of_many_problems(self) -> None:
        def winner(size: int) -> str:
            return "v1:150" if 995 <= size <= 1001 else "v1:1"

        sizes = [*range(2000, 2400), 995, 997, 999, 1001]
        rows = "".join(f"gfx942\t304\t{problem(size)}\t{winner(size)}\n" for size in sizes)
        (self.folder / "known.tsv").write_text("# arch\tnumCUs\ttestVector\tperfConfig (full)\n" + rows)
        self.tiletune("import", "known.tsv", "--kernels=mine", "--no-train", self.served.option)
        runner = self.runner(configs=200)
        self.here(runner, *problems([998]), "--evals=3")
        self.assertIn("v1:150", runner.configs())

    def test_a_retest_and_a_withdrawn_winner_reach_the_daemon(self) -> None:
        runner = self.runner(quirks={winner_of(1): "failed"})
        self.here(runner, *problems([1]))
        self.assertEqual(self.ask(1)["perfconfig"], winner_of(1, 1))
        runner.change()
        self.here(runner, *problems([1]), "--retry-failed")
        self.assertEqual(self.ask(1)["perfconfig"], winner_of(1))
        runner.change(withdrawn=[winner_of(1)])
        self.here(runner, *problems([1]))
        self.assertEqual(self.ask(1)["perfconfig"], winner_of(1, 1))

    def test_weights_and_times_under_load_reach_a_daemon_that_can_hold_them(self) -> None:
        runner = self.runner(quirks={winner_of(500, 1): 1.08 / 1.12}, under_load={winner_of(500): 1.32})
        weighted = f"--problem={problem(500)} -weight 3"
        query = urlencode({"kernels": "mine", "arch": "gfx942", "problem": problem(500)})

        def stored() -> tuple[str, bool, float]:
            reply = self.served.call(f"/v1/measurements?{query}")[1]
            is_loaded = self.stored("stamp IN (SELECT stamp FROM race_notes)") > 0
            return self.ask(500)["perfconfig"], is_loaded, reply["weight"]

        self.ask(1)
        with as_earlier_release(self.served) as server:
            self.sweep(server, "--here", runner.option, weighted, "--misses=1")
        self.assertEqual(stored(), (winner_of(500, 1), False, 1))
        self.assertEqual(self.exact(range(1, 2)), true_winners([1]))
        self.here(runner, weighted, "--remeasure")
        self.assertEqual(stored(), (winner_of(500, 1), True, 3))

    def test_results_wait_for_a_daemon_that_restarts(self) -> None:
        runner = self.runner(seconds=0.02)
        process = self.start_here(runner, *problems([1, 2]))
        runner.wait_for_a_measurement()
        self.served.kill()
        wait_until(lambda: "waiting for it" in (self.folder / "errors").read_text())
        self.restart_daemon()
        self.assertEqual((process.wait(), self.exact(range(1, 3))), (0, true_winners([1, 2])))

    def test_results_are_kept_if_the_daemon_stays_away(self) -> None:
        runner = self.runner(seconds=0.02)
        process = self.start_here(runner, *problems([1, 2]), "--wait=0")
        runner.wait_for_a_measurement()
        self.served.kill()
        self.assertEqual(process.wait(), 1)
        [kept] = re.findall(r"the unsent results are in (.*\.db), ", (self.folder / "errors").read_text())
        self.restart_daemon()
        self.tiletune("import", kept, self.served.option)
        self.assertEqual(self.exact(range(1, 3)), true_winners([1, 2]))

    def test_a_stopped_tuner_keeps_its_results_if_the_daemon_hangs(self) -> None:
        runner = self.runner(seconds=0.02, quirks={"2 v1:7": "hang"})
        process = self.start_here(runner, *problems([1, 2]))
        runner.wait_for_a_measurement()
        self.served.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: runner.asks("hang"))
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(PATIENCE_SECONDS), 1)
        [kept] = re.findall(r"the unsent results are in (.*\.db), ", (self.folder / "errors").read_text())
        self.served.kill()
        self.restart_daemon()
        self.tiletune("import", kept, self.served.option)
        self.assertEqual(self.exact(range(1, 3)), true_winners([1]))

    def test_a_token_file_that_is_briefly_empty_loses_nothing(self) -> None:
        runner = self.runner(quirks={"2 v1:7": "hang"})
        process = self.start_here(runner, *problems([1, 2]), "--timeout=4")
        runner.wait_for_a_measurement()
        (self.folder / "token").write_text("")
        wait_until(lambda: "a token file holds" in (self.folder / "errors").read_text())
        (self.folder / "token").write_text("for-this-test\n")
        self.assertEqual((process.wait(), list(self.exact(range(1, 3)))), (0, [1, 2]))

    def test_a_stopped_tuner_sends_all_and_gives_back_its_claim(self) -> None:
        for size in range(1, 7):
            self.ask(size, times=10 - size)
        runner = self.runner(quirks={"1 v1:7": "hang"})
        process = self.start_here(runner, "--misses=1")
        wait_until(lambda: runner.asks("hang"))
        process.send_signal(signal.SIGTERM)
        status = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, status["state"]), (1, "cancelled"))
        self.assertEqual(self.stored(), len(runner.configs()) - 1)
        runner.change()
        self.assertEqual(winners_in(self.here(runner, "--misses=1")), true_winners([1]))

    def test_mistakes_are_explained_before_anything_is_measured(self) -> None:
        runner = self.runner()
        (self.folder / "wrong").write_text("another-token\n")
        here = ("--here", self.served.option, runner.option)
        for arguments, status, cause in (
            ((self.served.option,), 2, "--here"),
            (("--here", runner.option), 2, "--server"),
            ((*here, "--detach"), 2, "--detach"),
            ((*here, "--misses=1", "--shard=0/2"), 2, "--shard"),
            (("--here", self.served.option, "--device=none"), 2, "needs a device"),
            ((*here, "--token-file=wrong"), 1, "not the daemon's token"),
            ((*here, "--arch=sm_90"), 1, "gfx942"),
            (("--here", self.served.option, "--runner=no-such-program"), 1, "not found"),
        ):
            self.assertIn(cause, self.tiletune("sweep", *problems([1]), *arguments, status=status).stderr)
        self.served.kill()
        self.assertIn("no reply", self.tiletune("sweep", *problems([1]), *here, status=1).stderr)
        self.assertEqual(runner.asks(), [])

"""Weighted sweeps: what they saved, and where a budget goes."""

import contextlib
import json
import sqlite3
from collections import Counter
from typing import Any

from harness import SweepCase, problem, problems, true_winners, wait_until, winners_in
from scripted_runner import nanoseconds, size_of, winner_of


def weighted(weights: dict[int, float]) -> list[str]:
    return [f"--problem={problem(size)} -weight {weight}" for size, weight in weights.items()]


def by_size(status: dict[str, Any]) -> dict[int, dict[str, Any]]:
    return {size_of(result["problem"]): result for result in status["results"]}


def time_of(size: int, config: str) -> float:
    return nanoseconds(size, int(config.removeprefix("v1:")))


class Savings(SweepCase):
    def test_are_measured_against_what_was_served(self) -> None:
        runner = self.runner()
        self.assertNotIn("savings", self.sweep(runner.option, *problems([2, 8])))
        weights = {3: 10, 5: 0.5, 8: 4}
        served = {size: self.best(size)["perfconfig"] for size in weights}
        self.assertNotIn("v1:0", served.values(), "the default would pass for the served config")
        status = self.sweep(runner.option, *weighted(weights))
        self.assertEqual({size: row["served_perfconfig"] for size, row in by_size(status).items()}, served)
        before = sum(weight * time_of(size, served[size]) for size, weight in weights.items())
        after = sum(weight * time_of(size, winner_of(size)) for size, weight in weights.items())
        [savings] = status["savings"]
        self.assertGreater(savings["saved"], 0)
        self.assertAlmostEqual(savings["saved"], 1 - after / before)
        self.assertAlmostEqual(savings["nanoseconds_before"], before, places=3)
        self.assertIn("saved 0.0% of", self.tiletune("sweep", runner.option, *weighted(weights)).stdout)

    def test_leave_out_what_was_not_timed(self) -> None:
        runner = self.runner(declines=[2], quirks={"3 v1:0": "wrong"})
        printed = self.tiletune("sweep", runner.option, *weighted({1: 2, 2: 2, 3: 2})).stdout
        saved = 1 - time_of(1, winner_of(1)) / time_of(1, "v1:0")
        self.assertIn(f"saved {saved:.1%} of the workload's time", printed)
        self.assertIn("leaves out 2 of 3 problems", printed)
        self.assertIn("not known", self.tiletune("sweep", runner.option, *weighted({2: 2}), status=1).stdout)

    def test_a_built_in_config_races_though_it_is_served_from_outside_the_space(self) -> None:
        def tune(sizes: str, *options: str) -> Any:
            line = f"--problem=-t f32 -transA false -transB true {sizes}"
            return self.sweep("--device=cpu", line, *options)["results"][0]

        small = "-m 2 -n 16 -k 8"
        space = tune(small, "--space=full", f"--db={self.folder}/other.db")["tried"]
        large = tune("-m 300 -n 400 -k 300", "--evals=1")
        result = tune(f"{small} -weight 2", "--space=full")
        self.assertEqual((result["served_perfconfig"], result["tried"]), (large["perfconfig"], space + 1))
        self.assertGreater(result["served_nanoseconds"], 0)

    def test_come_from_a_daemon_and_from_here(self) -> None:
        expected = 1 - time_of(1, winner_of(1)) / time_of(1, "v1:0")
        for here in (False, True):
            runner = self.runner()
            database = f"--db={self.folder}/{here}.db"
            daemon = self.daemon(database, "--device=none" if here else runner.option)
            options = ["--here", runner.option] if here else []
            status = self.sweep(daemon.option, *options, "--budget=100", *weighted({1: 2}), *weighted({1: 3}))
            self.assertEqual(by_size(status)[1]["weight"], 5)
            self.assertAlmostEqual(status["savings"][0]["saved"], expected)

    def test_a_sweep_says_when_flags_multiplied_its_problems(self) -> None:
        line = "-t f16 -m 4 -n 8 -k 8"
        runner = self.runner()
        said = self.tiletune("sweep", runner.option, "--evals=1", "--problem", line, *problems([1])).stderr
        self.assertIn("omitted flags made 4 problems of 1 line", said)
        self.assertNotIn("omitted", self.tiletune("sweep", runner.option, *problems([1])).stderr)
        _, reply = self.daemon(runner.option).call("/v1/sweeps", "POST", {"problems": [line]})
        self.assertIn("made 4 problems", reply["warnings"][0])


class EarlierReleases(SweepCase):
    """They take repeated lines and -perf_priority, and keep neither. They refuse -weight."""

    def test_their_daemons_can_read_a_request_with_repeats_and_priorities(self) -> None:
        daemon = self.daemon(self.runner().option)
        status = self.sweep(daemon.option, *problems([1, 1, 2]), f"--problem={problem(3)} -perf_priority 7")
        self.assertEqual([result["weight"] for result in status["results"]], [2, 1, 7])
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            request = json.loads(database.execute("SELECT request FROM sweep_requests").fetchone()[0])
        self.assertEqual(
            request["problems"],
            [f"{problem(1)} -perf_priority 2", problem(2), f"{problem(3)} -perf_priority 7"],
        )

    def test_their_unfinished_sweep_goes_on_though_its_list_now_has_weights(self) -> None:
        runner = self.runner(quirks={"2 v1:5": "hang"})
        process = self.start("sweep", runner.option, *problems([1, 2]))
        wait_until(lambda: runner.asks("hang"))
        process.terminate()
        process.wait()
        runner.change()
        self.assertEqual(winners_in(self.sweep(runner.option, *problems([1, 2, 2]))), true_winners([1, 2]))
        self.assertEqual([sweep["state"] for sweep in self.json("sweeps")["sweeps"]], ["done"])


class Budget(SweepCase):
    def test_an_ample_one_changes_no_winner(self) -> None:
        status = self.sweep(
            self.runner().option, self.runner().option, "--budget=100", "--cross", *problems(range(1, 6))
        )
        self.assertEqual(winners_in(status), true_winners(range(1, 6)))
        self.assertEqual((status["done"], status["total"], status["warnings"]), (10, 10, []))

    def test_goes_by_weight_times_measured_time(self) -> None:
        # Neither the weights, nor the sizes, nor their products give this order.
        runner = self.runner(quirks={f"2 v1:{config}": 1000 for config in range(12)})
        self.sweep(runner.option, "--budget=100", *weighted({90: 1, 1: 500, 2: 3, 50: 0}))
        searched = [size_of(ask["problem"]) for ask in runner.asks() if ask["perfconfig"] == "v1:1"]
        self.assertEqual(list(Counter(searched)), [2, 1, 90, 50])

    def test_a_short_one_keeps_its_results_for_the_next_sweep(self) -> None:
        # All of it would take more than two minutes.
        runner = self.runner(configs=400, seconds=0.01)
        arguments = [runner.option, "--space=full", *weighted({1: 1e6}), *problems(range(2, 32))]
        status = self.sweep(*arguments, "--budget=2")
        results = by_size(status)
        self.assertEqual((status["state"], results[1]["how"]), ("done", "cut short"))
        self.assertEqual(self.best(1)["perfconfig"], results[1]["perfconfig"])
        self.assertLessEqual(results[1]["nanoseconds"], results[1]["served_nanoseconds"])
        postponed = [size for size, result in results.items() if result["state"] == "postponed"]
        self.assertIn(f"left {len(postponed)} of 31 problems untuned", status["warnings"][0])
        self.assertEqual(status["outcomes"]["pending"], len(postponed))
        self.assertNotEqual(self.best(postponed[0])["match"], "exact")

        runner.change(configs=400)
        self.assertEqual(
            winners_in(self.sweep(runner.option, "--space=full", *problems([1]))), true_winners([1])
        )
        self.assertLess(len(runner.configs()), 400)

    def test_ends_though_a_kernel_hangs(self) -> None:
        runner = self.runner(quirks={"2 v1:5": "hang"})
        status = self.sweep(runner.option, "--budget=1", "--timeout=1000", *weighted({2: 1}))
        self.assertEqual((status["state"], by_size(status)[2]["state"]), ("done", "postponed"))
        self.assertEqual(by_size(status)[2]["served_nanoseconds"], time_of(2, "v1:0"))
        self.assertGreaterEqual(self.stored(), 5)
        self.assertTrue(runner.is_gone())

    def test_a_resumed_sweep_keeps_its_baseline(self) -> None:
        runner = self.runner(quirks={"1 v1:5": "hang"})
        arguments = [runner.option, "--budget=100", *weighted({1: 1, 2: 100})]
        process = self.start("sweep", *arguments)
        wait_until(lambda: runner.asks("hang"))
        process.terminate()
        process.wait()
        runner.change()
        self.assertNotEqual(self.best(1)["perfconfig"], "v1:0")
        status = self.sweep(*arguments)
        self.assertEqual(winners_in(status), true_winners([1, 2]))
        self.assertEqual([row["served_perfconfig"] for row in status["results"]], ["v1:0", "v1:0"])

"""What a sweep measures, and what it says."""

import json
import signal
import urllib.parse

from harness import SweepCase, problem, problems, true_winners, wait_until, winners_in
from scripted_runner import size_of, winner_of


class Basics(SweepCase):
    def test_ends_with_a_table_and_stores_the_winner(self) -> None:
        done = self.tiletune("sweep", self.runner().option, *problems([3]))
        self.assertRegex(done.stdout, rf"-m 3 .* {winner_of(3)} +3.00 us +0.008 +\d.\d\dx +12")
        self.assertIn("done, 1/1 problems", done.stderr)
        answer = self.best(3)
        self.assertEqual(
            (answer["perfconfig"], answer["match"], answer["nanoseconds"]), (winner_of(3), "exact", 3000)
        )

    def test_tunes_the_built_in_kernels(self) -> None:
        daemon = self.daemon("--device=cpu")
        [result] = self.sweep(daemon.option, "--device=cpu", "--evals=3", *problems([8]))["results"]
        answer = self.json("best", "--arch=cpu", "--problem", problem(8))
        self.assertEqual(
            (answer["perfconfig"], answer["match"], result["tried"]), (result["perfconfig"], "exact", 3)
        )

    def test_a_daemon_reports_progress_and_keeps_results_over_a_restart(self) -> None:
        runner = self.runner(seconds=0.02)
        daemon = self.daemon(runner.option)
        sweep = daemon.submit(range(1, 4))
        wait_until(lambda: daemon.call(sweep)[1]["eta_seconds"] or daemon.call(sweep)[1]["state"] == "done")
        status = self.sweep(daemon.option, "--resume", sweep.rpartition("/")[2])
        self.assertEqual(winners_in(status), true_winners(range(1, 4)))
        daemon.kill()
        daemon = self.daemon(runner.option)
        self.assertEqual(self.best(2, daemon.option)["perfconfig"], winner_of(2))
        self.assertRegex(self.tiletune("sweeps", daemon.option).stdout, rf"{status['id']} .* done +3/3")

    def test_a_list_as_people_save_it(self) -> None:
        (self.folder / "a list").write_bytes(
            f"\ufeff# shapes\r\n\r\n{problem(1)}\r\n{problem(1)}\r\n{problem(2)}".encode()
        )
        self.assertEqual(winners_in(self.sweep("a list", self.runner().option)), true_winners([1, 2]))

    def test_a_declined_problem_fails_a_sweep_only_if_all_are(self) -> None:
        runner = self.runner(declines=[2])
        results = self.sweep(runner.option, *problems([1, 2]))["results"]
        self.assertEqual([result["state"] for result in results], ["done", "declined"])
        self.assertIn("declined", self.sweep(runner.option, *problems([2]), status=1)["error"])

    def test_detached_it_runs_on_alone(self) -> None:
        runner = self.runner()
        sweep = self.tiletune("sweep", "--detach", runner.option, *problems([1, 2])).stdout.strip()
        wait_until(lambda: self.json("sweeps", sweep)["state"] == "done" and runner.is_gone())
        self.assertEqual(winners_in(self.json("sweeps", sweep)), true_winners([1, 2]))

    def test_ctrl_c_keeps_what_was_measured(self) -> None:
        runner = self.runner(quirks={"2 v1:5": "hang"})
        process = self.start("sweep", "--json", runner.option, *problems([1, 2]))
        wait_until(lambda: runner.asks("hang"))
        process.send_signal(signal.SIGINT)
        status = json.loads(process.communicate()[0])
        self.assertEqual((process.returncode, status["state"], status["done"]), (1, "cancelled", 1))
        self.assertTrue(runner.is_gone())
        self.assertNotEqual(self.best(2)["match"], "exact")
        runner.change()
        self.sweep(runner.option, *problems([1, 2]))
        self.assertEqual(runner.sizes(), {2})
        self.assertLessEqual(len(runner.configs()), 12 - 5 + 1)


class OnlyWhatIsNew(SweepCase):
    def test_a_repeat_measures_nothing(self) -> None:
        for size, options in enumerate(
            (["--space=full"], ["--space=smart"], ["--evals=20"], ["--space=quick"]), 1
        ):
            runner = self.runner(configs=100, kernels=f"set{size}", quirks={"v1:13": "failed"})
            first = self.sweep(runner.option, *problems([size]), *options)
            asked = len(runner.asks())
            second = self.sweep(runner.option, *problems([size]), *options)
            self.assertEqual((len(runner.asks()), winners_in(second)), (asked, winners_in(first)), options)

    def test_a_new_config_meets_only_the_leaders(self) -> None:
        runner = self.runner()
        self.sweep(runner.option, *problems([1]))
        runner.change(configs=13, quirks={"v1:12": 0.97 / 1.12**12})
        self.assertEqual(winners_in(self.sweep(runner.option, *problems([1]))), {1: "v1:12"})
        self.assertEqual(runner.configs(), {"v1:12", winner_of(1)})
        self.assertEqual(self.best(1)["perfconfig"], "v1:12")

    def test_a_winner_under_load_answers_in_spite_of_earlier_cold_races(self) -> None:
        size = 500
        first, second = winner_of(size), winner_of(size, place=1)
        script = {"quirks": {second: 1.08 / 1.12}, "under_load": {first: 1.32, second: 1.2}}
        runner = self.runner(quirks=script["quirks"])
        self.assertEqual(winners_in(self.sweep(runner.option, *problems([size]))), {size: first})
        self.assertFalse(any("sustain" in ask for ask in runner.asks()))
        runner.change(**script)
        again = (runner.option, *problems([size]), "--remeasure")
        self.assertEqual(winners_in(self.sweep(*again, "--no-sustain")), {size: first})
        self.assertFalse(any("sustain" in ask for ask in runner.asks()))

        self.assertEqual(winners_in(self.sweep(*again)), {size: second})
        best = self.best(size)
        self.assertEqual((best["perfconfig"], round(best["nanoseconds"])), (second, 540_000))
        query = urllib.parse.urlencode({"kernels": "mine", "arch": "gfx942", "problem": problem(size)})
        configs = self.daemon().call(f"/v1/measurements?{query}")[1]["configs"]
        rival = next(each for each in configs if each["perfconfig"] == first)
        self.assertEqual(round(rival["nanoseconds"]), 500_000)
        self.assertIn("under load it took 660.0 us against the winner's 648.0", rival["reason"])

        runner.change(**script)
        self.assertEqual(winners_in(self.sweep(runner.option, *problems([size]))), {size: second})
        self.assertEqual(runner.asks(), [])

    def test_retry_failed_and_remeasure_override_what_is_stored(self) -> None:
        runner = self.runner(quirks={winner_of(1): "failed"})
        self.assertEqual(winners_in(self.sweep(runner.option, *problems([1]))), {1: winner_of(1, place=1)})
        runner.change()
        self.sweep(runner.option, *problems([1]), "--retry-failed")
        self.assertEqual(runner.configs(), {winner_of(1), winner_of(1, place=1)})
        self.assertEqual(self.best(1)["perfconfig"], winner_of(1))
        runner.change(quirks={winner_of(1): 2})
        self.sweep(runner.option, *problems([1]), "--remeasure")
        self.assertEqual(len(runner.configs()), 12)
        self.assertEqual(self.best(1)["perfconfig"], winner_of(1, place=1))

    def test_quick_takes_the_first_30_until_there_is_a_list(self) -> None:
        runner = self.runner(configs=50)
        first = self.sweep(runner.option, *problems([1, 2, 3]), "--space=quick")
        self.assertEqual([result["tried"] for result in first["results"]], [30] * 3)
        listed = self.json("list", "--kernels=mine", "--arch=gfx942", "--op=gemm", "--dtype=f16")[
            "perfconfigs"
        ]
        runner.change(configs=50)
        self.sweep(runner.option, *problems([4]), "--space=quick")
        self.assertEqual(runner.configs(), {"v1:0", *listed})

    def test_bf16_checks_only_the_leaders_of_f16(self) -> None:
        runners = [self.runner(configs=40), self.runner(configs=40)]
        both = [*(runner.option for runner in runners), *problems([1]), "--problem", problem(1, "bf16")]
        results = self.sweep(*both)["results"]
        self.assertEqual(
            [(result["how"], result["tried"] <= 5) for result in results],
            [("searched", False), ("merged", True)],
        )
        answer = self.best(1, dtype="bf16")
        self.assertEqual((answer["perfconfig"], answer["match"]), (winner_of(1), "exact"))
        self.assertEqual(self.sweep(*both)["measurements"], 0)
        self.assertEqual([result["tried"] for result in self.sweep(*both, "--no-merge")["results"]], [40, 40])

    def test_an_upgrade_searches_only_where_a_winner_broke_or_slowed(self) -> None:
        sizes = range(1, 51)
        runner = self.runner(configs=40)
        self.sweep(runner.option, *problems(sizes), "--space=full")
        first_asks = len(runner.asks())
        runner.change(configs=40, build="2", quirks={f"7 {winner_of(7)}": "wrong", f"9 {winner_of(9)}": 1.3})
        daemon = self.daemon(runner.option)
        wait_until(lambda: self.best(1, daemon.option)["stale"])

        status = self.sweep(daemon.option, "--stale")
        self.assertEqual(winners_in(status), true_winners(sizes) | {7: winner_of(7, 1), 9: winner_of(9, 1)})
        searched = {size_of(result["problem"]) for result in status["results"] if result["how"] == "searched"}
        self.assertEqual(searched, {7, 9})
        self.assertLess(len(runner.asks()), first_asks / 5)
        answer = self.best(7, daemon.option)
        self.assertEqual((answer["perfconfig"], answer["stale"]), (winner_of(7, 1), False))
        self.assertEqual(self.sweep(daemon.option, "--stale")["total"], 0)

        report = self.tiletune("report", "--kernels=mine", "--arch=gfx942", "--compare", "1", "2", status=1)
        self.assertEqual({size_of(line) for line in report.stdout.splitlines() if " -m " in line}, {7, 9})
        self.tiletune("builds", daemon.option, "--kernels=mine", "--pin=1")
        self.assertEqual(
            {size: self.best(size, daemon.option)["perfconfig"] for size in sizes}, true_winners(sizes)
        )

    def test_the_cross_pass_times_each_leader_on_the_other_problems(self) -> None:
        runner = self.runner(configs=30, quirks={"v1:29": 0.01, "2 v1:29": 0.001})
        self.sweep(runner.option, *problems([1]), "--space=full")
        self.sweep(runner.option, *problems([2]), "--space=full", "--evals=12")
        self.assertEqual(self.best(2)["perfconfig"], winner_of(2))
        runner.change(configs=30, quirks={"v1:29": 0.01, "2 v1:29": 0.001})
        self.assertEqual(winners_in(self.sweep(runner.option, "--cross")), {1: "v1:29", 2: "v1:29"})
        self.assertEqual((runner.sizes(), runner.configs()), ({2}, {"v1:29", winner_of(2)}))

    def test_the_most_wanted_misses(self) -> None:
        runner = self.runner()
        daemon = self.daemon(runner.option)
        self.sweep(daemon.option, *problems([1]))
        for size in (1, 1, 1, 1, 2, 3, 3, 3, 4, 4):
            self.best(size, daemon.option)
        for _ in range(5):
            self.json("best", daemon.option, "--arch=sm_90", "--problem", problem(5))
        self.assertEqual(winners_in(self.sweep(daemon.option, "--misses=2")), true_winners([3, 4]))
        self.assertEqual(winners_in(self.sweep(daemon.option, "--misses=2")), true_winners([2]))


class Refusals(SweepCase):
    def test_of_commands(self) -> None:
        (self.folder / "bad").write_text(f"{problem(1)}\n-t f16 -g 1 -m x -n 1 -k 1\n")
        (self.folder / "empty").write_text("# nothing\n")
        one = problems([1])
        runner = self.runner()
        for arguments, cause in (
            ([], "name what to tune"),
            (["bad"], "bad:2"),
            (["empty"], "empty"),
            (["absent"], "absent"),
            (["--problem=-t f17"], "--problem"),
            ([*one, "--space=all"], "space"),
            ([*one, "--evals=0"], "evals"),
            ([*one, "--timeout=-1"], "timeout"),
            ([*one, "--shard=3/2"], "shard"),
            ([*one, "--arch=gfx90a"], "gfx942"),
            ([*one, "--device=tpu:0"], "tpu:0"),
            ([*one, "--", "--gpus=1"], "--slurm"),
            ([*one, "--slurm", "--", "--array=1,5"], "--array"),
        ):
            self.assertIn(cause, self.tiletune("sweep", runner.option, *arguments, status=2).stderr)
        self.assertEqual(runner.asks(), [])
        self.assertIn("no sweep", self.tiletune("sweeps", "s0", status=1).stderr)
        self.assertIn("ID", self.tiletune("sweeps", "--cancel", status=2).stderr)

    def test_of_requests(self) -> None:
        daemon = self.daemon(self.runner().option)
        one = {"problems": [problem(1)]}
        for body, cause in (
            ([], "object"),
            ({}, "problems"),
            ({"problems": problem(1)}, "problems"),
            ({"problems": [problem(1), 5]}, "problems"),
            ({"problems": [problem(1), "-t f16 -m 0"]}, "problems[1]"),
            (one | {"runner": "true"}, "never named over HTTP"),
            (one | {"evals": 1.5}, "evals"),
            (one | {"seed": [1]}, "seed"),
            (one | {"spcae": "full"}, "spcae"),
            (one | {"arch": "sm_90"}, "gfx942"),
        ):
            code, reply = daemon.call("/v1/sweeps", "POST", body)
            self.assertEqual(code, 400, body)
            self.assertIn(cause, reply["detail"])
        self.assertEqual(daemon.call("/v1/sweeps/s0", "DELETE")[0], 404)
        self.assertEqual(daemon.call("/v1/sweeps"), (200, {"sweeps": []}))
        self.assertIn(
            "serve", self.tiletune("sweep", daemon.option, "--runner=true", *problems([1]), status=2).stderr
        )

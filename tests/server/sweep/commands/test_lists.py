"""Sweeps that time the ranking's and the lists' configs, and the script that measures the embedded tables."""

import subprocess
import sys

from harness import PATIENCE_SECONDS, ROOT, TILETUNE, SweepCase, problem, problems, true_winners, winners_in
from scripted_runner import winner_of

LIST = "list", "--kernels=mine", "--arch=gfx942", "--op=gemm", "--dtype=f16"


def read_snapshot(text):
    """The configs that each problem has a result for, and the weights."""
    configs, results, weights = [], {}, {}
    for kind, *cells in (line.split("\t") for line in text.splitlines()):
        if kind == "series":
            configs = []
        elif kind == "config":
            configs.append(cells[0])
        elif kind == "problem":
            last = cells[0]
            results[last] = {configs[int(cell.partition("=")[0])] for cell in cells[1:]}
        elif kind == "#weight":
            weights[last] = float(cells[0])
    return results, weights


class Lists(SweepCase):
    def results(self):
        return read_snapshot(self.tiletune("export", "--format=snapshot").stdout)[0]

    def test_cross_passes_end_with_a_list_that_was_timed_on_every_problem(self):
        runner = self.runner()
        self.sweep(runner.option, *problems(range(1, 15)), "--space=full", "--evals=3")
        self.sweep(runner.option, *problems(range(15, 21)), "--space=full")
        listed = set(self.json(*LIST)["perfconfigs"])
        self.assertFalse(all(listed <= timed for timed in self.results().values()))

        rounds = [self.sweep(runner.option, "--cross", "--space=quick")["measurements"] for _ in range(4)]
        self.assertGreater(rounds[0], 0)
        self.assertEqual(rounds[-1], 0)
        listed = set(self.json(*LIST)["perfconfigs"])
        self.assertTrue(all(listed <= timed for timed in self.results().values()))

    def test_a_cross_pass_times_the_list_on_a_problem_that_no_training_has_seen(self):
        runner = self.runner()
        self.sweep(runner.option, *problems(range(1, 21)), "--space=full")
        self.sweep(runner.option, *problems([21]), "--space=full", "--evals=3")
        self.sweep(runner.option, "--cross", "--space=quick")
        self.assertLessEqual(set(self.json(*LIST)["perfconfigs"]), self.results()[problem(21)])

    def test_ranked_takes_nothing_from_a_sweep_without_a_list(self):
        sweep = "--device=cpu", "--space=quick", *problems([64])
        tried = self.sweep(*sweep, "--db=plain.db")["results"][0]["tried"]
        self.assertGreater(tried, 2)
        self.assertEqual(self.sweep(*sweep, "--ranked=2")["results"][0]["tried"], tried)

    def test_ranked_adds_the_configs_that_suit_the_problem(self):
        runner = self.runner()
        self.sweep(runner.option, *problems([100]), "--space=full")
        runner.change()
        self.sweep(runner.option, *problems([101]), "--space=quick", "--ranked=4")
        self.assertEqual(runner.configs(), {"v1:0", *(winner_of(100, place) for place in range(4))})
        self.assertIn("ranked: ", self.tiletune("sweep", *problems([1]), "--ranked=0", status=2).stderr)

    def test_a_new_config_races_the_winner_alone(self):
        near = {winner_of(1, place): 1.12**-place * (1 + place / 50) for place in (1, 2)} | {
            "v1:12": 1.12**-12 * 1.08
        }
        runner = self.runner(quirks=near)
        self.sweep(runner.option, *problems([1]), "--space=full")
        runner.change(configs=13, quirks=near)
        self.assertEqual(
            winners_in(self.sweep(runner.option, *problems([1]), "--space=full")), true_winners([1])
        )
        self.assertEqual(runner.configs(), {"v1:12", winner_of(1)})

    def test_a_built_in_entry_is_timed_outside_the_space(self):
        small, large = problem(2), problem(2).replace("-m 2 -n 64 -k 64", "-m 160 -n 320 -k 600")
        self.sweep("--device=cpu", "--space=full", f"--problem={small}")
        self.database.rename(self.folder / "small.db")
        space = read_snapshot(self.tiletune("export", "--format=snapshot", "--db=small.db").stdout)[0][small]
        self.sweep("--device=cpu", "--space=full", f"--problem={large}")
        outside = sorted(self.results()[large] - space)[0]

        snapshot = self.tiletune("export", "--format=snapshot").stdout.splitlines()
        head = [line for line in snapshot if not line.startswith(("config", "problem"))]
        (self.folder / "lent").write_text("\n".join([*head, f"config\t{outside}", f"problem\t{large}\t0=1"]))
        self.database.unlink()
        self.tiletune("import", "lent")
        self.sweep("--device=cpu", "--space=quick", f"--problem={small}")
        measured = self.tiletune("export", "--format=snapshot").stdout
        self.assertIn(outside, read_snapshot(measured)[0][small])


class MeasureTables(SweepCase):
    def measure(self, *arguments):
        command = [
            sys.executable,
            "-B",
            ROOT / "scripts/measure-tables",
            self.folder / "new.snapshot",
            *arguments,
        ]
        environment = self.environment | {"TILETUNE": TILETUNE}
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
        )

    def test_it_stops_at_its_budget_and_goes_on_from_there(self):
        runner = self.runner(configs=4, seconds=0.05)
        done = self.measure("1", "--budget=6", runner.option)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("the budget ended the search", done.stdout)

        runner.change(configs=4)
        done = self.measure("1", runner.option)
        self.assertIn("the lists rest on measurements alone", done.stdout, done.stderr)
        results, weights = read_snapshot((self.folder / "new.snapshot").read_text())
        self.assertEqual(len(results), 25)
        self.assertGreater(len(set(weights.values())), 2)

        runner.change(configs=4)
        self.assertEqual(self.measure("1", runner.option).returncode, 0)
        self.assertEqual(runner.asks(), [])

        runner.change(configs=4, build="2")
        self.assertEqual(self.measure("1", runner.option).returncode, 0)
        self.assertEqual(
            {ask["problem"].replace("e4m3fnuz", "fp8") for ask in runner.asks()},
            {each.replace("e4m3fnuz", "fp8") for each in results},
        )

    def test_a_budget_that_allows_no_measurement_is_named(self):
        for budget in ("0.001", "1"):
            done = self.measure("1", f"--budget={budget}", self.runner(seconds=30).option)
            self.assertEqual(done.returncode, 1)
            self.assertIn("nothing was measured", done.stderr)

    def test_a_refused_option_is_named(self):
        done = self.measure("1", "--evils=3")
        self.assertEqual(done.returncode, 1)
        self.assertIn("--evils", done.stderr)

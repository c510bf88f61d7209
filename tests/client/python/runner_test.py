"""tiletune.runner, and the example that the docs show."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tiletune.runner import config_of, flags_of, perfconfig_of

ROOT = Path(__file__).resolve().parents[3]


class RunnerTest(unittest.TestCase):
    def test_a_config_keeps_its_values_and_their_kinds(self):
        config = {
            "tma": True,
            "block": 128,
            "shift": -1,
            "eps": 1e-05,
            "type": "e4m3",
            "a": "inf",
            "b": "1_0",
        }
        self.assertEqual(repr(config_of(perfconfig_of(config))), repr(config))

    def test_a_named_problems_value_may_start_with_a_dash(self):
        self.assertEqual(flags_of("-op scan -axis -1 -n 8"), {"op": "scan", "axis": "-1", "n": "8"})

    def test_the_example_tunes(self):
        example = ROOT / "examples/runners/sort.py"
        with tempfile.TemporaryDirectory() as folder:
            runner = shlex.join([sys.executable, str(example)])
            options = [f"--db={folder}/db", "--problem=-op sort -n 1000", f"--runner={runner}", "--json"]
            done = subprocess.run(
                [os.environ["TILETUNE"], "sweep", *options], capture_output=True, check=True
            )
        (result,) = json.loads(done.stdout)["results"]
        self.assertEqual((result["tried"], result["wrong"], result["failed"]), (3, 0, 0))
        self.assertIn(result["config"]["kind"], ("quicksort", "heapsort", "stable"))

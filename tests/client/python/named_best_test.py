"""`best` for named problems, as a caller that tunes what it lacks uses it."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import tiletune

PROGRAM = os.environ["TILETUNE"]
RUNNER = shlex.join(
    [sys.executable, "-BS", str(Path(__file__).parents[2] / "server/service/named_runner.py"), "kinds", "one"]
)
SMALL = "use_tma=False,block_m=128,acc2=tl.float32,scale=0.5,shift=-2"
LARGE = SMALL.replace("False", "True")


class NamedBestTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.database = str(Path(folder.name) / "test.db")

    def check_sees_each_sweep_at_once(self) -> None:
        def ask(size: int) -> tiletune.Answer:
            problem = f"-op scan -n {size}"
            return tiletune.best(problem, "gfx942", kernels="mine", build="one", candidates=[SMALL, LARGE])

        def sweep(size: int) -> None:
            command = [PROGRAM, "sweep", "--runner", RUNNER, f"--problem=-op scan -n {size}"]
            subprocess.run(
                command + ["--here"] * ("TILETUNE_SERVER" in os.environ), check=True, capture_output=True
            )

        self.assertRaises(LookupError, ask, 1)
        sweep(1)
        self.assertEqual(ask(1), (SMALL, "exact", False))
        self.assertEqual(ask(500), (SMALL, "predicted", False))
        sweep(500)
        self.assertEqual(ask(500), (LARGE, "exact", False))
        self.assertEqual(
            repr(ask(500).config),
            "{'use_tma': True, 'block_m': 128, 'acc2': 'tl.float32', 'scale': 0.5, 'shift': -2}",
        )

    def test_from_a_database(self) -> None:
        with mock.patch.dict(os.environ, TILETUNE_DB=self.database):
            self.check_sees_each_sweep_at_once()

    def test_from_a_daemon(self) -> None:
        command = [PROGRAM, "serve", "--db", self.database, "--device", "none", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as daemon:
            assert daemon.stdout is not None
            try:
                with mock.patch.dict(os.environ, TILETUNE_SERVER=daemon.stdout.readline().strip()):
                    self.check_sees_each_sweep_at_once()
            finally:
                daemon.terminate()

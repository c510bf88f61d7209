"""Background compilation and `tiletune compile --cache`, on an emulated GPU whose compiler can be held."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import emulated_scenes

PROGRAM = Path(os.environ.get("TILETUNE", Path(__file__).resolve().parents[3] / "build" / "tiletune"))


def run(folder, *command):
    variables = {
        "ROCM_PATH": str(PROGRAM.parent / "stand-in-rocm"),
        "TILETUNE_CACHE": str(folder / "cache"),
        "STAND_IN_HOLD": str(folder / "hold"),
        "HIP_VISIBLE_DEVICES": "0,1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=240)


def fill_cache(folder, *arguments):
    return run(folder, PROGRAM, "compile", "--arch", "gfx1201", "--cus", "2", "--json", "--cache", *arguments)


class BackgroundTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.filled = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.filled)
        (cls.filled / "list").write_text(emulated_scenes.FIRST_PROBLEMS + "-op rmsnorm -rows 4\n")
        cls.filling = fill_cache(cls.filled, cls.filled / "list")
        assert cls.filling.returncode == 0, cls.filling.stderr

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        shutil.copytree(self.filled / "cache", self.folder / "cache")

    def play(self, *scene):
        """Returns whether the scene added to the cache."""
        before = set((self.folder / "cache").glob("*.code"))
        result = run(self.folder, sys.executable, "-B", emulated_scenes.__file__, *scene)
        self.assertEqual(result.returncode, 0, result.stderr)
        return set((self.folder / "cache").glob("*.code")) != before

    def test_a_filled_cache_has_all_that_the_library_asks_for(self):
        facts = json.loads(self.filling.stdout)
        self.assertEqual((facts["problems"], facts["skipped"]), (2, 1))
        self.assertEqual(facts["compiled"], facts["kernels"])
        self.assertIn("skipped '-op rmsnorm", self.filling.stderr)
        self.assertFalse(self.play("first_sizes"))
        self.assertEqual(json.loads(fill_cache(self.folder, self.filled / "list").stdout)["compiled"], 0)

    def test_filling_names_what_is_wrong(self):
        line = "-t f32 -m 8 -n 8 -k 8"
        for cause, arguments in (
            ("needs files of problems", ()),
            ("cannot go with --out", ("--problem", line, "--out", "x")),
            ("TILETUNE_DB was passed over", ("--problem", line, "--db", self.folder / "absent.db")),
            ("skipped", ("--problem", "-op rmsnorm -rows 4")),
        ):
            result = fill_cache(self.folder, *arguments)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(cause, result.stderr)

    def test_new_sizes_run_on_loaded_kernels(self):
        self.assertFalse(self.play("new_sizes_run_while_nothing_can_compile"))

    def test_only_graphs_and_deterministic_calls_wait_and_the_others_switch_by_themselves(self):
        self.assertTrue(self.play("who_waits_for_the_final_kernel"))

    def test_a_plan_waits_unless_background_compilation_is_on(self):
        self.play("off_by_default")

    def test_exit_lets_a_compilation_finish(self):
        self.assertTrue(self.play("fork_and_exit_while_compiling", "exit"))

    def test_fork_lets_a_compilation_finish_and_the_child_exits(self):
        self.assertTrue(self.play("fork_and_exit_while_compiling", "fork"))

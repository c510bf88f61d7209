"""A case that raises, crashes or hangs must not cost the others their results."""

import contextlib
import io
import os
import sys
import time
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "scripts" / "bench"))

from stages import Workers


def stages(name, factor):
    yield len(name)
    if name == "raises":
        sys.stderr = io.StringIO()
        raise RuntimeError(name)
    if name == "crashes":
        os._exit(7)
    if name == "hangs":
        time.sleep(600)
    yield factor * len(name)
    yield name


class Stages(unittest.TestCase):
    def test_the_other_cases_go_on(self):
        names = ["raises", "crashes", "hangs", "good"]
        with Workers(stages, names, 10) as workers, contextlib.redirect_stderr(io.StringIO()) as errors:
            self.assertEqual(workers.in_turn(60), {name: len(name) for name in names})
            self.assertEqual(workers.together(2), {"good": 40})
            self.assertEqual(workers.in_turn(60), {"good": "good"})
        self.assertEqual(workers.failed, names[:3])
        self.assertIn("crashes failed: its process ended with status 7", errors.getvalue())
        self.assertIn("hangs failed: it took more than 2 s", errors.getvalue())

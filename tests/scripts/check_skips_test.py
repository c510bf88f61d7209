"""scripts/check-skips, on what the real ctest reports of tests that skip in each way."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TILETUNE_BUILD_DIR"])
RUN = ROOT / "tests/support/run-python-test"
FILES = {
    "one_test.py": """import unittest
class Case(unittest.TestCase):
    def test_passes(self): pass
    def test_skips(self): self.skipTest("no unicorn")
""",
    "module_test.py": """import unittest
from one_test import Case
def setUpModule(): raise unittest.SkipTest("no unicorn")
class Own(Case): pass
""",
    "empty_test.py": "",
}
WITH_MESSAGE = {
    "GoogleTest": f'"{BUILD}/skipping_program"',
    "unittest": f'"{RUN}" unittest one_test',
    "unittest module": f'"{RUN}" unittest module_test.Own',
    "pytest": f'"{RUN}" pytest one_test.py',
    "script": 'echo "SKIPPED: no unicorn"',
}


class CheckSkips(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        for name, text in FILES.items():
            (self.folder / name).write_text(text)

    def run_ctest(self, command: str, properties: str = "TIMEOUT 60") -> None:
        (self.folder / "CTestTestfile.cmake").write_text(
            f"add_test(other true)\nadd_test(it {command})\n"
            f"set_tests_properties(it PROPERTIES {properties})\n"
        )
        subprocess.run(["ctest", "--output-junit", "results.xml"], cwd=self.folder, capture_output=True)

    def assert_check(self, allowed: str, status: int, text: str) -> None:
        (self.folder / "allowed.txt").write_text(allowed)
        words = [sys.executable, str(ROOT / "scripts/check-skips"), "results.xml", "--allowed=allowed.txt"]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        self.assertIn(text, done.stdout + done.stderr)
        self.assertEqual(done.returncode, status)

    def test_a_skip_must_be_listed_with_its_test_and_message(self) -> None:
        for kind, command in WITH_MESSAGE.items():
            with self.subTest(kind):
                self.run_ctest(command)
                self.assert_check("it | no dragon | why\nother | no unicorn | why", 1, "it | no unicorn\n")
                self.assert_check("i* | no uni* | why", 0, "1 skips in 2 tests")

    def test_a_skip_without_a_message_fails(self) -> None:
        for command, properties, text in (
            ('sh -c "exit 77"', "SKIP_RETURN_CODE 77", "status is notrun"),
            ("true", "DISABLED ON", "status is disabled"),
            (f'"{sys.executable}" -m unittest one_test', "TIMEOUT 60", "skipped=1"),
            (f'"{RUN}" unittest empty_test', "TIMEOUT 60", "Ran 0 tests"),
            ("seq 10000", "TIMEOUT 60", "cut short"),
        ):
            with self.subTest(text):
                self.run_ctest(command, properties)
                self.assert_check("it | no unicorn | why", 1, text)

    def test_a_run_without_skips_passes(self) -> None:
        self.run_ctest(f'"{RUN}" unittest one_test.Case.test_passes')
        self.assert_check("", 0, "0 skips in 2 tests")

    def test_an_entry_needs_a_reason(self) -> None:
        self.run_ctest("true")
        self.assert_check("it | no unicorn", 1, "allowed.txt:1: expected")

    def test_missing_results_fail(self) -> None:
        self.assert_check("", 1, "results.xml")

"""The decorator's compilers, with Triton's real compiler and no GPU."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import tiletune
import torch
import triton
import triton.language as tl
from tiletune.triton._arguments import Arguments
from tiletune.triton._compilers import Compilers
from tiletune.triton._errors import Rejected, Untunable
from triton.backends.compiler import GPUTarget


def misbehave(*, src, **_):
    """Triton calls this in the process that compiles."""
    if "crashes" in src.constants.values():
        os.kill(os.getpid(), signal.SIGKILL)
    if "hangs" in src.constants.values():
        time.sleep(3600)


@triton.jit
def kernel(x, flaw: tl.constexpr):
    tl.static_assert(flaw != "refuses")
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    if flaw == "reads_addresses":
        x = tl.load(x.to(tl.pointer_type(tl.int64))).to(tl.pointer_type(tl.float32))
    tile = tl.load(x + at)
    tl.store(x + at, tl.dot(tile, tile, input_precision="tf32" if flaw == "rounds" else "ieee"))


def load_tests(_loader, tests, _pattern):
    """A process in which other tests have turned Triton's interpreter on cannot compile."""
    if "TRITON_INTERPRET" not in os.environ:
        return tests
    package = Path(tiletune.__file__).parents[1]
    command = [
        "env",
        "-u",
        "TRITON_INTERPRET",
        f"PYTHONPATH={package}",
        sys.executable,
        "-m",
        "unittest",
        __name__,
    ]
    return unittest.FunctionTestCase(lambda: subprocess.run(command, cwd=Path(__file__).parent, check=True))


class Compiling(unittest.TestCase):
    def compilers_for(self, target, timeout=120, jobs=2, guesses=()):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(
            mock.patch.dict(os.environ, TRITON_CACHE_DIR=cache, TILETUNE_COMPILE_JOBS=str(jobs))
        )
        driver = SimpleNamespace(
            get_current_device=lambda: 0, get_current_target=lambda: target, launcher_cls=lambda *_: None
        )
        stack.enter_context(mock.patch.object(triton.runtime.driver, "_active", driver))
        stack.enter_context(mock.patch.object(triton.knobs.compilation, "listener", misbehave))
        x = torch.zeros(256)
        arguments = Arguments(x)
        compilers = Compilers(
            kernel,
            arguments,
            lambda flaw: arguments.dumps(((x,), {"flaw": flaw})),
            lambda: iter(guesses),
            timeout,
        )
        return stack.enter_context(contextlib.closing(compilers))

    def test_gives_machine_code_for_both_vendors(self):
        for target, suffix in (
            (GPUTarget("cuda", 90, 32), ".cubin"),
            (GPUTarget("hip", "gfx942", 64), ".hsaco"),
        ):
            binary = self.compilers_for(target).result("none")
            files = {Path(path).suffix: Path(path) for path in binary.files.values()}
            self.assertEqual(files.keys(), {".json", suffix})
            self.assertEqual(files[suffix].read_bytes()[:4], b"\x7fELF")
            self.assertEqual(binary.signature, {"x": "*fp32", "flaw": "constexpr"})
            self.assertFalse(binary.coarse_types)

    def test_a_compiler_that_fails_costs_its_config_while_the_others_go_on(self):
        compilers = self.compilers_for(GPUTarget("cuda", 90, 32))
        compilers.queue(["hangs", "crashes", "refuses", "reads_addresses", "rounds"], first=True)
        with self.assertRaisesRegex(Rejected, "failed.*crashed"):
            compilers.result("crashes")
        with self.assertRaisesRegex(Rejected, "inapplicable.*static_assert"):
            compilers.result("refuses")
        with self.assertRaisesRegex(Untunable, "reads addresses"):
            compilers.result("reads_addresses")
        self.assertEqual(compilers.result("rounds").coarse_types, {torch.float16})

    def test_a_guess_that_was_paused_for_a_wanted_config_goes_on(self):
        compilers = self.compilers_for(GPUTarget("cuda", 90, 32), jobs=4, guesses=["first", "second"])
        compilers.queue([], first=False)
        results = [compilers.result(flaw) for flaw in ("wanted", "second", "first")]
        self.assertEqual(len({binary.hash for binary in results}), 3)

    def test_a_compiler_that_hangs_is_stopped(self):
        with self.assertRaisesRegex(Rejected, "still compiling after 0.5 s"):
            self.compilers_for(GPUTarget("cuda", 90, 32), timeout=0.5).result("hangs")

"""Small Triton kernels with planted faults. They run on the first GPU, or else in Triton's interpreter."""

import json
import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported.

import tiletune  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

# Right configs make this many passes, so that the faulty ones are faster by far.
PASSES = tl.constexpr(64 if DEVICE == "cuda" else 3)


@triton.jit
def double(x, out, n, block: tl.constexpr, flaw: tl.constexpr = "none"):
    at = tl.program_id(0) * block + tl.arange(0, block)
    if flaw == "none":
        for _ in range(PASSES):
            tl.store(out + at, 2 * tl.load(x + at, at < n, volatile=True), at < n)
    elif flaw == "wrong":
        tl.store(out + at, 2.125 * tl.load(x + at, at < n), at < n)
    elif flaw == "skips_last":
        tl.store(out + at, 2 * tl.load(x + at, at < n), at < n - 1)
    elif flaw == "overruns":
        tl.store(out + at, 2 * tl.load(x + at, at < n, 0), at <= n)
    elif flaw == "underruns":
        tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)
        tl.store(out - 1, 0)
    elif flaw == "writes_input":
        tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)
        tl.store(x + at, 0, at == 3)
    elif flaw == "faults":
        tl.store(out + at.to(tl.int64) - (1 << 50), 0)
    elif flaw == "hangs":
        while tl.load(x, volatile=True) != 12345:
            tl.store(out, 0)


@triton.jit
def increment(x, n, block: tl.constexpr, step: tl.constexpr = 1):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(x + at, tl.load(x + at, at < n) + step, at < n)


@triton.jit
def total(x, out, n, block: tl.constexpr, atomic: tl.constexpr = True):
    at = tl.program_id(0) * block + tl.arange(0, block)
    part = tl.sum(tl.load(x + at, at < n, 0))
    if atomic:
        tl.atomic_add(out, part)
    else:
        tl.store(out, part)


def grid(config):
    return (triton.cdiv(config["n"], config["block"]),)


def configs(*flaws, block=64):
    return [triton.Config({"block": block, "flaw": flaw}) for flaw in flaws]


def blocks(*sizes, **options):
    return [triton.Config({"block": size}, **options) for size in sizes]


def values(n=100, dtype=torch.float32):
    return (torch.arange(n, device=DEVICE) % 17 + 1).to(dtype)


def descriptor_of(matrix):
    return TensorDescriptor.from_tensor(matrix, [1, 16])


def tuned(kernel, candidates, **options):
    return tiletune.triton.autotune(configs=candidates, key=["n"], **options)(kernel)


class TritonCase(unittest.TestCase):
    """Each test has a database of its own, and fails on a warning that it does not expect."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        places = {"TILETUNE_DB": str(self.folder / "tiletune.db"), "TILETUNE_LOCK_DIR": folder.name}
        for context in (mock.patch.dict(os.environ, places), warnings.catch_warnings()):
            context.__enter__()
            self.addCleanup(context.__exit__, None, None, None)
        warnings.filterwarnings("ignore", module="triton")
        warnings.simplefilter("error", tiletune.TiletuneWarning)

    def command(self, *arguments):
        done = subprocess.run([os.environ["TILETUNE"], *arguments, "--json"], capture_output=True, check=True)
        return json.loads(done.stdout)

    def assert_doubles(self, kernel, n=100, out=None):
        """Gives how the config was chosen."""
        x = values(n)
        out = torch.zeros_like(x) if out is None else out
        kernel[grid](x, out, n)
        self.assertTrue(torch.equal(out, 2 * values(n)))
        self.assertTrue(torch.equal(x, values(n)))
        return list(kernel.chosen.values())[-1]

#!/usr/bin/env python3
"""A runner that tunes a Triton gemm. It needs PyTorch, Triton and a GPU.

    tiletune sweep problems.txt --device all --runner 'python3 examples/runners/triton_gemm.py'

Its problems are tiletune's own gemms. For a Triton kernel in a program, tiletune.triton.autotune is simpler.
"""

import functools
import hashlib
import itertools
import math

import torch
import triton
import triton.language as tl
from runner import Message, describe_gpu, flags_of, serve
from triton.runtime.errors import OutOfResources

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
GEMM_FLAGS = {"t", "out_datatype", "transA", "transB", "g", "m", "n", "k"}
# Each field's first value is the default's.
CHOICES = {
    "block_m": (128, 16, 32, 64, 256),
    "block_n": (128, 32, 64, 256),
    "block_k": (64, 32, 128),
    "group_m": (8, 1),
    "num_warps": (4, 8),
    "num_stages": (3, 2, 4, 5),
}
# Twice the largest last-level cache, which is MI300's.
FLUSH_BYTES = 512 << 20
MOST_ACCUMULATORS_PER_WARP = 4096


@triton.jit
def gemm_kernel(  # type: ignore[no-untyped-def]
    a, b, c, m, n, k, a_row, a_column, b_row, b_column,
    block_m: tl.constexpr, block_n: tl.constexpr, block_k: tl.constexpr, group_m: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs walk down a band of group_m tile rows, and so share tiles of B in the cache.
    band_tiles = group_m * tl.cdiv(n, block_n)
    band = tl.program_id(0) // band_tiles
    within = tl.program_id(0) % band_tiles
    height = tl.minimum(group_m, tl.cdiv(m, block_m) - band * group_m)
    rows = (band * group_m + within % height) * block_m + tl.arange(0, block_m)[:, None]
    columns = (within // height) * block_n + tl.arange(0, block_n)[None, :]
    depths = tl.arange(0, block_k)

    batch = tl.program_id(1)
    a_tile = a + batch * m * k + rows * a_row + depths[None, :] * a_column
    b_tile = b + batch * k * n + depths[:, None] * b_row + columns * b_column
    total = tl.zeros((block_m, block_n), tl.float32)
    for done in range(0, k, block_k):
        left = tl.load(a_tile, mask=(rows < m) & (depths[None, :] < k - done), other=0.0)
        right = tl.load(b_tile, mask=(depths[:, None] < k - done) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
        a_tile += block_k * a_column
        b_tile += block_k * b_row
    c_tile = c + batch * m * n + rows * n + columns
    tl.store(c_tile, total.to(c.dtype.element_ty), mask=(rows < m) & (columns < n))


class Operands:
    def __init__(self, problem: str) -> None:
        flags = flags_of(problem)
        self.g, self.m, self.n, self.k = (int(flags[name]) for name in "gmnk")

        def matrices(rows: int, columns: int, transposed: bool) -> torch.Tensor:
            shape = (self.g, columns, rows) if transposed else (self.g, rows, columns)
            values = torch.randn(shape, device="cuda", dtype=TYPES[flags["t"]])
            return values.mT if transposed else values

        self.a = matrices(self.m, self.k, flags["transA"] == "true")
        self.b = matrices(self.k, self.n, flags["transB"] == "true")
        self.c = matrices(self.m, self.n, False)
        self.reference = self.a.float() @ self.b.float()
        self.flush = torch.empty(FLUSH_BYTES, device="cuda", dtype=torch.uint8)
        self.errors: dict[str, float] = {}

    def launch(self, config: dict[str, int]) -> None:
        tiles = math.ceil(self.m / config["block_m"]) * math.ceil(self.n / config["block_n"])
        strides = (*self.a.stride()[1:], *self.b.stride()[1:])
        gemm_kernel[tiles, self.g](self.a, self.b, self.c, self.m, self.n, self.k, *strides, **config)

    def error(self, config: dict[str, int]) -> float:
        """The largest difference from the reference over its largest value. It is NaN if any is unwritten."""
        self.c.fill_(math.nan)
        self.launch(config)
        return float((self.c.float() - self.reference).abs().max() / self.reference.abs().max())

    def nanoseconds(self, config: dict[str, int], samples: int) -> list[float]:
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(samples)]
        for start, stop in events:
            self.flush.zero_()  # It also keeps the GPU busy while Python gets to the launch.
            start.record()
            self.launch(config)
            stop.record()
        torch.cuda.synchronize()
        return [1e6 * start.elapsed_time(stop) for start, stop in events]


operands_of = functools.lru_cache(maxsize=1)(Operands)


def describe(_: Message) -> Message:
    source = hashlib.sha256(gemm_kernel.src.encode()).hexdigest()[:8]
    return {
        "kernels": "triton-gemm",
        "build": f"{source}+triton-{triton.__version__}",
        "method": "flushed-events",
        "fields": list(CHOICES),
        "device": describe_gpu(),
    }


def all_configs() -> list[dict[str, int]]:
    configs = (dict(zip(CHOICES, values, strict=True)) for values in itertools.product(*CHOICES.values()))
    return [
        config
        for config in configs
        if config["block_m"] * config["block_n"] <= MOST_ACCUMULATORS_PER_WARP * config["num_warps"]
    ]


def space(ask: Message) -> Message:
    flags = flags_of(ask["problem"])
    if set(flags) != GEMM_FLAGS or flags["t"] not in TYPES or flags["out_datatype"] != flags["t"]:
        return {"perfconfigs": [], "reason": "this kernel is a plain gemm in f16 or bf16"}
    g, m, n, k = (int(flags[name]) for name in "gmnk")
    if g * max(m * k, k * n, m * n) >= 2**31 or g >= 2**16:
        return {"perfconfigs": [], "reason": "this kernel's offsets have 32 bits, and its batch 16"}
    return {"perfconfigs": ["v1:" + ",".join(map(str, config.values())) for config in all_configs()]}


def measure(ask: Message) -> Message:
    perfconfig = ask["perfconfig"]
    config = dict(zip(CHOICES, map(int, perfconfig.removeprefix("v1:").split(",")), strict=True))
    try:
        operands = operands_of(ask["problem"])
        if perfconfig not in operands.errors:
            operands.errors[perfconfig] = operands.error(config)
        error = operands.errors[perfconfig]
        if not error <= 2 * torch.finfo(operands.c.dtype).eps:
            return {"status": "wrong", "reason": f"the result is off by {error:.3g} of its largest value"}
        return {"status": "ok", "nanoseconds": operands.nanoseconds(config, ask["samples"])}
    except torch.cuda.OutOfMemoryError:
        return {"status": "busy", "reason": "the GPU is out of memory"}
    except OutOfResources as cause:
        return {"status": "inapplicable", "reason": str(cause)}
    # Any other exception ends the process. That fails this config, and the sweep starts a new one.


if __name__ == "__main__":
    torch.backends.cuda.matmul.allow_tf32 = False
    serve(describe=describe, space=space, measure=measure)

"""What every contest has: random inputs, and the calls by which tiletune and its peers compute a problem."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tiletune
import torch
from suite import Problem

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "e4m3": torch.float8_e4m3fn,
    "i8": torch.int8,
    "i32": torch.int32,
}
DEVICE = "cuda"  # Also ROCm's name for a GPU.
# ROCm reports L2 alone, and the Infinity Cache behind it holds up to this much.
INFINITY_CACHE_BYTES = 256 << 20
# Every set is a launch in every graph. With this limit, inputs of a few hundred kilobytes stay in the cache.
MOST_SETS = 256

# Computes the problem on one of the input sets.
Call = Callable[[int], torch.Tensor]


@dataclass(frozen=True)
class Contest:
    sets: int
    # tiletune's call with a perfconfig, or with the stored winner.
    ours: Callable[[str | None], Call]
    peers: dict[str, Call]
    # How far two rounded results may differ. Only a sanity check: a sweep verifies against a reference.
    tolerance: float
    # Lists further peers, of which only the fastest few race.
    algorithms: Callable[[], dict[str, Call]] = dict
    # A slow call that tiletune's result must agree with. With one, tiletune is timed even without a peer.
    reference: Call | None = None
    # The problem's stored winner, where the call cannot name the problem: it knows no mean lengths.
    winner: str | None = None


def describe_device() -> tuple[str, int]:
    """The GPU's arch and compute units, as a query names them."""
    gpu = torch.cuda.get_device_properties(DEVICE)
    arch = gpu.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{gpu.major}{gpu.minor}"
    return arch, gpu.multi_processor_count


def stored_winner(problem: Problem) -> str | None:
    arch, cus = describe_device()
    answer = tiletune.best(problem.line, arch, cus=cus)
    return answer.perfconfig if answer.match == "exact" else None


def require_known_flags(problem: Problem, known: set[str]) -> None:
    """A flag that was ignored would time another problem under this one's name."""
    for flag, value in problem.flags.items():
        if flag not in known:
            raise ValueError(f"the race has no peer for -{flag} {value}")


def dtype_of(name: str) -> torch.dtype:
    """As in tiletune, fp8 is the chip's own encoding: fnuz on CDNA3, and OCP everywhere else."""
    if name != "fp8":
        return TYPES[name]
    is_cdna3 = torch.version.hip and torch.cuda.get_device_properties(DEVICE).gcnArchName.startswith("gfx94")
    return torch.float8_e4m3fnuz if is_cdna3 else torch.float8_e4m3fn


def with_library(prefer: Callable[[str], Any], library: str, call: Call) -> Call:
    """`prefer` is one of torch.backends.cuda's switches, which ignore a library that they cannot use."""

    def preferring(i: int) -> torch.Tensor:
        if prefer(library).name.lower() != library:
            raise RuntimeError("this PyTorch does not offer it on this GPU")
        return call(i)

    return preferring


def blas_peers(call: Call) -> dict[str, Call]:
    """ROCm has two libraries, and neither is always the faster."""
    if not torch.version.hip:
        return {"cuBLAS": call}
    prefer = torch.backends.cuda.preferred_blas_library
    return {
        "hipBLASLt": with_library(prefer, "cublaslt", call),
        "rocBLAS": with_library(prefer, "cublas", call),
    }


def count_sets(shapes: list[tuple[int, ...]], dtype: torch.dtype) -> int:
    """Enough that a set has left the last-level cache before its next turn."""
    set_bytes = sum(math.prod(shape) for shape in shapes) * dtype.itemsize
    cache_bytes = (
        INFINITY_CACHE_BYTES if torch.version.hip else torch.cuda.get_device_properties(DEVICE).L2_cache_size
    )
    return min(max(2, 3 * int(cache_bytes) // int(set_bytes) + 1), MOST_SETS)


def random_sets(
    sets: int, shape: tuple[int, ...], dtype: torch.dtype, deviation: float = 1.0
) -> list[torch.Tensor]:
    """Each starts on a 256-byte boundary, as a tensor of its own would."""
    size = math.prod(shape)
    padded = (sets, -(-size // 256) * 256)
    if dtype.is_floating_point:
        drawn = dtype if dtype.itemsize > 1 else torch.float16
        values = torch.empty(padded, device=DEVICE, dtype=drawn).normal_(0, deviation).to(dtype)
    else:
        values = torch.randint(-128, 128, padded, device=DEVICE, dtype=dtype)
    return [row[:size].view(shape) for row in values]

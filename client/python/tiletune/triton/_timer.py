"""Times launches, in nanoseconds. `prepare` runs before each one, and is not timed."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable

import torch
import triton

HEAD_START_CYCLES = 200_000
MOST_TRIES = 3  # With CUDA_LAUNCH_BLOCKING, no head start is enough.


@functools.cache
def _larger_than_cache() -> torch.Tensor:
    return triton.runtime.driver.active.get_empty_cache_for_benchmark()


def flush_cache() -> None:
    _larger_than_cache().zero_()


def time_on_gpu(prepare: Callable[[], None], launch: Callable[[], None], samples: int) -> list[float]:
    """A sample counts only if it was all queued before it began. If not, it could hold a wait for Python."""
    events = []
    for _ in range(samples):
        for attempt in range(MOST_TRIES):
            began, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            prepare()
            torch.cuda._sleep(HEAD_START_CYCLES << 2 * attempt)
            flush_cache()
            began.record()
            launch()
            end.record()
            if not began.query():
                break
        events.append((began, end))
    torch.cuda.synchronize()
    return [1e6 * began.elapsed_time(end) for began, end in events]


def time_on_cpu(prepare: Callable[[], None], launch: Callable[[], None], samples: int) -> list[float]:
    nanoseconds: list[float] = []
    for _ in range(samples):
        prepare()
        began = time.perf_counter_ns()
        launch()
        nanoseconds.append(time.perf_counter_ns() - began)
    return nanoseconds

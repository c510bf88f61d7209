"""Compiles a Triton kernel in other processes, for a runner that launches it through a library.

The library's function is called with the launches skipped, which shows what they would compile. Workers that
never touch the GPU put that code in Triton's cache on disk, where the real launch finds it. It needs
Triton 3.4 or later.
"""

import importlib
import json
import math
import multiprocessing
import multiprocessing.forkserver
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any
from unittest import mock

import triton

MOST_WORKERS = 16


def compile_kernel(module: str, name: str, request: dict[str, Any], target: Any, timeout: float) -> None:
    kernel = getattr(importlib.import_module(module), name)
    source = triton.compiler.ASTSource(kernel, request["signature"], request["constants"], request["attrs"])
    signal.alarm(math.ceil(timeout))
    try:
        triton.compile(source, target=target, options=request["options"])
    finally:
        signal.alarm(0)


def as_tuples(value: Any) -> Any:
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


class TritonPool:
    """Failures in here cost only time: the launch then compiles the kernel itself, and meets the failure."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        cores = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
        self.workers = max(1, int(os.environ.get("TILETUNE_COMPILE_JOBS", cores)))
        self.jobs: dict[str, Future[None]] = {}
        # The workers are forked from one process, so the library's slow import happens once.
        multiprocessing.set_forkserver_preload([kernel.fn.__module__])
        multiprocessing.forkserver.ensure_running()
        self.executor = self.new_executor()

    def new_executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self.workers, multiprocessing.get_context("forkserver"), os.nice, (10,))

    def has_room(self) -> bool:
        """The queue is kept short, so that an urgent kernel does not wait behind a whole space."""
        return sum(not job.done() for job in self.jobs.values()) < 2 * self.workers

    def start(self, launch: Callable[[], object], timeout: float) -> list[Future[None]]:
        """Starts compiling what `launch` lacks. The kernel does not run, so the results are garbage."""
        needed = []

        def divert(*, fn: Any, compile: dict[str, Any], **_: object) -> bool:
            if fn.jit_function is not self.kernel:
                return False
            if compile["key"] not in self.jobs:
                self.jobs[compile["key"]] = self.submit(compile, timeout)
            needed.append(self.jobs[compile["key"]])
            return True

        def warm_up(*arguments: Any, **options: Any) -> Any:
            return type(self.kernel).run(self.kernel, *arguments, **options | {"warmup": True})

        with triton.knobs.runtime.scope(), mock.patch.object(self.kernel, "run", warm_up):
            triton.knobs.runtime.jit_cache_hook = divert
            launch()
        return needed

    def submit(self, wanted: dict[str, Any], timeout: float) -> Future[None]:
        options = json.loads(wanted["specialization_data"])["options"]
        request = {
            "signature": wanted["signature"],
            "constants": wanted["constants"],
            "attrs": wanted["configs"][0],
            "options": {name: as_tuples(value) for name, value in options.items()},
        }
        target = triton.runtime.driver.active.get_current_target()
        arguments = self.kernel.fn.__module__, self.kernel.fn.__name__, request, target
        try:
            return self.executor.submit(compile_kernel, *arguments, timeout)
        except BrokenProcessPool:  # A compiler crashed or ran out of time.
            self.executor = self.new_executor()
            return self.executor.submit(compile_kernel, *arguments, timeout)

    def close(self) -> None:
        for worker in multiprocessing.active_children():
            worker.kill()
        self.executor.shutdown()

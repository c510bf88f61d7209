"""Compiles a kernel's configs into Triton's cache, in forks of the program, one on each granted core."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch
import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.cache import triton_key
from triton.runtime.errors import OutOfResources

from ._arguments import Arguments, loads
from ._bench import Binary
from ._errors import Rejected, Untunable
from ._processes import Child, ForkServer

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
CORES_FOR_MEASURING = 2
# How Triton's IR shows that a kernel rounds to them. tf32 has the precision of f16.
COARSE_TYPES = {r"xf16>|inputPrecision = tf32\b": torch.float16, r"xbf16>|xf8E": torch.bfloat16}


def compile_jobs() -> int:
    if given := os.environ.get("TILETUNE_COMPILE_JOBS"):
        if not given.isdecimal() or int(given) < 1:
            raise ValueError(f"TILETUNE_COMPILE_JOBS must be a whole number from 1, not {given!r}")
        return int(given)
    quota, period = CPU_QUOTA.read_text().split() if CPU_QUOTA.exists() else ("max", "")
    cpus = len(os.sched_getaffinity(0))
    return cpus if quota == "max" else min(cpus, math.ceil(int(quota) / int(period)))


class _AbsentDriver:
    """Answers what a compilation asks of the GPU's driver, which a fork cannot use."""

    def __init__(self, driver: Any) -> None:
        device, target = driver.get_current_device(), driver.get_current_target()
        self.get_current_device = lambda: device
        self.get_current_target: Callable[[], Any] = lambda: target
        self.get_current_stream = lambda _: 0
        self.launcher_cls = driver.launcher_cls


def _compiled(
    kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_first: bool
) -> Binary | Exception:
    try:
        compiled = kernel.run(*args, grid=None, warmup=True, **kwargs)
        if is_first:  # Configs share the C code that launches them. It can compile while the bench starts.
            triton.runtime.driver.active.launcher_cls(compiled.src, compiled.metadata)
    except Exception as cause:
        is_refusal = isinstance(cause, (CompileTimeAssertionFailure, OutOfResources))
        return Rejected("inapplicable" if is_refusal else "failed", f"{type(cause).__name__}: {cause}")
    operations = compiled.asm.get("ttir", "")
    if "tt.int_to_ptr" in operations:
        return Untunable("it reads addresses from tensors, so it cannot run on copies of its arguments")
    # The bench would read every stage's text, and needs only the metadata and the machine code.
    files = {
        name: path
        for name, path in compiled.metadata_group.items()
        if name.endswith(".json") or isinstance(compiled.asm.get(name.rpartition(".")[2]), bytes)
    }
    types = {dtype for pattern, dtype in COARSE_TYPES.items() if re.search(pattern, operations)}
    return Binary(compiled.src.signature, files, compiled.hash, frozenset(types))


def _serve(kernel: Any, arguments: Arguments, driver: _AbsentDriver, connection: Connection) -> None:
    os.nice(10)
    triton.runtime.driver.set_active(driver)
    kernel.pre_run_hooks = []
    while True:
        job, is_first = connection.recv()
        args, kwargs = loads(job, arguments.tensors, arguments.objects)
        connection.send(_compiled(kernel, args, kwargs, is_first))


@dataclasses.dataclass
class _Job:
    perfconfig: str
    deadline: float  # Infinite while it is paused.


class Compilers:
    """It works only while `wait_for` or `result` runs, so the program's functions stay on its own thread."""

    def __init__(
        self,
        kernel: Any,
        arguments: Arguments,
        job_for: Callable[[str], bytes],
        guesses: Callable[[], Iterator[str]],
        timeout: float,
    ) -> None:
        """`guesses` gives the configs that are likely to be wanted, for the cores that would stand idle."""
        self._job_for = job_for
        self._guesses = guesses
        self._timeout = timeout
        self._jobs = compile_jobs()
        self._queue: list[str] = []
        self._running: dict[Child, _Job] = {}
        self._idle: list[Child] = []
        self._begun: set[str] = set()
        self._wanted: set[str] = set()
        self._results: dict[str, Binary | Exception] = {}
        driver = _AbsentDriver(triton.runtime.driver.active)
        # These hash all of Triton and run its tools, which each fork would do again.
        triton_key()
        triton.compiler.make_backend(driver.get_current_target()).hash()
        self._server = ForkServer.forked(functools.partial(_serve, kernel, arguments, driver))

    def close(self) -> None:
        self._server.close()
        for child in (*self._running, *self._idle):
            child.connection.close()

    def queue(self, perfconfigs: Iterable[str], first: bool) -> None:
        new = list(perfconfigs)
        self._wanted.update(new if first else ())
        self._queue = new + self._queue if first else self._queue + new
        self._schedule()

    def result(self, perfconfig: str) -> Binary:
        if perfconfig not in self._results:
            self.queue([perfconfig], first=True)
        while perfconfig not in self._results:
            self._step((), math.inf)
        result = self._results[perfconfig]
        if isinstance(result, Exception):
            raise result
        return result

    def wait_for(self, files: Sequence[Any], seconds: float) -> list[Any]:
        """Gives those that can be read, or none after that time."""
        deadline = time.monotonic() + seconds
        while not (ready := self._step(files, deadline)) and time.monotonic() < deadline:
            pass
        return ready

    def _step(self, files: Sequence[Any], deadline: float) -> list[Any]:
        soonest = min([deadline, time.monotonic() + 60, *(job.deadline for job in self._running.values())])
        ready = wait([*files, *(child.connection for child in self._running)], soonest - time.monotonic())
        has_news = False
        for child, job in list(self._running.items()):
            if child.connection in ready:
                self._receive(child)
            elif time.monotonic() > job.deadline:
                self._give_up(child, f"it was still compiling after {self._timeout:g} s")
            else:
                continue
            has_news = True
        if has_news:
            self._schedule()
        return [file for file in files if file in ready]

    def _receive(self, child: Child) -> None:
        try:
            if child.has_started() and child.connection.poll():
                result = child.connection.recv()
                self._pause(child, False)  # It may have finished just before it was paused.
                self._results[self._running.pop(child).perfconfig] = result
                self._idle.append(child)
        except (EOFError, ConnectionError):
            if child.pid is None:
                raise Untunable("no process could be started to compile it") from None
            self._give_up(child, "the compiler crashed")

    def _give_up(self, child: Child, reason: str) -> None:
        child.kill()
        self._results[self._running.pop(child).perfconfig] = Rejected("failed", reason)

    def _schedule(self) -> None:
        """The configs that the search waits for come first. Others get the spare cores, or pause."""
        self._queue = [perfconfig for perfconfig in self._queue if perfconfig not in self._begun]
        wanted = sum(job.perfconfig in self._wanted for job in self._running.values())
        for perfconfig in self._queue:
            if perfconfig in self._wanted and wanted < self._jobs:
                wanted += self._start(perfconfig)
        # Two CPUs often share a core, and a batch takes as long as its slowest config.
        spare = self._jobs - CORES_FOR_MEASURING - 2 * wanted
        for child, job in self._running.items():
            is_wanted = job.perfconfig in self._wanted
            self._pause(child, not is_wanted and spare <= 0)
            spare -= not is_wanted
        if spare > 0:
            for perfconfig in itertools.chain(self._queue, self._guesses()):
                if (spare := spare - self._start(perfconfig)) == 0:
                    break

    def _pause(self, child: Child, is_paused: bool) -> None:
        job = self._running[child]
        if child.pid and is_paused != (job.deadline == math.inf):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGSTOP if is_paused else signal.SIGCONT)
            job.deadline = math.inf if is_paused else time.monotonic() + self._timeout

    def _start(self, perfconfig: str) -> bool:
        if perfconfig in self._begun:
            return False
        self._begun.add(perfconfig)
        job = self._job_for(perfconfig)
        child = self._idle.pop() if self._idle else self._server.start_child()
        child.connection.send((job, len(self._begun) == 1))
        self._running[child] = _Job(perfconfig, time.monotonic() + self._timeout)
        return True

"""Compiles a kernel's configs into Triton's cache, in forks of the program, one on each granted core."""

from __future__ import annotations

import functools
import math
import os
import re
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
        self.get_current_target = lambda: target
        self.get_current_stream = lambda _: 0


def _compiled(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Binary | Exception:
    try:
        compiled = kernel.run(*args, grid=None, warmup=True, **kwargs)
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
        args, kwargs = loads(connection.recv(), arguments.tensors, arguments.objects)
        connection.send(_compiled(kernel, args, kwargs))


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
        self._running: dict[Child, tuple[str, float]] = {}
        self._idle: list[Child] = []
        self._begun: set[str] = set()
        self._wanted: set[str] = set()
        self._results: dict[str, Binary | Exception] = {}
        triton_key()  # It hashes all of Triton, which each fork would do again.
        driver = _AbsentDriver(triton.runtime.driver.active)
        self._server = ForkServer.forked(functools.partial(_serve, kernel, arguments, driver))

    def close(self) -> None:
        self._server.close()
        for child in (*self._running, *self._idle):
            child.connection.close()

    def queue(self, perfconfigs: Iterable[str], first: bool) -> None:
        new = list(perfconfigs)
        self._wanted.update(new if first else ())
        self._queue = new + self._queue if first else self._queue + new
        self._start_jobs()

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
        soonest = min([deadline, time.monotonic() + 60, *(limit for _, limit in self._running.values())])
        ready = wait([*files, *(child.connection for child in self._running)], soonest - time.monotonic())
        running = len(self._running)
        for child, (_, limit) in list(self._running.items()):
            if child.connection in ready:
                self._receive(child)
            elif time.monotonic() > limit:
                self._give_up(child, f"it was still compiling after {self._timeout:g} s")
        if len(self._running) < running:
            self._start_jobs()
        return [file for file in files if file in ready]

    def _receive(self, child: Child) -> None:
        try:
            if child.has_started() and child.connection.poll():
                result = child.connection.recv()
                self._results[self._running.pop(child)[0]] = result
                self._idle.append(child)
        except (EOFError, ConnectionError):
            if child.pid is None:
                raise Untunable("no process could be started to compile it") from None
            self._give_up(child, "the compiler crashed")

    def _give_up(self, child: Child, reason: str) -> None:
        child.kill()
        self._results[self._running.pop(child)[0]] = Rejected("failed", reason)

    def _start_jobs(self) -> None:
        # A guess cannot be interrupted, so the configs that the search waits for run beside the guesses.
        while self._queue:
            wanted = sum(perfconfig in self._wanted for perfconfig, _ in self._running.values())
            if (wanted if self._queue[0] in self._wanted else len(self._running)) >= self._jobs:
                return
            self._start(self._queue.pop(0))
        guesses = (perfconfig for perfconfig in self._guesses() if perfconfig not in self._begun)
        while len(self._running) < self._jobs - 2 and (guess := next(guesses, None)):
            self._start(guess)

    def _start(self, perfconfig: str) -> None:
        if perfconfig in self._begun:
            return
        self._begun.add(perfconfig)
        try:
            job = self._job_for(perfconfig)
        except Rejected as rejection:
            self._results[perfconfig] = rejection
            return
        child = self._idle.pop() if self._idle else self._server.start_child()
        child.connection.send(job)
        self._running[child] = perfconfig, time.monotonic() + self._timeout

"""Verifies and times configs in a process of their own, which is started again if one of them kills it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from multiprocessing import reduction
from typing import Any, NamedTuple

import torch
import triton

from . import _bench
from ._bench import Launch, Layout, Start
from ._call import Call
from ._errors import Inconclusive, Rejected, Untunable
from ._processes import Child, ForkServer
from ._shared import SharedBytes

SECONDS_TO_START = 300
# A launch has hung if it takes this many times as long as the first config's, and more than some seconds.
HUNG_AFTER_TIMES = 1000
HUNG_AFTER_SECONDS = 5
ADDRESS_ALIGNMENT = 256

WaitFor = Callable[[Sequence[Any], float], list[Any]]


class Request(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    shared: SharedBytes | None = None


@functools.cache
def _gpu_server(_pid: int) -> ForkServer:
    """It stays for the program's later searches, since importing PyTorch takes seconds."""
    return ForkServer.spawned(_bench.__name__)


class BenchProcess:
    def __init__(self, call: Call, device: torch.device) -> None:
        self._own_server: ForkServer | None = None
        if device.type != "cuda":
            serve = functools.partial(
                _bench.serve, interpreted=call.tuner.kernel, objects=call.arguments.objects
            )
            self._own_server = ForkServer.forked(serve)
        self._device = device
        self._history: list[Request] = []  # What a new process must be told.
        self._child: Child | None = self._start()
        self._told = -1
        self.bound: set[str] = set()

    def _start(self) -> Child:
        try:
            child = (self._own_server or _gpu_server(os.getpid())).start_child()
            child.connection.send(("open", (self._device,), None))
        except ConnectionError:
            _gpu_server.cache_clear()
            raise Untunable("the process that launches configs could not be started") from None
        return child

    def stop(self) -> None:
        if self._child:
            self._child.kill()
        self._child, self._told, self.bound = None, -1, set()

    def close(self) -> None:
        self.stop()
        for request in self._history:
            if request.shared:
                request.shared.file.close()
        if self._own_server:
            self._own_server.close()

    def tell(self, method: str, *arguments: Any, data: Sequence[torch.Tensor] | None = None) -> None:
        """A request that must succeed, and that is repeated to every later process."""
        self._history.append(Request(method, arguments, None if data is None else SharedBytes(data)))

    def ask(self, wait_for: WaitFor, seconds: float, method: str, *arguments: Any) -> Any:
        self._child = self._child or self._start()
        try:
            if self._told < 0:
                self._reply(wait_for, SECONDS_TO_START)
                self._told = 0
            for request in self._history[self._told :]:
                self._send(request)
                self._reply(wait_for, SECONDS_TO_START)
                self._told += 1
        except Rejected as cause:
            raise Untunable(
                f"the process that launches configs could not be set up: {cause.reason}"
            ) from None
        self._send(Request(method, arguments))
        return self._reply(wait_for, seconds)

    def _send(self, request: Request) -> None:
        assert self._child
        with contextlib.suppress(ConnectionError):  # `_reply` notices that it has died.
            self._child.connection.send(
                (request.method, request.arguments, request.shared and request.shared.sizes)
            )
            if request.shared:
                reduction.send_handle(self._child.connection, request.shared.file.fileno(), self._child.pid)

    def _reply(self, wait_for: WaitFor, seconds: float) -> Any:
        assert self._child
        result: Any = Rejected("failed", f"it was still running after {seconds:.3g} s")
        is_usable = False
        try:
            while wait_for([self._child.connection], seconds):
                if self._child.has_started() and self._child.connection.poll():
                    result, is_usable = self._child.connection.recv()
                    break
        except (EOFError, ConnectionError):
            result = Rejected("failed", "it crashed its process")
        if not is_usable:
            self.stop()
        if isinstance(result, Exception):
            raise result
        return result


class Trials:
    """The first config that runs cleanly, and agrees with the reference function if any, is the baseline."""

    def __init__(
        self,
        call: Call,
        configs: Mapping[str, triton.Config],
        bench: BenchProcess,
        launch_of: Callable[[str], Launch],
        wait_for: WaitFor,
    ) -> None:
        self._call = call
        self._configs = configs
        self._bench = bench
        self._launch_of = launch_of
        self._wait_for = wait_for
        self._seconds = call.tuner.timeout  # For one launch.
        self._poisoned: frozenset[int] = frozenset()
        self._referenced: frozenset[int] = frozenset()
        self._replacements: dict[bytes, int] = {}
        self._starts: dict[str, Start] = {}  # Of the verified configs.
        self.has_launched = False
        self.baseline: str | None = None
        self.rejections: dict[str, Rejected] = {}

    def load(self, device: torch.device) -> None:
        arguments, tuner = self._call.arguments, self._call.tuner
        misalignments = [storage.data_ptr() % ADDRESS_ALIGNMENT for storage in arguments.storages]
        unchecked = self._call.views_of(tuner.workspaces)
        tolerances = self._call.tolerances()
        layout = Layout(device, arguments.views, self._call.names, misalignments, unchecked, tolerances)
        self._bench.tell("load", layout, data=arguments.storages)
        if tuner.reference:
            results, self._poisoned = self._call.reference_results()
            self._referenced = frozenset(results)
            contents = [result.reshape(-1).view(torch.uint8) for result in results.values()]
            self._bench.tell("expect", list(results), data=contents)

    def measure(self, perfconfig: str, samples: int) -> list[float]:
        if self.baseline is None:
            self._find_baseline()
        if perfconfig in self.rejections:
            raise self.rejections[perfconfig]
        try:
            if perfconfig not in self._starts:
                self._starts[perfconfig], _ = self._with_hooks("verify", perfconfig, self._poisoned)
            self._bind(perfconfig)
            start = self._starts[perfconfig]
            times: list[float] = self._ask(samples * self._seconds, "time", perfconfig, start, samples)
        except Rejected as rejection:
            self.rejections[perfconfig] = rejection
            raise
        return times

    def _ask(self, seconds: float, method: str, *arguments: Any) -> Any:
        return self._bench.ask(self._wait_for, seconds, method, *arguments)

    def _bind(self, perfconfig: str) -> None:
        if perfconfig not in self._bench.bound:
            self._ask(SECONDS_TO_START, "bind", perfconfig, self._launch_of(perfconfig))
            self._bench.bound.add(perfconfig)

    def _start_of(self, config: triton.Config, poisoned: frozenset[int]) -> Start:
        changes = self._call.run_hooks(config, poisoned)
        replaced = None
        if changes.storages:
            digest = hashlib.sha256(repr(list(changes.storages)).encode())
            for storage in changes.storages.values():
                digest.update(storage.cpu().numpy())
            if digest.digest() not in self._replacements:
                self._bench.tell("remember", list(changes.storages), data=list(changes.storages.values()))
            replaced = self._replacements.setdefault(digest.digest(), len(self._replacements))
        return Start(poisoned, changes.zeroed, replaced, changes.zeroed_by_config)

    def _with_hooks(
        self, method: str, perfconfig: str, poisoned: frozenset[int], *more: Any
    ) -> tuple[Start, Any]:
        config = self._configs[perfconfig]
        start = self._start_of(config, poisoned)
        try:
            self._bind(perfconfig)
            self.has_launched = True
            result = self._ask(self._seconds, method, perfconfig, start, *more)
        except Rejected as rejection:
            self._call.end_hooks(config, RuntimeError(rejection.reason))
            raise
        self._call.end_hooks(config, None)
        return start, result

    def _find_baseline(self) -> None:
        for perfconfig in self._configs:
            if perfconfig not in self.rejections:
                try:
                    return self._adopt(perfconfig)
                except Rejected as rejection:
                    self.baseline, self.rejections[perfconfig] = None, rejection

    def _adopt(self, perfconfig: str) -> None:
        """Also finds the tensors that it only writes. Those are poisoned, so that old values cannot pass."""
        tuner, views = self._call.tuner, self._call.arguments.views
        _, (written, seconds) = self._with_hooks("adopt", perfconfig, self._poisoned)
        self._seconds = min(tuner.timeout, max(HUNG_AFTER_SECONDS, HUNG_AFTER_TIMES * seconds))
        kept = self._call.views_of((*tuner.restore_value, *tuner.workspaces))
        poisoned = self._poisoned
        for view in sorted(set(range(len(views))) - poisoned - kept):
            # An output may hold its result already. Poison in an integer input is likely to cause a fault.
            is_float = views[view].dtype.is_floating_point
            if (view not in self._referenced) if is_float else (view in written or not written):
                poisoned |= self._if_overwritten(perfconfig, view)
        start, _ = self._with_hooks("adopt", perfconfig, poisoned)
        self.baseline = perfconfig
        if not self._ask(tuner.timeout, "is_telling", start):
            raise Inconclusive
        if how := self._ask(self._seconds, "unrepeatable", perfconfig, start):
            raise Untunable(f"its results vary between launches, so name them in workspaces: {how}")
        self._bench.tell("bind", perfconfig, self._launch_of(perfconfig))
        self._bench.tell("adopt", perfconfig, start)
        self._poisoned = poisoned

    def _if_overwritten(self, perfconfig: str, view: int) -> set[int]:
        try:
            _, is_overwritten = self._with_hooks("overwrites", perfconfig, self._poisoned | {view}, view)
        except Rejected:  # The poison made it fault, and its results went with the process.
            self._with_hooks("adopt", perfconfig, self._poisoned)
            return set()
        return {view} if is_overwritten else set()

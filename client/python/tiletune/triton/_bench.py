"""The process that launches configs: guarded copies of a call's tensors, their checks and the timer."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
import triton
from triton.compiler import CompiledKernel
from triton.runtime.errors import OutOfResources

from ._arguments import View, loads
from ._compare import bits_of, difference, has_nonzero, poison, tolerance_for
from ._errors import Rejected, Untunable
from ._shared import mapped
from ._timer import flush_cache, time_on_cpu, time_on_gpu

GUARD_BYTES = 1 << 18


class Layout(NamedTuple):
    device: torch.device
    views: list[View]
    names: list[str]  # Of the views, for reasons.
    misalignments: list[int]  # Of the storages' addresses, which a kernel is compiled for.
    unchecked: frozenset[int]
    tolerances: dict[int, float]  # Of the views that do not take the default.


class Start(NamedTuple):
    """What is done to the call's own values before a launch, in this order. The numbers are views'."""

    poisoned: frozenset[int] = frozenset()
    zeroed: frozenset[int] = frozenset()
    replaced: int | None = None  # A set of storages that was given to `remember`.
    zeroed_in_time: frozenset[int] = frozenset()  # By the config's own hook, which runs in every real call.


class Binary(NamedTuple):
    """A kernel in Triton's cache."""

    signature: dict[str, Any]
    files: dict[str, str]
    hash: str
    coarse_types: frozenset[torch.dtype]  # That it rounds to, whatever its arguments' types.


class Launch(NamedTuple):
    grid: tuple[int, ...]
    values: bytes
    binary: Binary | None  # None in Triton's interpreter.


def _same_bytes(one: torch.Tensor, other: torch.Tensor) -> bool:
    return bool(torch.equal(one.view(torch.int64), other.view(torch.int64)))


class Bench:
    """Its methods are the requests that `Trials` makes. Each storage lies in an arena, between guards."""

    def __init__(self, interpreted: Any, objects: Sequence[object] | None) -> None:
        self._interpreted = interpreted
        self._objects = objects
        self._kernels: dict[str, Callable[[], object]] = {}
        self._coarse_types: dict[str, frozenset[torch.dtype]] = {}
        self._replacements: list[dict[int, torch.Tensor]] = []
        self._reference: dict[int, torch.Tensor] = {}
        self._expected: dict[int, torch.Tensor] = {}  # The arenas that the baseline writes, after it has run.
        self._outputs: set[int] = set()
        self._dirty: set[int] = set()
        self._baseline = ""

    def open(self, device: torch.device) -> None:
        self._is_gpu = device.type == "cuda"
        if self._is_gpu:
            torch.cuda.set_device(device)
            triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device=device))
            flush_cache()

    def load(self, storages: list[torch.Tensor], layout: Layout) -> None:
        self._layout = layout
        self._spans = [
            slice(GUARD_BYTES + shift, GUARD_BYTES + shift + data.numel())
            for data, shift in zip(storages, layout.misalignments, strict=True)
        ]
        # Guards are random, so that neither a copy of another guard nor an update in place leaves one intact.
        guards = torch.Generator().manual_seed(0)
        self._pristine = []
        for data, span in zip(storages, self._spans, strict=True):
            size = span.stop + -span.stop % 8 + GUARD_BYTES
            arena = torch.empty(size, dtype=torch.uint8, device=layout.device)
            for guard in (arena[: span.start], arena[span.stop :]):
                guard.copy_(torch.randint(256, guard.shape, dtype=torch.uint8, generator=guards))
            arena[span] = data
            self._pristine.append(arena)
        self._arenas = [arena.clone() for arena in self._pristine]
        self._tensors = [view.of(self._inside(self._arenas)) for view in layout.views]
        self._writable = [view.compact().of(self._inside(self._arenas)) for view in layout.views]

    def expect(self, results: list[torch.Tensor], views: list[int]) -> None:
        """Takes the reference function's results."""
        for data, view in zip(results, views, strict=True):
            tensor = self._writable[view]
            self._reference[view] = data.to(tensor.device).view(tensor.dtype).view(tensor.shape)

    def remember(self, contents: list[torch.Tensor], storages: list[int]) -> None:
        on_device = (data.to(self._layout.device) for data in contents)
        self._replacements.append(dict(zip(storages, on_device, strict=True)))

    def bind(self, perfconfig: str, launch: Launch) -> None:
        values = loads(launch.values, self._tensors, self._objects)
        if launch.binary is None:
            self._kernels[perfconfig] = lambda: self._interpreted[launch.grid](*values)
            return
        signature = launch.binary.signature
        source = SimpleNamespace(
            signature=signature, constants={}, fn=SimpleNamespace(arg_names=[*signature])
        )
        try:
            kernel = CompiledKernel(source, launch.binary.files, launch.binary.hash)[launch.grid]
        except OutOfResources as cause:
            raise Rejected("inapplicable", str(cause)) from None
        self._kernels[perfconfig] = lambda: kernel(*values)
        self._coarse_types[perfconfig] = launch.binary.coarse_types

    def adopt(self, perfconfig: str, start: Start) -> tuple[set[int], float]:
        """Makes this config's results the expected ones. Gives the views that it writes, and its seconds."""
        self._baseline = perfconfig
        self._expected = {}
        self._reset(start)
        before = {index: self._arenas[index].clone() for index in self._dirty}
        began = time.perf_counter()
        self._launch(perfconfig, start)
        seconds = time.perf_counter() - began
        self._check_guards()
        self._check_views(self._reference)
        earlier = self._inside([before.get(index, arena) for index, arena in enumerate(self._pristine)])
        self._outputs = set(self._reference) | start.poisoned | start.zeroed_in_time
        for index, view in enumerate(self._layout.views):
            if not torch.equal(bits_of(self._tensors[index]), bits_of(view.of(earlier))):
                self._outputs.add(index)
        self._dirty = {
            index for index, arena in enumerate(self._arenas) if not _same_bytes(arena, self._pristine[index])
        }
        self._expected = {index: self._arenas[index].clone() for index in self._dirty}
        return self._outputs, seconds

    def overwrites(self, baseline: str, start: Start, view: int) -> bool:
        """Whether the baseline writes this view, which `start` poisons, whatever was in it."""
        self._reset(start)
        self._launch(baseline, start)
        expected = self._expected_views(self._outputs | {view})
        tensor = self._writable[view]
        untouched = torch.empty_like(tensor)
        poison(untouched)
        is_unwritten = bits_of(tensor) == bits_of(untouched)
        if is_unwritten.all():
            return False
        bits_of(tensor).copy_(bits_of(expected[view]).where(is_unwritten, bits_of(tensor)))
        try:
            self._check_views(expected)
        except Rejected:
            return False
        # An update in place turns poison into poison, which must not pass for an element that is left alone.
        given = self._layout.views[view].compact().of(self._inside(self._pristine))
        return not (is_unwritten & (bits_of(given) != bits_of(expected[view]))).any()

    def is_telling(self, start: Start) -> bool:
        """A wrong config would pass if the results, or all floating-point inputs, are zeros."""
        outputs = self._outputs | self._layout.unchecked
        views = self._expected_views(set(range(len(self._tensors))))
        inputs = [one for view, one in views.items() if view not in outputs and one.dtype.is_floating_point]
        if inputs and not any(map(has_nonzero, inputs)):
            return False
        only_fills = bool(views) and start.poisoned == views.keys()
        return only_fills or any(has_nonzero(views[view]) for view in outputs)

    def unrepeatable(self, baseline: str, start: Start) -> str | None:
        """How a second launch of the baseline differs from its first, as where atomics choose places."""
        self._reset(start)
        self._launch(baseline, start)
        try:
            self._check_views(self._expected_views(self._outputs - self._reference.keys()))
        except Rejected as rejection:
            return rejection.reason
        return None

    def verify(self, perfconfig: str, start: Start) -> None:
        self._reset(start)
        self._launch(perfconfig, start)
        expected = self._expected_views(self._outputs | self._layout.unchecked)
        self._check_views(expected | self._reference)
        # Outputs may differ a little. With the expected ones in their place, nothing at all may differ.
        for view, tensor in expected.items():
            self._writable[view].copy_(tensor)
        for index, arena in enumerate(self._expected_arenas()):
            if not _same_bytes(self._arenas[index], arena):
                self._check_guards()
                raise Rejected("wrong", f"it changes {self._name_of(index)} where the first config does not")
        self._dirty = set(self._expected)

    def time(self, perfconfig: str, start: Start, samples: int) -> list[float]:
        """The nanoseconds of launches of a verified config, each from the same values and a flushed cache."""
        written = set(self._expected) | {self._layout.views[view].storage for view in self._layout.unchecked}
        only_overwrites = self._outputs | self._layout.unchecked <= start.poisoned and not start.zeroed
        start = start._replace(poisoned=frozenset())
        self._reset(start)

        def prepare() -> None:
            if not only_overwrites or start.replaced is not None:
                self._reset(start)
            self._dirty |= written

        timer = time_on_gpu if self._is_gpu else time_on_cpu
        return timer(prepare, lambda: self._enqueue(perfconfig, start), samples)

    def _synchronize(self) -> None:
        if self._is_gpu:
            torch.cuda.synchronize()

    def _inside(self, arenas: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [arena[span] for arena, span in zip(arenas, self._spans, strict=True)]

    def _expected_arenas(self) -> list[torch.Tensor]:
        return [self._expected.get(index, arena) for index, arena in enumerate(self._pristine)]

    def _expected_views(self, views: set[int]) -> dict[int, torch.Tensor]:
        storages = self._inside(self._expected_arenas())
        return {view: self._layout.views[view].compact().of(storages) for view in views}

    def _name_of(self, storage: int) -> str:
        views = zip(self._layout.views, self._layout.names, strict=True)
        return next(name for view, name in views if view.storage == storage)

    def _reset(self, start: Start) -> None:
        for index in self._dirty:
            self._arenas[index].copy_(self._pristine[index])
        for view in start.poisoned:
            poison(self._writable[view])
        for view in start.zeroed:
            bits_of(self._writable[view]).zero_()
        self._dirty = {self._layout.views[view].storage for view in start.poisoned | start.zeroed}
        for index, data in ({} if start.replaced is None else self._replacements[start.replaced]).items():
            self._arenas[index][self._spans[index]] = data
            self._dirty.add(index)

    def _enqueue(self, perfconfig: str, start: Start) -> None:
        for view in start.zeroed_in_time:
            bits_of(self._writable[view]).zero_()
        self._kernels[perfconfig]()

    def _launch(self, perfconfig: str, start: Start) -> None:
        self._dirty = set(range(len(self._arenas)))
        self._enqueue(perfconfig, start)
        self._synchronize()

    def _check_guards(self) -> None:
        for index, (arena, span) in enumerate(zip(self._arenas, self._spans, strict=True)):
            for side, guard in (("before", slice(span.start)), ("past the end of", slice(span.stop, None))):
                if not torch.equal(arena[guard], self._pristine[index][guard]):
                    raise Rejected("wrong", f"it writes {side} {self._name_of(index)}")

    def _check_views(self, expected: dict[int, torch.Tensor]) -> None:
        # Only the baseline's types count, so that no config can buy speed with accuracy.
        types = {view.dtype for view in self._layout.views} | self._coarse_types.get(self._baseline, set())
        for view in sorted(expected.keys() - self._layout.unchecked):
            found = self._writable[view]
            tolerance = self._layout.tolerances.get(view, tolerance_for(found.dtype, types))
            if how := difference(found, expected[view], tolerance):
                hint = (
                    " (if it is left unwritten on purpose, name it in restore_value)"
                    if " is nan," in how
                    else ""
                )
                raise Rejected("wrong", self._layout.names[view] + how + hint)


def serve(connection: Connection, interpreted: Any = None, objects: Sequence[object] | None = None) -> None:
    """Answers each request with its result and whether this process is still usable."""
    torch.set_num_threads(1)  # A fork has none of its parent's threads.
    bench = Bench(interpreted, objects)
    while True:
        method, arguments, shared_sizes = connection.recv()
        if shared_sizes is not None:
            descriptor = reduction.recv_handle(connection)
            arguments = (mapped(descriptor, shared_sizes), *arguments)
            os.close(descriptor)
        try:
            connection.send((getattr(bench, method)(*arguments), True))
        except Rejected as rejection:
            connection.send((rejection, True))
        except torch.OutOfMemoryError:
            connection.send((Untunable("the GPU has no room for copies of the arguments"), False))
        except Exception as cause:  # A fault leaves the GPU's context unusable.
            connection.send((Rejected("failed", str(cause).strip().partition("\n")[0] or repr(cause)), False))

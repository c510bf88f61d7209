"""The runner that a sweep of one call talks to. It runs in the program, where the call's functions are."""

from __future__ import annotations

import contextlib
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import wait
from typing import Any

import torch
import triton

from ..runner import Message
from ._bench import Launch
from ._call import Call, Plan
from ._compilers import Compilers
from ._errors import Rejected, Untunable
from ._naming import Subject
from ._trials import BenchProcess, Trials

LEADERS_TO_GUESS_FROM = 4
SECONDS_BETWEEN_GUESSES = 0.25
LEAST_COPIES = 2
BENCH_BYTES = 1 << 30  # Its context, and the buffer that flushes the cache.


def _for_machine_code(value: object, kind: object) -> object:
    """Leaves out what is compiled in, and the classes of numbers, since the bench may not have those."""
    if kind == "constexpr":
        return None
    for number in (bool, int, float):
        if isinstance(value, number):
            return number(value)
    return value


def _check_room(call: Call, device: torch.device) -> None:
    """Before the arguments are copied to the host, where a whole cache of keys might not fit either."""
    needed = LEAST_COPIES * sum(storage.numel() for storage in call.arguments.storages) + BENCH_BYTES
    if torch.cuda.mem_get_info(device)[0] < needed:
        torch.cuda.empty_cache()
    if torch.cuda.mem_get_info(device)[0] < needed:
        raise Untunable(f"the GPU has no room for copies of the arguments, which take {needed >> 20} MiB")


class Search(contextlib.ExitStack):
    def __init__(self, call: Call, subject: Subject, device: torch.device) -> None:
        super().__init__()
        self._call = call
        self._subject = subject
        self._device = device
        self._configs: Mapping[str, triton.Config] = subject.configs
        self._plans: dict[str, Plan] = {}
        self._compilers: Compilers | None = None
        self._fields = {text: frozenset(text.split(",")) for text in self._configs}
        self._guesses: list[str] = []
        self._guessed_at = 0.0
        self.nanoseconds: dict[str, float] = {}

    def start(self) -> None:
        call = self.enter_context(contextlib.closing(self._call))
        self.callback(self._plans.clear)
        if any(tensor.device != self._device and tensor.numel() for tensor in call.arguments.tensors):
            raise Untunable(f"not all of its tensors are on {self._device}")
        if self._device.type == "cuda":
            _check_room(call, self._device)
        bench = self.enter_context(contextlib.closing(BenchProcess(call, self._device)))
        if not call.tuner.is_interpreted:
            compilers = Compilers(
                call.tuner.kernel, call.arguments, self._job_for, self._likely, call.tuner.timeout
            )
            self._compilers = self.enter_context(contextlib.closing(compilers))
            compilers.queue(list(self._configs)[:1], first=True)
        self.trials = Trials(call, self._configs, bench, self._launch_of, self.wait_for)
        self.callback(self._forget_frames)
        self.trials.load(self._device)

    def wait_for(self, files: Sequence[Any], seconds: float) -> list[Any]:
        return self._compilers.wait_for(files, seconds) if self._compilers else wait(files, seconds)

    def answer(self, ask: Message) -> Message:
        kind = ask["ask"]
        if kind == "describe":
            return self._subject.description
        # After a failure, a sweep tests the device on stored problems, for which we have no arguments.
        is_ours = ask.get("problem") == self._subject.problem
        if kind == "space":
            return {"perfconfigs": list(self._configs) if is_ours else []}
        if kind == "compile" and self._compilers:
            self._compilers.queue((one for one in ask["perfconfigs"] if one in self._configs), ask["first"])
            return {"status": "ok"}
        if kind != "measure":
            return {"status": "unknown"}
        if not is_ours or ask["perfconfig"] not in self._configs:
            return {"status": "inapplicable", "reason": "it is not a config of this call"}
        try:
            times = self.trials.measure(ask["perfconfig"], ask["samples"])
        except Rejected as rejection:
            self.nanoseconds.pop(ask["perfconfig"], None)
            return {"status": rejection.status, "reason": rejection.reason}
        self.nanoseconds[ask["perfconfig"]] = statistics.median(times)
        return {"status": "ok", "nanoseconds": times}

    def _forget_frames(self) -> None:
        """A traceback holds every caller's variables, and so the program's tensors."""
        for rejection in self.trials.rejections.values():
            rejection.__traceback__ = rejection.__context__ = None

    def _plan(self, perfconfig: str) -> Plan:
        if perfconfig not in self._plans:
            self._plans[perfconfig] = self._call.plan(self._configs[perfconfig])
        return self._plans[perfconfig]

    def _job_for(self, perfconfig: str) -> bytes:
        plan = self._plan(perfconfig)
        return self._call.arguments.dumps((plan.args, plan.kwargs))

    def _launch_of(self, perfconfig: str) -> Launch:
        binary = self._compilers.result(perfconfig) if self._compilers else None
        plan = self._plan(perfconfig)
        values = [
            _for_machine_code(value, binary.signature[name]) if binary else value
            for name, value in plan.values.items()
        ]
        return Launch(plan.grid, self._call.arguments.dumps(values), binary)

    def _likely(self) -> Iterator[str]:
        """The configs that differ least from the fastest so far, as a search mostly goes on with those."""
        if time.monotonic() > self._guessed_at + SECONDS_BETWEEN_GUESSES:
            fastest = sorted(self.nanoseconds, key=self.nanoseconds.__getitem__)[:LEADERS_TO_GUESS_FROM]
            leaders = [self._fields[one] for one in fastest or list(self._configs)[:1]]
            self._guesses = sorted(
                self._configs, key=lambda one: min(len(self._fields[one] - leader) for leader in leaders)
            )
            self._guessed_at = time.monotonic()
        return iter(self._guesses)

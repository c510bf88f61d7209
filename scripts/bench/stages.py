"""Runs a benchmark's cases in stages, each case in a process of its own, so that a failure loses only one."""

from __future__ import annotations

import contextlib
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any

Stages = Callable[[str, Any], Iterator[Any]]
_EXIT_SECONDS = 5


def _serve(parent: Connection, stages: Stages, name: str, options: Any) -> None:
    results = stages(name, options)
    while parent.recv():
        parent.send(next(results))


class Workers:
    """`stages(name, options)` is a generator that yields a result at the end of each stage."""

    def __init__(self, stages: Stages, names: Iterable[str], options: Any) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.failed: list[str] = []
        self._live: dict[str, tuple[Any, Connection]] = {}
        for name in dict.fromkeys(names):
            ours, theirs = spawn.Pipe()
            process = spawn.Process(target=_serve, args=(theirs, stages, name, options), name=name)
            process.start()
            theirs.close()
            self._live[name] = process, ours

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        self._send(list(self._live), go_on=False)
        deadline = time.monotonic() + _EXIT_SECONDS
        for name, (process, _connection) in list(self._live.items()):
            process.join(max(0, deadline - time.monotonic()))
            self._end(name)

    def together(self, seconds: float) -> dict[str, Any]:
        """Runs every case's next stage at once. Returns the results of those that finish in time."""
        return self._advance(list(self._live), seconds)

    def in_turn(self, seconds: float) -> dict[str, Any]:
        """Likewise, but one after another, and each has `seconds`."""
        results: dict[str, Any] = {}
        for name in list(self._live):
            results |= self._advance([name], seconds)
        return results

    def _send(self, names: list[str], *, go_on: bool) -> None:
        for name in names:
            with contextlib.suppress(OSError):  # It has ended, which reading will report.
                self._live[name][1].send(go_on)

    def _advance(self, names: list[str], seconds: float) -> dict[str, Any]:
        deadline, results = time.monotonic() + seconds, {}
        self._send(names, go_on=True)
        for name in names:
            connection = self._live[name][1]
            try:
                if connection.poll(max(0, deadline - time.monotonic())):
                    results[name] = connection.recv()
                    continue
                reason = f"it took more than {seconds:g} s"
            except (EOFError, OSError):
                self._live[name][0].join(_EXIT_SECONDS)  # Lets it print its traceback.
                reason = f"its process ended with status {self._live[name][0].exitcode}"
            self._end(name)
            self.failed.append(name)
            print(f"{name} failed: {reason}", file=sys.stderr, flush=True)
        return results

    def _end(self, name: str) -> None:
        process, connection = self._live.pop(name)
        process.kill()
        process.join()
        connection.close()

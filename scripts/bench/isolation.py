"""Runs the GPU's work in a child process, since a kernel that faults or hangs ruins its process."""

from __future__ import annotations

import contextlib
import multiprocessing
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")
_parent: Connection | None = None


class Failure(Exception):
    """A job failed, and the GPU still works."""


class Crash(Exception):
    """A job failed, and took its process with it. `suspect` is the contender that was running, if known."""

    def __init__(self, cause: str, suspect: str | None) -> None:
        super().__init__(cause)
        self.suspect = suspect


def cause_of(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, (RuntimeError, ValueError, Failure, Crash)):
        return first_line
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {first_line} ({Path(place.filename).name}:{place.lineno})"


@contextlib.contextmanager
def suspecting(name: str) -> Iterator[None]:
    """A crash inside, or an exception that ends the job, is laid to this contender."""
    if _parent:
        _parent.send(("suspect", name))
    yield
    if _parent:
        _parent.send(("suspect", None))


def _serve(parent: Connection, other_end: Connection, start: Callable[[], None]) -> None:
    global _parent
    _parent = parent
    other_end.close()  # So that this process ends when its parent does.
    try:
        start()
        while True:
            job, arguments = parent.recv()
            try:
                parent.send(("result", job(*arguments)))
            except Failure as failure:
                parent.send(("failure", str(failure)))
    except EOFError:
        pass
    except Exception as error:
        parent.send(("crash", cause_of(error)))


class Child:
    """Is forked, which spares importing PyTorch again, so the parent must never use the GPU."""

    def __init__(self, start: Callable[[], None], patience: float) -> None:
        self.start, self.patience = start, patience
        self.process: BaseProcess | None = None

    def run(self, job: Callable[..., T], *arguments: Any) -> T:
        if self.process is None:
            self.pipe, far_end = multiprocessing.Pipe()
            fork = multiprocessing.get_context("fork")
            self.process = fork.Process(target=_serve, args=(far_end, self.pipe, self.start))
            self.process.start()
            far_end.close()
        self.pipe.send((job, arguments))
        suspect = None
        while True:
            kind, value = self.receive(self.process)
            if kind == "result":
                return cast(T, value)
            if kind == "failure":
                raise Failure(value)
            if kind == "crash":
                self.close()
                raise Crash(value, suspect)
            suspect = value

    def receive(self, process: BaseProcess) -> tuple[str, Any]:
        if not self.pipe.poll(self.patience):
            return "crash", f"no progress in {self.patience:g} s"
        try:
            return cast(tuple[str, Any], self.pipe.recv())
        except (EOFError, ConnectionError):
            process.join(self.patience)
            return "crash", f"the process ended with status {process.exitcode}"

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None

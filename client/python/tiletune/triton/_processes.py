"""Child processes that start quickly, and never outlive the program."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import socket
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NoReturn

Serve = Callable[[Connection], None]


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    """A fork must never return into the program's code, or run its exit handlers."""
    try:
        work()
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _be_child(descriptor: int, serve: Serve) -> None:
    connection = Connection(descriptor)
    connection.send(os.getpid())
    serve(connection)


def be_fork_server(orders: socket.socket, serve: Serve) -> None:
    """Forks a child for each connection that it is sent, and kills them all when the orders end."""
    children = []  # They are never reaped, so that no other process gets their IDs.
    try:
        while descriptors := socket.recv_fds(orders, 1, 1)[1]:
            if (child := os.fork()) == 0:
                os.setpgid(0, 0)  # What it starts, such as ptxas, is killed with it.
                orders.close()
                _run_and_exit(lambda: _be_child(descriptors[0], serve))
            os.setpgid(child, child)
            children.append(child)
            os.close(descriptors[0])
    finally:
        for child in children:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)


def _leave_program_behind(orders: socket.socket) -> None:
    os.setsid()  # The terminal's signals are for the program.
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.freeze()  # The program's garbage may own GPU memory or files.
    # Its sockets and locks must close when it closes them. The numbers stay taken, as its objects hold them.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor not in (1, 2, nowhere, orders.fileno()):
            os.dup2(nowhere, descriptor)


class Child:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.pid: int | None = None

    def has_started(self) -> bool:
        """Its first message is its ID. Raises EOFError if it could not start."""
        if self.pid is None and self.connection.poll():
            self.pid = self.connection.recv()
        return self.pid is not None

    def kill(self) -> None:
        """Returns when the process has ended, and so has let go of its GPU."""
        with contextlib.suppress(EOFError, OSError):
            if self.has_started() and self.pid:
                os.killpg(self.pid, signal.SIGKILL)
                while self.connection.poll(10):
                    self.connection.recv_bytes()
        self.connection.close()


class ForkServer:
    """A process with the slow imports done. It never uses the GPU, so its children can."""

    def __init__(self, orders: socket.socket, wait: Callable[[], object]) -> None:
        self._orders = orders
        self._wait = wait

    @classmethod
    def forked(cls, serve: Serve) -> ForkServer:
        """Its children have all of this program's objects, and cannot use the GPU if the program has."""
        ours, theirs = socket.socketpair()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of any fork beside threads.
            pid = os.fork()
        if pid == 0:

            def work() -> None:
                _leave_program_behind(theirs)
                be_fork_server(theirs, serve)

            _run_and_exit(work)
        theirs.close()
        return cls(ours, lambda: os.waitpid(pid, 0))

    @classmethod
    def spawned(cls, module: str) -> ForkServer:
        """A new Python, whose children run the module's `serve`."""
        ours, theirs = socket.socketpair()
        program = (
            "import os, socket, sys; sys.path[:] = sys.argv[1:];"
            f"import {module} as child, {__name__} as own;"
            "own.be_fork_server(socket.socket(fileno=0), child.serve); os._exit(0)"
        )
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", program, *map(str, sys.path)],
                stdin=theirs.fileno(),
                start_new_session=True,
            )
        return cls(ours, process.wait)

    def start_child(self) -> Child:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._orders, [b"+"], [theirs.fileno()])
        return Child(Connection(ours.detach()))

    def close(self) -> None:
        with self._orders, contextlib.suppress(OSError):
            self._orders.shutdown(socket.SHUT_WR)
            self._wait()

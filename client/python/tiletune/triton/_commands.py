"""Looks results up, and sweeps, by running the `tiletune` command."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
import time
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._library import TiletuneWarning
from ._errors import Untunable
from ._naming import KERNEL_SET, Subject
from ._search import Search

SECONDS_FOR_DAEMON = 5
DAEMON_REST_SECONDS = 30
# The search keeps its own, shorter limits, and so knows which config is to blame.
SWEEP_TIMEOUT_SECONDS = 86_400
# Cancels the sweep when its standard input closes, as it does however this program ends.
CANCELLED_WITH_INPUT = 'exec 3<&0; (read -r _ <&3; kill -INT $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'

_silent_until: dict[str, float] = {}


class Found(NamedTuple):
    perfconfig: str
    is_known: bool  # Verified on this very problem, build and device.


class Outcome(NamedTuple):
    perfconfig: str | None
    reason: str


def _command() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    if found := shutil.which(os.environ.get("TILETUNE") or "tiletune", path=folders):
        return found
    raise Untunable("the tiletune command was not found; put it on PATH, or name it in TILETUNE")


def _environment(server: str | None) -> dict[str, str]:
    unwanted = "TILETUNE_DB" if server else "TILETUNE_SERVER"
    return {name: value for name, value in os.environ.items() if name != unwanted}


def _places() -> list[str | None]:
    """The daemon, if there is one and it has not just hung, and then None for the local database."""
    server = os.environ.get("TILETUNE_SERVER")
    return [server, None] if server and time.monotonic() > _silent_until.get(server, 0) else [None]


def _best(subject: Subject, server: str | None) -> Found | None:
    device = subject.device
    options = {"problem": subject.problem, "kernels": KERNEL_SET, "build": subject.build}
    options |= {name: device[name] for name in ("arch", "cus", "name") if name in device}
    with tempfile.NamedTemporaryFile("w", prefix="tiletune-") as candidates:
        print(*subject.configs, sep="\n", file=candidates, flush=True)
        options["candidates"] = candidates.name
        try:
            done = subprocess.run(
                [_command(), "best", "--json", *(f"--{name}={value}" for name, value in options.items())],
                env=_environment(server),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SECONDS_FOR_DAEMON if server else None,
            )
        except subprocess.TimeoutExpired:
            assert server
            _silent_until[server] = time.monotonic() + DAEMON_REST_SECONDS
            warnings.warn(f"the daemon at {server} does not answer", TiletuneWarning, stacklevel=2)
            return None
    reply = json.loads(done.stdout) if done.returncode == 0 else {}
    if reply.get("perfconfig") not in subject.configs:
        return None
    return Found(reply["perfconfig"], reply["match"] == "exact" and reply["build"] == subject.build)


def look_up(subject: Subject) -> Found | None:
    """The known winner if there is one, or else a prediction. The command counts the latter as a miss."""
    predicted = None
    for server in _places():
        found = _best(subject, server)
        if found and found.is_known:
            return found
        predicted = predicted or found
    return predicted


@contextlib.contextmanager
def turn_to_tune(subject: Subject) -> Iterator[None]:
    """Keeps this machine's other processes from tuning the same key."""
    folder = Path(os.environ.get("TILETUNE_LOCK_DIR") or "/tmp")
    byte = zlib.crc32(f"{subject.problem} {subject.build} {subject.device['name']}".encode())
    descriptor = os.open(
        folder / f"tiletune-keys-{os.getuid()}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600
    )
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, byte)
        yield
    finally:
        os.close(descriptor)


def _sweep_in(
    folder: Path, subject: Subject, search: Search, options: list[str], server: str | None
) -> Outcome:
    """The sweep's runner only passes lines to and from two named pipes, at which `search` answers."""
    with contextlib.ExitStack() as stack:
        for name in ("requests", "replies"):
            os.mkfifo(folder / name)
        # Opened for both directions, they outlast any runner that the sweep starts and stops.
        requests, replies = (
            stack.enter_context(open(folder / name, "r+b", buffering=0)) for name in ("requests", "replies")
        )
        runner = f"cd {shlex.quote(str(folder))} || exit; cat replies & exec cat >requests"
        command = [
            _command(),
            "sweep",
            "--json",
            f"--problem={subject.problem}",
            f"--runner={runner}",
            *options,
        ]
        log = stack.enter_context(open(folder / "log", "w+", errors="replace"))
        process = subprocess.Popen(
            ["sh", "-c", CANCELLED_WITH_INPUT, "sh", *command, *(["--here"] if server else [])],
            env=_environment(server),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        stack.callback(process.stdout.close)
        stack.callback(process.wait)
        stack.callback(process.stdin.close)
        pending = b""
        while process.stdout not in (ready := search.wait_for([requests, process.stdout], 60)):
            *lines, pending = (pending + (requests.read(1 << 16) if ready else b"")).split(b"\n")
            for line in lines:
                replies.write(json.dumps(search.answer(json.loads(line))).encode() + b"\n")
        output = process.stdout.read()
        log.seek(0)
        complaint = log.read().strip().rpartition("\n")[2]
    status = json.loads(output) if output else {}
    result = (status.get("results") or [{}])[0]
    return Outcome(result.get("perfconfig"), result.get("reason") or status.get("error") or complaint)


def sweep(subject: Subject, search: Search, evals: int | None) -> Outcome:
    # Stored failures may be due to an earlier call's values. The program itself would count as another user
    # of the GPU, so the sweep must not wait for those.
    options = ["--retry-failed", "--wait=0", f"--timeout={SWEEP_TIMEOUT_SECONDS}"]
    options += [f"--evals={evals}"] if evals else []
    for server in _places():
        with tempfile.TemporaryDirectory(prefix="tiletune-") as folder:
            outcome = _sweep_in(Path(folder), subject, search, options, server)
        if outcome.perfconfig or search.nanoseconds or search.trials.rejections or not server:
            break
        warnings.warn(f"tuning for the local database: {outcome.reason}", TiletuneWarning, stacklevel=2)
    return outcome

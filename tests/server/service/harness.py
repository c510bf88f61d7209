"""Runs the built program, and daemons of it on free loopback ports."""

import http.client
import json
import os
import shlex
import socket
import subprocess
import sys
import time
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BUILD = Path(os.environ.get("TILETUNE_BUILD_DIR", ROOT / "build"))
PROGRAM = BUILD / "tiletune"
PATIENCE_SECONDS = 60
MINE = {"arch": "gfx942", "kernels": "mine"}


def gemm(m: int, k: int = 64, dtype: str = "f16") -> str:
    return f"-t {dtype} -out_datatype {dtype} -transA false -transB false -g 1 -m {m} -n 64 -k {k}"


def runner(*arguments: str) -> str:
    return shlex.join([sys.executable, str(HERE / "runner.py"), *arguments])


def is_sanitized() -> bool:
    return "-fsanitize" in (BUILD / "compile_commands.json").read_text()


def tiletune(
    *words: str | Path, status: int = 0, program: Path = PROGRAM
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([program, *words], capture_output=True, text=True, timeout=5 * PATIENCE_SECONDS)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def tiletune_json(*words: str | Path, status: int = 0) -> Any:
    return json.loads(tiletune(*words, "--json", status=status).stdout)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@dataclass
class Reply:
    status: int
    content_type: str
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


def read_reply(client: socket.socket) -> Reply:
    response = http.client.HTTPResponse(client)
    response.begin()
    return Reply(response.status, response.getheader("Content-Type", "").split(";")[0], response.read())


@dataclass
class Daemon:
    process: subprocess.Popen[str]
    url: str
    log: Path

    def connect(self) -> socket.socket:
        return socket.create_connection(
            ("127.0.0.1", int(self.url.rsplit(":", 1)[1])), timeout=PATIENCE_SECONDS
        )

    def send(
        self, method: str, target: str, body: object = None, headers: dict[str, str] | None = None
    ) -> Reply:
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        fields = {
            "Host": self.url.removeprefix("http://"),
            "Content-Length": str(len(data)),
            **(headers or {}),
        }
        head = f"{method} {target} HTTP/1.1\r\n" + "".join(
            f"{name}: {value}\r\n" for name, value in fields.items()
        )
        with self.connect() as client:
            client.sendall(f"{head}\r\n".encode() + data)
            return read_reply(client)

    def get(self, path: str, **params: object) -> Reply:
        return self.send("GET", f"{path}?{urllib.parse.urlencode(params)}")

    def metric(self, name: str) -> float:
        """`name` includes the labels. A metric that has not appeared yet is 0."""
        lines = self.get("/metrics").body.decode().splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0)

    def sweep(self, problems: list[str]) -> str:
        sweep_id: str = self.send("POST", "/v1/sweeps", {"problems": problems, "space": "full"}).json["id"]
        wait_until(lambda: self.get(f"/v1/sweeps/{sweep_id}").json["state"] not in ("queued", "running"))
        return sweep_id


@contextmanager
def serving(
    database: Path,
    *options: str | Path,
    command: tuple[str | Path, ...] = (PROGRAM,),
    listen: str = "127.0.0.1:0",
) -> Iterator[Daemon]:
    """The daemon must end cleanly on SIGTERM, which is also how a sanitizer's finding shows."""
    log = database.with_suffix(".log")
    arguments = [*command, "serve", "--db", database, "--listen", listen, *options]
    with (
        log.open("w") as errors,
        subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            assert process.stdout is not None
            url = process.stdout.readline().strip()
            assert url, log.read_text()
            yield Daemon(process, url, log)
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0, log.read_text()
        finally:
            process.kill()

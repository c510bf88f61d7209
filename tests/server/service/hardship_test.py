"""A daemon with a full disk, another writer, a noisy runner or a busy device."""

import json
import shlex
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import (
    MINE,
    PATIENCE_SECONDS,
    PROGRAM,
    Daemon,
    gemm,
    read_reply,
    runner,
    serving,
    tiletune,
    tiletune_json,
    wait_until,
)
from runner import best_of

ASK = [f"--{name}={value}" for name, value in MINE.items()]


def submit(daemon: Daemon, sizes: list[int], k: int = 64, **options: object) -> str:
    body = {"problems": [gemm(m, k) for m in sizes], "space": "full", **options}
    return "/v1/sweeps/" + str(daemon.send("POST", "/v1/sweeps", body).json["id"])


def status(daemon: Daemon, sweep: str) -> Any:
    return daemon.get(sweep).json


@dataclass
class SmallDisk:
    """A tmpfs that only the programs started through `command` see, at `database`'s folder."""

    holder: int
    database: Path

    @property
    def command(self) -> tuple[str | Path, ...]:
        return ("nsenter", f"--target={self.holder}", "--user", "--mount", "--preserve-credentials", PROGRAM)

    @property
    def ballast(self) -> Path:
        return Path(f"/proc/{self.holder}/root{self.database.parent}/ballast")

    def fill(self) -> None:
        with suppress(OSError), self.ballast.open("ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass

    def run(self, *words: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self.command, *words, "--db", self.database], capture_output=True, text=True)


@pytest.fixture
def disk(tmp_path: Path) -> Iterator[SmallDisk]:
    folder = tmp_path / "small"
    folder.mkdir()
    script = 'mount -t tmpfs -o size=12m,nr_inodes=20 none "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout is not None
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs in a namespace")
        yield SmallDisk(holder.pid, folder / "test.db")


@pytest.mark.parametrize("lacking", ["bytes", "inodes"])
def test_a_full_disk_allows_reads_and_a_backup(disk: SmallDisk, tmp_path: Path, lacking: str) -> None:
    assert disk.run("sweep", "--runner", runner("one"), "--space=full", "--problem", gemm(1)).returncode == 0
    if lacking == "bytes":
        disk.fill()
    else:
        with suppress(OSError):
            for number in range(20):
                disk.ballast.with_name(str(number)).touch()
    assert disk.run("best", *ASK, "--problem", gemm(1)).stdout.split()[0] == best_of(1)
    assert best_of(1) in disk.run("export", "--format=tsv", "--kernels=mine").stdout
    assert disk.run("backup", tmp_path / "copy.db").returncode == 0
    assert tiletune_json("best", *ASK, "--db", tmp_path / "copy.db", "--problem", gemm(1))["match"] == "exact"
    refused = disk.run("sweep", "--runner", runner("one"), "--problem", gemm(2))
    assert refused.returncode == 1
    assert "disk is full" in refused.stderr


@pytest.mark.parametrize("restarts", [False, True])
def test_a_full_disk_pauses_the_queue(disk: SmallDisk, restarts: bool) -> None:
    def finish(daemon: Daemon) -> None:
        wait_until(lambda: daemon.metric("tiletune_sweeps_paused") == 1)
        for sweep in sweeps:
            assert status(daemon, sweep)["state"] in ("queued", "running")
            assert "paused" in status(daemon, sweep)["warnings"][-1]
        assert daemon.get("/v1/best", **MINE, problem=gemm(1)).json["match"] == "exact"
        disk.ballast.unlink()
        wait_until(lambda: [status(daemon, sweep).get("state") for sweep in sweeps] == ["done", "done"])
        for m in range(1, 7):
            assert daemon.get("/v1/best", **MINE, problem=gemm(m)).json["perfconfig"] == best_of(m)

    with serving(disk.database, "--runner", runner("paced"), command=disk.command) as daemon:
        sweeps = [submit(daemon, [1, 2, 3, 4, 5]), submit(daemon, [6])]
        wait_until(lambda: status(daemon, sweeps[0])["done"] > 0)
        if not restarts:
            disk.fill()
            finish(daemon)
    if restarts:
        disk.fill()
        with serving(disk.database, "--runner", runner("paced"), command=disk.command) as daemon:
            finish(daemon)


@pytest.mark.parametrize("blocked", ["start", "sweep"])
def test_sigterm_works_while_another_process_writes(database: Path, blocked: str) -> None:
    tiletune("sweep", "--db", database, "--runner", runner("one"), "--evals=1", "--problem", gemm(1))
    with closing(sqlite3.connect(database, isolation_level=None, timeout=PATIENCE_SECONDS)) as other:
        if blocked == "start":
            other.execute("BEGIN IMMEDIATE")
        with serving(database, "--runner", runner("paced")) as daemon, daemon.connect() as client:
            if blocked == "sweep":
                sweep = submit(daemon, list(range(1, 50)))
                wait_until(lambda: status(daemon, sweep)["measurements"] > 0)
                other.execute("BEGIN IMMEDIATE")
            body = json.dumps({"problems": [gemm(2)]})
            client.sendall(f"POST /v1/sweeps HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            assert daemon.get("/v1/best", **MINE, problem=gemm(99)).status == 200
            daemon.process.terminate()
            assert read_reply(client).status == 503
            assert daemon.process.wait(PATIENCE_SECONDS) == 0
    states = [one["state"] for one in tiletune_json("sweeps", "--db", database)["sweeps"]]
    assert states == (["queued", "done"] if blocked == "sweep" else ["done"])


def test_a_runners_chatter_is_bounded_and_keeps_the_log_json(database: Path) -> None:
    noise = r"""import sys; sys.stderr.buffer.write(b'hello "\xff\n' + (b'x' * 5000 + b'\n') * 4000)"""
    with serving(
        database, "--runner", f"{shlex.join([sys.executable, '-c', noise])}; {runner('one')}"
    ) as daemon:
        assert status(daemon, "/v1/sweeps/" + daemon.sweep([gemm(1)]))["state"] == "done"
    lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    assert daemon.log.stat().st_size < 1 << 20
    output = [line for line in lines if line["message"] == "output"]
    assert (output[0]["from"], output[0]["line"]) == ("runner:1", 'hello "\ufffd')
    assert any("dropped" in line["message"] for line in lines)


def test_a_sweep_waits_only_for_its_own_devices(database: Path) -> None:
    with serving(database, "--runner", runner("one", "left"), "--runner", runner("one", "right")) as daemon:
        endless = submit(daemon, [1], k=1, device=["runner:1"])
        behind = submit(daemon, [2], device=["runner:1"])
        both = submit(daemon, [3])
        beside = submit(daemon, [4], device=["runner:2"])
        wait_until(lambda: status(daemon, beside)["state"] == "done")
        assert [status(daemon, sweep)["state"] for sweep in (endless, behind, both)] == [
            "running",
            "queued",
            "running",
        ]
        assert status(daemon, both)["done"] == 1
        assert "another sweep" in status(daemon, both)["activity"][0]["waiting"]

        daemon.send("DELETE", endless)
        wait_until(lambda: status(daemon, both)["state"] == "done")
        assert status(daemon, both)["outcomes"]["tuned"] == 2
        assert status(daemon, behind)["state"] == "done"

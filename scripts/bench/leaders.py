"""Further configs to race: a sweep's leaders, and those in a file."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build/tiletune"


def program() -> str:
    return os.environ.get("TILETUNE", str(PROGRAM))


@contextlib.contextmanager
def daemon_url() -> Iterator[str]:
    """The URL of TILETUNE_SERVER, or of a daemon that reads TILETUNE_DB meanwhile."""
    if url := os.environ.get("TILETUNE_SERVER"):
        yield url if "://" in url else f"http://{url}"
        return
    command = [program(), "serve", "--read-only", "--device=cpu", "--listen=127.0.0.1:0", "--log-level=error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            assert daemon.stdout is not None
            url = daemon.stdout.readline().strip()
            if not url:
                raise OSError(f"{program()} serve ended with status {daemon.wait()}")
            yield url
        finally:
            daemon.terminate()


def sweep_times(url: str, device: dict[str, str], problem: str) -> dict[str, float]:
    """The µs of each correct config that is stored for the problem, the winner first."""
    query = urllib.parse.urlencode({**device, "problem": problem})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{url.rstrip('/')}/v1/measurements?{query}", timeout=30) as reply:
            configs = json.load(reply)["configs"]
    except urllib.error.HTTPError as error:
        raise OSError(json.load(error)["detail"]) from None
    return {
        each["perfconfig"]: each["nanoseconds"] / 1000
        for each in configs
        if each["status"] == "ok" and each["nanoseconds"]
    }


def read_configs(path: Path) -> dict[str, list[str]]:
    """Each line has a problem's label, a tab and a perfconfig."""
    configs: dict[str, list[str]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            label, _, perfconfig = map(str.strip, line.partition("\t"))
            if not perfconfig:
                raise ValueError(f"{path}:{number}: expected a problem's label, a tab and a perfconfig")
            configs.setdefault(label, []).append(perfconfig)
    return configs

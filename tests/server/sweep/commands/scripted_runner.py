"""A runner that does as its script says, and logs what it is asked. Usage: scripted_runner.py SCRIPT.json"""

import json
import os
import signal
import sys
import time
import zlib
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Script:
    log: str
    build: str = "1"
    kernels: str = "mine"
    device: dict[str, Any] = field(default_factory=lambda: {"arch": "gfx942", "cus": 304, "name": "MI300X"})
    configs: int = 12
    seconds: float = 0  # That a measurement takes.
    slowness: float = 1
    # By config, or by "M CONFIG": a factor on its time, a status, or what `misbehave` knows.
    quirks: dict[str, Any] = field(default_factory=dict)
    under_load: dict[str, float] | None = (
        None  # By config, a further factor. Without it, it does not sustain.
    )
    withdrawn: list[str] = field(default_factory=list)
    prepares: dict[str, str] | None = None  # The status for an M, where it is not "ok".
    is_broken: bool = False
    stutters: bool = False
    declines: list[int] = field(default_factory=list)
    dies_after: int | None = None  # Measurements, counted over all its processes. From then on all fail.
    on_other_asks: str = "unknown"  # Or "exit", or "compile", where a config's quirk "abort" strikes.


def size_of(problem: str) -> int:
    return int(problem.replace(" -seq_len_q ", " -m ").split(" -m ")[1].split()[0])


def place_of(size: int, config: int, configs: int) -> int:
    """0 for the best of a space of 12. Every config has another place, and one added later is slower."""
    return (config - zlib.crc32(str(size).encode())) % configs if config < configs else config


def nanoseconds(size: int, config: int) -> float:
    return 1000 * size * 1.12 ** min(place_of(size, config, 12), 100)


def winner_of(size: int, place: int = 0) -> str:
    return next(f"v1:{config}" for config in range(12) if place_of(size, config, 12) == place)


def note(script: Script, **entry: object) -> None:
    with open(script.log, "a") as log:
        log.write(json.dumps({"pid": os.getpid(), "time": time.monotonic(), **entry}) + "\n")


def scatter(script: Script) -> None:
    """Leaves a process in another group, one in another session, and an orphan of that session."""
    for leave, orphans in ((os.setpgrp, False), (os.setsid, True)):
        ready, done = os.pipe()
        if os.fork() == 0:
            leave()
            if orphans and os.fork() == 0 and os.fork() != 0:
                os._exit(0)
            note(script, ask="hang")
            os.execve("/bin/sleep", ["sleep", "600"], {})
        os.close(done)
        os.read(ready, 1)  # Returns when all have reached `sleep`.


def misbehave(script: Script, quirk: object) -> None:
    if quirk == "exit":
        sys.exit("illegal memory access")
    if quirk == "abort":
        os.abort()
    if quirk == "chatter":
        print("compiling...", flush=True)
    if quirk == "log":
        print(json.dumps({"log": "compiling"}), flush=True)
    if quirk in ("scatter and hang", "scatter and abort", "scatter and kill the group"):
        scatter(script)
        misbehave(script, str(quirk).removeprefix("scatter and "))
    if quirk == "kill the group":
        os.killpg(0, signal.SIGKILL)
    if quirk == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.fork()
        note(script, ask="hang")
        time.sleep(600)


def is_alive(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def measure(script: Script, ask: dict[str, Any]) -> dict[str, Any]:
    size, config = size_of(ask["problem"]), ask["perfconfig"]
    if script.dies_after is not None:
        with open(script.log) as log:
            if log.read().count('"measure"') > script.dies_after:
                return {"status": "failed", "reason": "the driver is gone"}
    quirk = script.quirks.get(f"{size} {config}", script.quirks.get(config, 1))
    misbehave(script, quirk)
    time.sleep(script.seconds)
    if isinstance(quirk, str):
        return {"status": quirk, "reason": "as scripted", "error": float("nan")}
    sample = nanoseconds(size, int(config[3:])) * quirk * script.slowness
    if "sustain" in ask and script.under_load is not None:
        sample *= script.under_load.get(config, 1)
    return {"status": "ok", "nanoseconds": [sample] * ask["samples"]}


def answer(script: Script, ask: dict[str, Any]) -> dict[str, Any]:
    if script.is_broken:
        sys.exit("no driver")
    if ask["ask"] == "prepare" and script.prepares is not None:
        return {"status": script.prepares.get(str(size_of(ask["problem"])), "ok")}
    if ask["ask"] == "describe":
        reply = {
            "kernels": script.kernels,
            "build": script.build,
            "device": script.device,
            "fields": ["tile"],
        }
        return reply if script.under_load is None else {**reply, "sustains": True}
    if ask["ask"] == "space":
        count = 0 if size_of(ask["problem"]) in script.declines else script.configs
        configs = (f"v1:{config}" for config in range(count))
        return {"perfconfigs": [config for config in configs if config not in script.withdrawn]}
    if ask["ask"] == "measure":
        return measure(script, ask)
    misbehave(script, script.on_other_asks)
    return {"status": "ok" if script.on_other_asks == "compile" else "unknown"}


def main() -> None:
    with open(sys.argv[1]) as file:
        script = Script(**json.load(file))
    with open(script.log) as log:
        hung = [json.loads(line)["pid"] for line in log if '"hang"' in line]
    note(
        script, ask="start", overlaps=any(map(is_alive, hung)), visible=os.environ.get("CUDA_VISIBLE_DEVICES")
    )
    compiling: set[str] = set()
    for line in sys.stdin:
        ask = json.loads(line)
        note(script, **ask)
        compiling.update(ask.get("perfconfigs", []))
        if ask["ask"] == "measure" and any(script.quirks.get(config) == "abort" for config in compiling):
            os.abort()
        reply = json.dumps(answer(script, ask)) + "\n"
        print(reply * (2 if script.stutters else 1), end="", flush=True)


if __name__ == "__main__":
    main()

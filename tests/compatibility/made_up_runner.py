"""A runner whose times are made up. They are test data, and no measurement of any device.

Usage: runner.py SETUP BUILD [--hang] [--drifted]. SETUP is a key of setups.json, which gives the description
and the spaces. Build "two" breaks or slows some winners of build "one". With --hang, -m 13 never ends.
With --drifted, the device has become slower, and the configs finish in the opposite order.
A setup that sustains has kernels that are long enough to race under load, where they finish in another order.
"""

import json
import math
import re
import sys
import time
import zlib
from pathlib import Path
from typing import Any


def size(problem: str, *flags: str) -> int:
    found = re.search(rf" (?:{'|'.join(flags)}) (\d+)", problem)
    return int(found[1]) if found else 1


def nanoseconds(setup: dict[str, Any], problem: str, perfconfig: str) -> int:
    """The best tile grows with the problem, which gives a model something to learn."""
    tile = [int(field) for field in re.findall(r"\d+", perfconfig.split(":")[-1])][setup["tile_field"] :]
    sizes = size(problem, "-m", "-seq_len_q", "-H", "-M"), size(problem, "-n", "-seq_len_k", "-N")
    miss = sum(abs(math.log2(t) - math.log2(s) / 2 - 2) for t, s in zip(tile, sizes, strict=False))
    return round(10_000 * (1 + miss / 3)) + zlib.crc32(f"{problem} {perfconfig}".encode()) % 900


def measure(setup: dict[str, Any], build: str, problem: str, perfconfig: str) -> dict[str, Any]:
    m = size(problem, "-m")
    if m == 13 and "--hang" in sys.argv:
        time.sleep(600)
    if status := setup.get("faults", {}).get(perfconfig):
        return {"status": status, "reason": f"made-up reason for {status}"}
    taken = nanoseconds(setup, problem, perfconfig)
    if build == "two" and m in (16, 64):
        working = [each for each in setup["space"] if each not in setup["faults"]]
        if taken == min(nanoseconds(setup, problem, each) for each in working) and m == 16:
            return {"status": "wrong", "reason": "made-up regression"}
        taken += taken // 4
    if "--drifted" in sys.argv:
        taken = 100_000 - taken
    return {"status": "ok", "nanoseconds": [taken] * 5, "error": 0.001}


def main(name: str, build: str) -> None:
    setup = json.loads(Path("setups.json").read_text())[name]
    for line in sys.stdin:
        ask = json.loads(line)
        reply: dict[str, Any] = {"status": "unknown"}
        if ask["ask"] == "describe":
            reply = {**setup["describe"], "build": build, "method": "made-up"}
        elif ask["ask"] == "space":
            reply = {"perfconfigs": setup.get("spaces", {}).get(ask["problem"], setup.get("space", []))}
            reply |= setup.get("work", {})
        elif ask["ask"] == "measure":
            reply = measure(setup, build, ask["problem"], ask["perfconfig"])
            if setup["describe"].get("sustains"):
                slowdown = zlib.crc32(ask["perfconfig"].encode()) % 7 if "sustain" in ask else 0
                reply["nanoseconds"] = [(20 + slowdown) * taken for taken in reply["nanoseconds"]]
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:3])

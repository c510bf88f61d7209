#!/usr/bin/env python3
"""A daemon that a fleet leans on, with invented measurements. It exits with 1 if a target is missed.

crowd:  200 clients (wrk) ask for predictions and lists without pause, while a sweep writes to the same
        series. Four more ask for stored problems. 99% of those must take under 50 ms, 99% of the others
        under 500 ms, and the daemon under 500 MB.
growth: the daemon's CPU time for a swept problem and for each kind of query, with ten times the problems
        and with ten times the builds. It may at most double. The first query, which reads the series, is
        left out.
"""

import argparse
import http.client
import itertools
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/server/service"))
from harness import MINE, Daemon, gemm, serving, tiletune, wait_until
from large_database import fill, stored

ROUNDS = 4
WRK_SCRIPT = """
local requests, turn = {}, 0
init = function(arguments)
  for target in io.lines(arguments[1]) do table.insert(requests, wrk.format("GET", target)) end
end
request = function() turn = turn % #requests + 1; return requests[turn] end
done = function(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(summary.requests, errors, latency:percentile(50), latency:percentile(99), latency.max)
end
"""
WRK_PAUSE = "delay = function() return 10 end"


def target(path: str, **params: object) -> str:
    return f"{path}?{urllib.parse.urlencode({**MINE, **params})}"


def unseen(index: int, problems: int, dtype: str = "f16") -> str:
    """Most lie among the stored problems, and some beyond them."""
    return str(gemm(1 + index * 7919 % 1300, k=33 + 64 * (index * 31 % (2 + problems // 900)), dtype=dtype))


def kinds_of_query(problems: int) -> dict[str, Callable[[int], str]]:
    return {
        "exact": lambda index: target("/v1/best", problem=stored(index * 7919 % problems)),
        "prediction": lambda index: target("/v1/best", problem=unseen(index, problems)),
        "ranked list": lambda index: target("/v1/quick-tune", problem=unseen(index, problems)),
        "static list": lambda index: target("/v1/quick-tune", op="gemm", dtype="f16", size=1 + index % 30),
        "unmeasured type": lambda index: target("/v1/best", problem=unseen(index, problems, "f32")),
        "its list": lambda _: target("/v1/quick-tune", op="gemm", dtype="f32"),
    }


def cpu_seconds(daemon: Daemon) -> float:
    return time.clock_gettime(~daemon.process.pid << 3 | 2)  # As clock_getcpuclockid(3) numbers it.


def peak_megabytes(daemon: Daemon) -> int:
    return int(Path(f"/proc/{daemon.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def start_sweep(daemon: Daemon, sizes: range) -> str:
    body = {"problems": [gemm(m, k=77) for m in sizes]}
    return "/v1/sweeps/" + str(daemon.send("POST", "/v1/sweeps", body).json["id"])


def prepare_wrk(folder: Path, kind: str, make: Callable[[int], str]) -> None:
    (folder / kind).write_text("\n".join(map(make, range(50_000))))
    (folder / f"{kind}.lua").write_text(WRK_SCRIPT + (WRK_PAUSE if kind == "exact" else ""))


def start_wrk(daemon: Daemon, targets: Path, clients: int, seconds: int) -> subprocess.Popen[str]:
    options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout=60s", f"-s{targets}.lua"]
    return subprocess.Popen(["wrk", *options, daemon.url, "--", targets], stdout=subprocess.PIPE, text=True)


def crowd(folder: Path, arguments: argparse.Namespace) -> bool:
    database = folder / "crowd.db"
    runner = fill(database, arguments.problems, arguments.configs)
    if arguments.trained:
        tiletune("train", "--db", database)
    kinds = kinds_of_query(arguments.problems)
    clients = {"exact": 4, "prediction": 100, "ranked list": 50, "static list": 50}
    for kind in clients:
        prepare_wrk(folder, kind, kinds[kind])
    with serving(database, "--runner", runner) as daemon:
        for kind in () if arguments.cold else clients:
            started = time.monotonic()
            daemon.send("GET", kinds[kind](0))
            print(f"the first {kind}: {1e3 * (time.monotonic() - started):.0f} ms")
        sweep = start_sweep(daemon, range(1, 30_000))
        wait_until(lambda: daemon.get(sweep).json["done"] > 0)
        done, cpu = daemon.get(sweep).json["done"], cpu_seconds(daemon)
        loads = {
            kind: start_wrk(daemon, folder / kind, count, arguments.seconds)
            for kind, count in clients.items()
        }
        is_met = True
        for kind, load in loads.items():
            requests, errors, median, p99, longest = map(int, load.communicate()[0].splitlines()[-1].split())
            print(f"{kind}: {requests} requests, {errors} errors; median {median / 1e3:.1f} ms, ", end="")
            print(f"99% {p99 / 1e3:.1f} ms, longest {longest / 1e3:.0f} ms")
            is_met &= requests > 0 and errors == 0 and p99 < (50_000 if kind == "exact" else 500_000)
        progress = daemon.get(sweep).json
        print(f"the sweep is {progress['state']}, and tuned {progress['done'] - done} problems meanwhile")
        print(f"{cpu_seconds(daemon) - cpu:.1f} s of CPU, peak memory {peak_megabytes(daemon)} MB")
        return is_met and progress["state"] == "running" and peak_megabytes(daemon) < 500


def query_cost(daemon: Daemon, make: Callable[[int], str], indices: range) -> float:
    before = cpu_seconds(daemon)
    with closing(http.client.HTTPConnection(daemon.url.removeprefix("http://"))) as connection:
        for index in indices:
            connection.request("GET", make(index))
            reply = connection.getresponse()
            if reply.read() and reply.status not in (200, 404):
                sys.exit(f"{make(index)} gave {reply.status}")
    return (cpu_seconds(daemon) - before) / len(indices)


def sweep_cost(daemon: Daemon, sizes: range) -> float:
    before = cpu_seconds(daemon)
    sweep = start_sweep(daemon, sizes)
    while (state := daemon.get(sweep, results="false").json["state"]) in ("queued", "running"):
        time.sleep(0.2)
    if state != "done":
        sys.exit(f"the sweep is {state}")
    return (cpu_seconds(daemon) - before) / len(sizes)


def compare_costs(folder: Path, sizes: list[tuple[int, int]], queries: int) -> dict[str, list[float]]:
    """The two databases take turns, and the least of several rounds counts."""
    databases = [folder / f"{problems}-{builds}.db" for problems, builds in sizes]
    runners = [
        fill(path, problems, 5, builds) for path, (problems, builds) in zip(databases, sizes, strict=True)
    ]
    rounds: dict[str, list[list[float]]] = defaultdict(list)
    with ExitStack() as stack:
        # A read-only daemon trains no model meanwhile.
        daemons = [stack.enter_context(serving(path, "--read-only")) for path in databases]
        kinds = [kinds_of_query(problems) for problems, _ in sizes]
        for turn, kind in itertools.product(range(ROUNDS), kinds[0]):
            indices = range(turn * queries, (turn + 1) * queries)
            rounds[kind].append(
                [query_cost(daemon, own[kind], indices) for daemon, own in zip(daemons, kinds, strict=True)]
            )
    with ExitStack() as stack:
        daemons = [
            stack.enter_context(serving(path, "--runner", runner))
            for path, runner in zip(databases, runners, strict=True)
        ]
        for turn in range(ROUNDS):
            rounds["swept problem"].append(
                [sweep_cost(daemon, range(1 + 100 * turn, 101 + 100 * turn)) for daemon in daemons]
            )
    return {kind: [min(costs) for costs in zip(*pairs, strict=True)] for kind, pairs in rounds.items()}


def growth(folder: Path, arguments: argparse.Namespace) -> bool:
    problems, builds = arguments.problems, arguments.builds
    is_met = True
    for sizes in ([(problems // 10, 1), (problems, 1)], [(1000, builds // 10), (1000, builds)]):
        print(" against ".join("{} problems in {} builds".format(*size) for size in sizes))
        for kind, (small, large) in compare_costs(folder, sizes, arguments.queries).items():
            print(f"  {kind}: {1e6 * small:.0f} us, {1e6 * large:.0f} us, {large / small:.2f}x")
            is_met &= large <= 2 * small
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=["crowd", "growth"])
    parser.add_argument("--problems", type=int, default=50_000)
    parser.add_argument("--configs", type=int, default=20, help="crowd: measured on each problem")
    parser.add_argument("--seconds", type=int, default=20, help="crowd")
    parser.add_argument("--trained", action="store_true", help="crowd: predict with a model")
    parser.add_argument("--cold", action="store_true", help="crowd: count the first queries too")
    parser.add_argument("--builds", type=int, default=300, help="growth: in the larger database")
    parser.add_argument("--queries", type=int, default=400, help="growth: of each kind in each round")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        is_met = {"crowd": crowd, "growth": growth}[arguments.benchmark](Path(scratch), arguments)
    sys.exit(0 if is_met else "a target was missed")


if __name__ == "__main__":
    main()

"""What a daemon says of a sweep's problems."""

import json
import shlex
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from harness import HERE, PROGRAM, gemm, is_sanitized, serving, tiletune_json

# The space of -m 3 is empty, and every config fails on -m 4.
TABLE = {"v1:1,1": {"1": 100, "2": 100, "4": "failed", "5": 100}, "v1:2,1": {"1": 200, "2": 200, "5": 50}}
DEVICE = {"arch": "gfx942", "cus": 304, "chiplets": 0, "name": "card"}
SCRIPT = json.dumps({"build": "one", "device": DEVICE, "table": TABLE})
RUNNER = shlex.join([sys.executable, str(HERE / "table_runner.py"), SCRIPT])


def test_each_problem_has_its_outcome(database: Path) -> None:
    with serving(database, "--runner", RUNNER) as daemon:
        daemon.sweep([gemm(2)])
        order = [5, 4, 3, 2, 1]
        path = "/v1/sweeps/" + daemon.sweep([gemm(m) for m in order])
        counts = {"tuned": 2, "skipped": 1, "declined": 1, "failed": 1, "pending": 0}
        assert daemon.get(path).json["outcomes"] == counts
        assert daemon.get("/v1/sweeps").json["sweeps"][0]["outcomes"] == counts

        problems = daemon.get(f"{path}/problems").json["problems"]
        assert [one["outcome"] for one in problems] == ["tuned", "failed", "declined", "skipped", "tuned"]
        assert [one["result"] for one in problems] == daemon.get(path).json["results"]
        assert [one["result"]["problem"] for one in problems] == [gemm(m) for m in order]
        assert (problems[0]["kernels"], problems[0]["device"]) == ("mine", DEVICE)
        assert daemon.get(f"{path}/problems", offset=1, limit=2).json == {
            "problems": problems[1:3],
            "total": 5,
        }
        assert daemon.get(f"{path}/problems", outcome="tuned", offset=1).json == {
            "problems": problems[4:],
            "total": 2,
        }
        assert daemon.get(f"{path}/problems", outcome="lost").status == 400
        assert daemon.get("/v1/sweeps/none/problems").status == 404


def test_a_cross_pass_counts_no_problem_twice(database: Path) -> None:
    problems = [f"--problem={gemm(m)}" for m in (1, 5)]
    status = tiletune_json("sweep", "--db", database, "--runner", RUNNER, "--cross", *problems)
    assert (status["total"], len(status["results"])) == (4, 2)
    assert status["outcomes"] == {"tuned": 2, "skipped": 0, "declined": 0, "failed": 0, "pending": 0}


def test_the_longest_sweep_is_read_by_several_clients_under_a_memory_cap(database: Path) -> None:
    count = 5000 if is_sanitized() else 100_000
    sweep = tiletune_json("sweep", "--db", database, "--runner", RUNNER, "--problem", gemm(1))["id"]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(
            """WITH RECURSIVE n(m) AS (SELECT 2 UNION ALL SELECT m + 1 FROM n WHERE m < ?)
            INSERT INTO sweep_tasks
              (sweep, lane, problem, is_cross_pass, device, quick_list, state, perfconfig)
            SELECT sweep, lane, replace(problem, '-m 1 ', '-m ' || m || ' '), 0, device, '', state, perfconfig
            FROM n, sweep_tasks WHERE id = 1""",
            (count,),
        )
    # Sanitizers reserve terabytes of addresses.
    command = (PROGRAM,) if is_sanitized() else ("prlimit", f"--as={1 << 30}", PROGRAM)
    with serving(database, "--read-only", command=command) as daemon, ThreadPoolExecutor(5) as pool:
        bodies = set(pool.map(lambda _: daemon.get(f"/v1/sweeps/{sweep}").body, range(5)))
    assert len(bodies) == 1
    assert [one["problem"] for one in json.loads(bodies.pop())["results"]] == [
        gemm(m + 1) for m in range(count)
    ]

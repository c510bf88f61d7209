"""Large databases of invented results, for the tests and benchmarks of a daemon under load."""

import json
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from harness import HERE, gemm, tiletune

WIDTH = 1000


def stored(index: int) -> str:
    return gemm(1 + index % WIDTH, k=64 * (1 + index // WIDTH))


def table_runner(table: dict[str, object], build: str = "0", name: str = "card") -> str:
    script = {"table": table, "build": build, "device": {"arch": "gfx942", "cus": 304, "name": name}}
    return shlex.join([sys.executable, "-S", str(HERE / "table_runner.py"), json.dumps(script)])


def timed_configs(count: int) -> dict[str, object]:
    return {f"v1:{16 * (1 + index // 8)},{1 + index % 8}": 10_000 + 2000 * index for index in range(count)}


def fill(database: Path, problems: int, configs: int, builds: int = 1) -> str:
    """Stores every problem in every build, and returns the newest build's runner.

    One problem is really swept. SQL then copies its rows with other times, which is far quicker.
    """
    runner = table_runner(timed_configs(configs))
    tiletune("sweep", "--db", database, "--runner", runner, "--space", "full", "--problem", stored(0))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.executemany(
            "INSERT INTO problems VALUES (?, ?, 'gemm', 'f16')",
            ((index + 1, stored(index)) for index in range(1, problems)),
        )
        for age in range(1, builds):
            connection.execute(
                """INSERT INTO builds (id, kernels, op, device, name, first_seen, fields, place)
                SELECT 1 + :age, kernels, op, device, 'old-' || :age, first_seen - :age, fields, place - :age
                FROM builds WHERE id = 1""",
                {"age": age},
            )
            connection.execute(
                """INSERT INTO series (id, build, method, kind, first_seen)
                SELECT 1 + :age, 1 + :age, method, kind, first_seen - :age FROM series WHERE id = 1""",
                {"age": age},
            )
        winner = f"1 + p.id % {configs}"
        connection.executescript(f"""
            DELETE FROM measurements;
            INSERT INTO measurements
              (series, problem, perfconfig, origin, stamp, status, role, samples, nanoseconds)
            SELECT s.id, p.id, c.id, 1, 1, 0, iif(c.id = {winner}, 2, 0), 3,
              iif(c.id = {winner}, 10000, 10100 + (p.id + 77 * c.id) * (3 * p.id + c.id) * c.id % 8009)
            FROM series s CROSS JOIN problems p CROSS JOIN perfconfigs c;
            REPLACE INTO winners SELECT s.id, p.id, {winner}, 10000 FROM series s CROSS JOIN problems p;
            REPLACE INTO problem_spaces SELECT s.id, p.id, 1, 1, 1, 0, 0 FROM series s CROSS JOIN problems p;
            REPLACE INTO origin_series SELECT 1, id FROM series;
            UPDATE series SET measurements = {problems * configs}, answers_version = answers_version + 1;
            DELETE FROM trainings;""")
    return runner

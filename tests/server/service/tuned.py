"""A database that is swept with table_runner.py."""

import json
import shlex
import sqlite3
import subprocess
import sys
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import HERE, PATIENCE_SECONDS, PROGRAM, gemm, tiletune, tiletune_json

A, B, C = "v1:64,1", "v1:128,1", "v1:256,1"
DAY_MICROSECONDS = 86_400_000_000


@dataclass
class Tuned:
    path: Path

    def run(self, *words: str | Path) -> Any:
        return tiletune_json(*words, "--db", self.path)

    @staticmethod
    def runner(table: dict[str, Any], build: str = "1", **device: object) -> str:
        script = {"table": table, "build": build, "device": {"arch": "gfx942", "cus": 304, **device}}
        return shlex.join([sys.executable, "-S", str(HERE / "table_runner.py"), json.dumps(script)])

    def sweep(
        self,
        table: dict[str, Any],
        sizes: Iterable[int],
        *options: str,
        build: str = "1",
        dtype: str = "f16",
        status: int = 0,
        **device: object,
    ) -> Any:
        command = self.runner(table, build, **device)
        problems = [word for m in sizes for word in ("--problem", gemm(m, dtype=dtype))]
        return tiletune_json(
            "sweep", "--db", self.path, "--runner", command, *problems, *options, status=status
        )

    def import_winners(self, winners: dict[str, str]) -> None:
        """Of rocMLIR, by problem."""
        file = self.path.with_suffix(".tsv")
        rows = "".join(f"gfx942\t304\t{problem}\t{config}\n" for problem, config in winners.items())
        file.write_text(f"# arch\tnumCUs\ttestVector\tperfConfig (full)\n{rows}")
        self.run("import", file)

    def merge(self, *others: "Tuned") -> None:
        tiletune("import", "--db", self.path, "--no-train", *[other.path for other in others])

    def ask(self, command: str, *options: str | Path, kernels: str = "mine", arch: str = "gfx942") -> Any:
        """The reply, or None if there is no answer."""
        words = [command, "--db", self.path, "--kernels", kernels, "--arch", arch, "--json", *options]
        done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout) if done.returncode == 0 else None

    def best(self, m: int, *options: str | Path, dtype: str = "f16", arch: str = "gfx942") -> str:
        reply = self.ask("best", "--problem", gemm(m, dtype=dtype), *options, arch=arch)
        return f"{reply['perfconfig']} {reply['match']}{' stale' * reply['stale']}" if reply else "none"

    def listed(self) -> list[str]:
        return list(self.ask("list", "--op", "gemm", "--dtype", "f16")["perfconfigs"])

    def builds(self) -> list[str]:
        return [build["build"] for build in self.run("builds")["builds"]]

    def edit(self, script: str) -> None:
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(script)

    def shift_clock(self, days: int) -> None:
        """Makes it as if everything so far had been stored under a clock that was this far ahead."""
        columns = {
            "measurements": "stamp",
            "retests": "stamp",
            "weights": "stamp",
            "latest_stamp": "stamp",
            "builds": "first_seen",
            "series": "first_seen",
            "origins": "first_seen",
        }
        shift = days * DAY_MICROSECONDS
        self.edit(
            "".join(f"UPDATE {table} SET {name} = {name} + {shift};" for table, name in columns.items())
        )
        self.edit(f"UPDATE origins SET epoch = epoch + {shift} WHERE kind = 0")

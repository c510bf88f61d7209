"""What the tests of named problems share."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import HERE, tiletune_json

ASK_MINE = ("--arch", "gfx942", "--kernels", "mine")
SMALL_WINNER = "use_tma=False,block_m=128,acc2=tl.float32,scale=0.5,shift=-2"
LARGE_WINNER = SMALL_WINNER.replace("False", "True")
LARGE_FIELDS = {"use_tma": True, "block_m": 128, "acc2": "tl.float32", "scale": 0.5, "shift": -2}


def named_runner(space: str = "kinds", build: str = "one", *options: str) -> str:
    return shlex.join([sys.executable, "-BS", str(HERE / "named_runner.py"), space, build, *options])


def sweep(database: Path, problems: Iterable[str], *runner: str) -> Any:
    lines = (f"--problem={problem}" for problem in problems)
    return tiletune_json("sweep", "--db", database, "--runner", named_runner(*runner), *lines)


def best(database: Path, problem: str, *options: str, status: int = 0) -> Any:
    return tiletune_json("best", "--db", database, *ASK_MINE, f"--problem={problem}", *options, status=status)


def with_types(fields: dict[str, Any]) -> dict[str, tuple[type, Any]]:
    """In Python, True equals 1 and 1.0."""
    return {name: (type(value), value) for name, value in fields.items()}

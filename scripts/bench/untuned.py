#!/usr/bin/env python3
"""Races what the embedded tables offer against a sweep's winners, and prints their efficiencies as Markdown.

    tiletune sweep scripts/bench/suites/*.txt --no-merge --db race.db
    scripts/bench/untuned.py race.db scripts/bench/suites/*.txt

The race is that of against_vendor.py. A list's efficiency is the winner's time over that of the list's
fastest entry. It is at most 1, and a list of which no entry applies counts as 0.01.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import heats
import leaders
import torch
from heats import OURS, UNNAMED, Rules
from isolation import Child, Crash, Failure
from suite import Problem, read_suite

LIST_SIZES = (1, 4, 8, 30)
RANKED_SIZES = (1, 4)
USELESS = 0.01


@dataclass(frozen=True)
class Result:
    group: str
    problem: str
    kind: str
    winner: str
    lists: dict[str, list[str]]
    microseconds: dict[str, float]

    def efficiency(self, column: str) -> float:
        times = [self.microseconds[name] for name in self.lists[column] if name in self.microseconds]
        return min(1.0, self.microseconds[self.winner] / min(times)) if times else USELESS


class Offers:
    def __init__(self, device: dict[str, str], swept: Path, empty: Path) -> None:
        self.device = [f"--{name}={value}" for name, value in device.items()]
        self.swept, self.empty = swept, empty

    def ask(self, command: str, database: Path, *options: str) -> Any:
        arguments = [leaders.program(), command, "--json", f"--db={database}", *self.device, *options]
        reply = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if reply.returncode != 0:
            raise Failure(reply.stderr.strip())
        return json.loads(reply.stdout)

    def winner(self, problem: Problem) -> str:
        reply = self.ask("best", self.swept, f"--problem={problem.line}")
        if reply["match"] != "exact" or reply["stale"]:
            raise Failure(f"{self.swept} has no winner of this build for it")
        return str(reply["perfconfig"])

    def lists(self, problem: Problem) -> dict[str, list[str]]:
        ranked = self.ask("list", self.empty, f"--problem={problem.line}")
        if ranked["match"] in ("exact", "merged"):
            raise Failure("the tables were measured on it")
        lists = {f"ranked {size}": ranked["perfconfigs"][:size] for size in RANKED_SIZES}
        lists["library"] = [UNNAMED]
        static = f"--op={'attention' if problem.is_attention else 'gemm'}", f"--dtype={problem.text('t')}"
        entries = {
            size: self.ask("list", self.empty, *static, f"--size={size}")["perfconfigs"]
            for size in LIST_SIZES
        }
        plain = self.settled(problem, {name for names in entries.values() for name in names})
        return lists | {f"list {size}": [plain[name] for name in names] for size, names in entries.items()}

    def settled(self, problem: Problem, names: set[str]) -> dict[str, str]:
        """So that no config races against itself under another name."""

        def plain(name: str) -> str:
            return str(
                self.ask("explain", self.empty, name, f"--problem={problem.line}").get("settled", name)
            )

        with ThreadPoolExecutor() as pool:
            return dict(zip(names, pool.map(plain, names), strict=True))


def compile_ahead(problems: list[Problem], gpu: int, database: Path) -> None:
    """A sweep compiles on every core, and the race on one."""
    device = f"{'hip' if torch.version.hip else 'cuda'}:{gpu}"
    options = "--space=quick", f"--ranked={max(RANKED_SIZES)}", "--no-sustain"
    command = [leaders.program(), "sweep", f"--device={device}", f"--db={database}", *options, "-"]
    lines = "\n".join(problem.line for problem in problems)
    subprocess.run(command, input=lines, text=True, stdout=subprocess.DEVNULL, check=False)


def race(problem: Problem, offers: Offers, child: Child, options: argparse.Namespace) -> Result:
    winner, lists = offers.winner(problem), offers.lists(problem)
    rules = Rules(options.turns, options.turn_ms, winner)
    times = heats.run_in(child, heats.against_lists, problem, rules, list(lists.values())).microseconds
    times[winner] = times.pop(OURS)
    kind = f"{'attention' if problem.is_attention else 'gemm'}{' variants' if problem.is_variant else ''}"
    return Result(problem.group, problem.label, kind, winner, lists, times)


def print_means(results: list[Result], name_of: Callable[[Result], str]) -> None:
    for name in dict.fromkeys(map(name_of, results)):
        own = [result for result in results if name_of(result) == name]
        columns = ([result.efficiency(column) for result in own] for column in own[0].lists)
        cells = (f"{statistics.geometric_mean(each):.3f} ({min(each):.2f})" for each in columns)
        print(f"| {name}: {len(own)} |", " | ".join(cells), "|")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("database", type=Path, help="holds a sweep of the problems")
    add("suites", type=Path, nargs="+")
    add("--gpu", type=int, default=0, help="its number (default: %(default)s)")
    add("--turns", type=int, default=15, help="of each contender (default: %(default)s)")
    add("--turn-ms", type=float, default=4, help="the length of a turn (default: %(default)s)")
    add("--json", type=Path, help="also write the lists and their times to this file")
    add(
        "--patience", type=float, default=60, help="seconds until a contender has hung (default: %(default)s)"
    )
    options = parser.parse_args(arguments)
    try:
        problems = [problem for path in options.suites for problem in read_suite(path)]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for variable in ("TILETUNE_DB", "TILETUNE_SERVER"):
        os.environ.pop(variable, None)

    results: list[Result] = []
    child = Child(lambda: heats.use_gpu(options.gpu), options.patience)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(child):
        compile_ahead(problems, options.gpu, Path(folder, "compiled.db"))
        heading, device = child.run(heats.describe_gpu, options.gpu)
        offers = Offers(device, options.database, Path(folder, "empty.db"))
        for problem in problems:
            try:
                result = race(problem, offers, child, options)
            except (Failure, Crash) as error:
                print(f"{problem.label}: FAILED: {error}", file=sys.stderr, flush=True)
                continue
            if not results:
                print(f"{heading}\n\n| problem |", " | ".join(result.lists), "|")
                print("|---|" + "--:|" * len(result.lists))
            results.append(result)
            cells = (f"{result.efficiency(column):.3f}" for column in result.lists)
            print(f"| {problem.label} |", " | ".join(cells), "|", flush=True)
            if options.json:
                options.json.write_text(json.dumps(list(map(asdict, results))), encoding="utf-8")
    print_means(results, lambda result: result.kind)
    print_means(results, lambda _: "all")
    return 0 if len(results) == len(problems) else 1


if __name__ == "__main__":
    sys.exit(main())

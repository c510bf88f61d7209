#!/usr/bin/env python3
"""Times tiletune's kernels against the vendor's on an AMD or NVIDIA GPU, and prints the ratios as Markdown.

Tune the suites first, or give --sweep; TILETUNE_DB or TILETUNE_SERVER says where the winners are. Every
contender is a graph over rotating random inputs that exceed the last-level cache, with a small ordinary
kernel before each call. The graphs take turns, and each one's median counts, less the small kernel's time. On
NVIDIA a gemm's peers are PyTorch's call and the first 32 algorithms of cuBLASLt's heuristic. A ratio above 1
means that tiletune is faster than the fastest peer.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import functools
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

import heats
import leaders
import torch
from heats import OURS, Outcome, Rules, describe_gpu, use_gpu
from isolation import Child, Crash, Failure
from suite import Problem, read_suite

PRINTED_COLUMNS = 8


@dataclass(frozen=True)
class Result:
    group: str
    problem: str
    microseconds: float
    tflops: float
    terabytes_per_second: float | None  # Of an attention's keys and values.
    peer: str | None
    peer_microseconds: float | None
    ratio: float | None
    perfconfig: str
    match: str


def sweep(problems: list[Problem], gpu: int, evals: int) -> bool:
    """Tunes the problems, and those that are their peers."""
    lines = [each.line for problem in problems for each in (problem, problem.packed_twin) if each]
    device = f"{'hip' if torch.version.hip else 'cuda'}:{gpu}"
    command = [leaders.program(), "sweep", "--device", device, "--evals", str(evals), "-"]
    return subprocess.run(command, input="\n".join(lines), text=True, check=False).returncode == 0


def result_of(problem: Problem, outcome: Outcome) -> Result:
    times = dict(outcome.microseconds)
    ours = times.pop(OURS)
    peer = min(times, key=times.__getitem__, default=None)
    if min(outcome.microseconds.values()) <= 0:
        raise Failure("a time is no longer than that of the small kernels alone")
    return Result(
        problem.group,
        problem.label,
        round(ours, 2),
        round(problem.flops / ours / 1e6, 1),
        round(problem.key_bytes / ours / 1e6, 2) if problem.is_attention else None,
        peer,
        round(times[peer], 2) if peer else None,
        round(times[peer] / ours, 3) if peer else None,
        outcome.plan.perfconfig,
        outcome.plan.match,
    )


def print_groups(results: list[Result]) -> None:
    print("\n| group | geometric mean | worst |\n|---|--:|--:|")
    for group in dict.fromkeys(result.group for result in results if result.ratio):
        ratios = [result.ratio for result in results if result.group == group and result.ratio]
        print(f"| {group} | {statistics.geometric_mean(ratios):.3f} | {min(ratios):.3f} |")


def write_tsv(path: Path, results: list[Result]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(asdict(results[0])), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(asdict, results))


class Race:
    """Prints the results as they come. A failure costs only its contender, or else its problem."""

    def __init__(self, options: argparse.Namespace, also: dict[str, list[str]], child: Child) -> None:
        self.options, self.also, self.child = options, also, child
        self.rules = Rules(options.turns, options.turn_ms, options.perfconfig)
        self.sweep_times: Callable[[str], dict[str, float]] = lambda _: {}
        self.results: list[Result] = []
        self.notes: list[str] = []
        self.failures: list[str] = []

    def heat(self, job: Callable[..., Outcome], problem: Problem, *arguments: Any) -> Outcome:
        outcome = heats.run_in(self.child, job, problem, self.rules, *arguments)
        for cause in dict.fromkeys(outcome.left_out.values()):
            names = ", ".join(name for name, each in outcome.left_out.items() if each == cause)
            self.notes.append(f"{problem.label}: left out {names}: {cause}")
        return outcome

    def run(self, problem: Problem) -> None:
        try:
            outcome = self.heat(heats.against_peers, problem)
            if outcome.microseconds:
                self.publish(result_of(problem, outcome))
        except (Failure, Crash) as error:
            self.failures.append(f"{problem.label}: FAILED: {error}")
            print(self.failures[-1], file=sys.stderr, flush=True)
            return
        try:
            self.run_configs(problem, outcome)
        except (Failure, Crash) as error:
            self.notes.append(f"{problem.label}: no further configs raced: {error}")

    def publish(self, result: Result) -> None:
        self.results.append(result)
        cells = ("" if cell is None else str(cell) for cell in astuple(result)[:PRINTED_COLUMNS])
        print("|", " | ".join(cells), "|", flush=True)
        if not self.options.perfconfig and result.match != "exact":
            self.notes.append(f"{result.problem}: its config is not a stored winner (match: {result.match})")
        if self.options.tsv:
            write_tsv(self.options.tsv, self.results)

    def run_configs(self, problem: Problem, published: Outcome) -> None:
        """A race of their own, so that they cannot change the published ratio."""
        winner = published.plan.perfconfig
        try:
            swept = self.sweep_times(published.plan.problem)
        except (OSError, ValueError) as error:
            swept = {}
            self.notes.append(f"{problem.label}: no leaders: {error}")
        wanted = dict.fromkeys([*list(swept)[: self.options.leaders], *self.also.get(problem.label, [])])
        configs = [config for config in wanted if config != winner]
        if not configs:
            return
        times = self.heat(heats.against_configs, problem, configs).microseconds
        for name in sorted(times, key=times.__getitem__):
            config, mark = (winner, "  (published)") if name == OURS else (name, "")
            sweep = f"{swept[config]:.2f}" if config in swept else "-"
            gain = times[OURS] / times[name]
            print(f"    sweep {sweep:>8}  race {times[name]:8.2f}  x{gain:.3f}  {config}{mark}", flush=True)


def parser_of_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", type=Path, nargs="+")
    add("--group", action="append", help="time only this group; may be repeated")
    add("--gpu", type=int, default=0, help="its number (default: %(default)s)")
    add(
        "--sweep",
        type=int,
        metavar="EVALS",
        help="first tune the problems, with at most so many configs each",
    )
    add("--perfconfig", help="time this config in place of each winner")
    add("--turns", type=int, default=15, help="of each contender (default: %(default)s)")
    add("--turn-ms", type=float, default=8, help="the length of a turn (default: %(default)s)")
    add("--tsv", type=Path, help="also write the results to this file")
    add("--leaders", type=int, default=0, metavar="N", help="also race the N fastest stored configs")
    add(
        "--also",
        type=Path,
        metavar="FILE",
        help="also race these: a line has a label, a tab and a perfconfig",
    )
    add(
        "--patience", type=float, default=60, help="seconds until a contender has hung (default: %(default)s)"
    )
    return parser


def main(arguments: list[str] | None = None) -> int:
    parser = parser_of_options()
    options = parser.parse_args(arguments)
    if options.turns < 1 or options.leaders < 0:
        parser.error("--turns must be at least 1, and --leaders at least 0")
    try:
        problems = [problem for path in options.suites for problem in read_suite(path)]
        also = leaders.read_configs(options.also) if options.also else {}
        labels = {problem.label for problem in problems}
    except (OSError, ValueError) as error:
        parser.error(str(error))
    groups = {problem.group for problem in problems}
    problems = [problem for problem in problems if not options.group or problem.group in options.group]
    swept = options.sweep is None or sweep(problems, options.gpu, options.sweep)

    with contextlib.ExitStack() as stack:
        child = stack.enter_context(contextlib.closing(Child(lambda: use_gpu(options.gpu), options.patience)))
        race = Race(options, also, child)
        race.failures += [
            f"--group {name}: the suites have no such group"
            for name in options.group or ()
            if name not in groups
        ]
        race.failures += [] if swept else ["the sweep failed"]
        race.notes += [f"--also: the suites have no problem {label}" for label in also if label not in labels]
        try:
            heading, device = child.run(describe_gpu, options.gpu)
        except Crash as crash:
            parser.exit(1, f"GPU {options.gpu} cannot be used: {crash}\n")
        if options.leaders:
            try:
                url = stack.enter_context(leaders.daemon_url())
                race.sweep_times = functools.partial(leaders.sweep_times, url, device)
            except OSError as error:
                race.notes.append(f"no leaders: {error}")
        print(f"{heading}\n")
        print(
            "| group | problem | µs | TFLOP/s | TB/s of K and V | peer | peer's µs | ratio |\n"
            "|---|---|--:|--:|--:|---|--:|--:|",
            flush=True,
        )
        for problem in problems:
            race.run(problem)
    print_groups(race.results)
    print("".join(f"\n- {note}" for note in race.notes + race.failures))
    return 1 if race.failures else 0


if __name__ == "__main__":
    sys.exit(main())

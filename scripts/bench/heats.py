"""The races of one problem. They run in a child process."""

from __future__ import annotations

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import tiletune
import torch
import turns
from attention_contest import attention_contest
from contenders import Call, Contest, describe_device
from gemm_contest import gemm_contest
from isolation import Child, Crash, Failure, cause_of, suspecting
from packed_contest import packed_contest
from suite import Problem

T = TypeVar("T")
OURS = "tiletune"
UNNAMED = "the library's own choice"
SCREENING_TURNS = 3
FINAL_ALGORITHMS = 3
FINALIST_MARGIN = 1.08


@dataclass(frozen=True)
class Rules:
    turns: int
    turn_milliseconds: float
    # Stands in for every stored winner.
    perfconfig: str | None = None


@dataclass(frozen=True)
class Outcome:
    plan: tiletune.PlanInfo
    microseconds: dict[str, float]
    # Each contender that did not race, with the cause.
    left_out: dict[str, str]


def use_gpu(number: int) -> None:
    gc.freeze()  # Keeps PyTorch's many objects out of later collections.
    torch.cuda.set_device(number)
    torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
    torch.backends.cuda.matmul.allow_tf32 = False


def describe_gpu(number: int) -> tuple[str, dict[str, str]]:
    """A heading, and the device as a query names it."""
    gpu = torch.cuda.get_device_properties(number)
    platform = f"HIP {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
    arch, cus = describe_device()
    heading = f"{gpu.name}, PyTorch {torch.__version__}, {platform}"
    return heading, {"arch": arch, "cus": str(cus)}


def run_in(child: Child, job: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Starts again without any other contender that crashes."""
    crashed: dict[str, str] = {}
    while True:
        try:
            return child.run(job, *arguments, crashed)
        except Crash as crash:
            if crash.suspect is None or crash.suspect == OURS or crash.suspect in crashed:
                raise
            crashed[crash.suspect] = str(crash)


def attempt(name: str, work: Callable[[], T]) -> T:
    """Raises Failure if the work fails and leaves the GPU usable."""
    with suspecting(name):
        try:
            result = work()
            torch.cuda.synchronize()
        except Exception as error:
            torch.cuda.synchronize()  # Raises again after a fault.
            cause = cause_of(error)
        else:
            return result
    raise Failure(cause)


class Heat:
    """Starts with our own call, and admits the contenders whose results agree with it."""

    def __init__(self, problem: Problem, rules: Rules, crashed: dict[str, str]) -> None:
        gc.collect()  # The last heat's graphs must not be destroyed in the middle of this one.
        torch.cuda.empty_cache()
        torch.manual_seed(0)
        tiletune.clear_plans()
        self.rules = rules
        self.left_out = dict(crashed)
        self.differing: list[str] = []
        make = attention_contest if problem.is_attention else gemm_contest
        make = packed_contest if problem.is_packed else make
        self.contest: Contest = attempt(OURS, lambda: make(problem))
        ours = self.contest.ours(rules.perfconfig or self.contest.winner)
        self.expected = attempt(OURS, lambda: self.result_of(ours))
        self.plan = tiletune.plans()[-1]
        if self.contest.winner and not rules.perfconfig:
            self.plan = self.plan._replace(problem=problem.line, match="exact")
        self.track = turns.Track(self.contest.sets, ours)
        self.track.enter(OURS, ours)

    @staticmethod
    def result_of(call: Call) -> torch.Tensor:
        """Contenders share an output, so it is cleared for the next."""
        out = call(0)
        result = out.to(torch.float32, copy=True)
        out.zero_()
        return result

    def difference(self, call: Call) -> float:
        result = self.result_of(call)
        size = result.norm().maximum(self.expected.norm())
        return float(result.sub_(self.expected).norm() / size)

    def admits(self, name: str, call: Call) -> bool:
        if name in self.left_out:
            return False
        try:
            difference = attempt(name, lambda: self.difference(call))
        except Failure as failure:
            self.left_out[name] = str(failure)
            return False
        if not difference <= self.contest.tolerance:
            self.left_out[name] = f"its result differs by {difference:.2g}"
            self.differing.append(f"{name} by {difference:.2g}")
            return False
        self.track.enter(name, call)
        return True

    def admit(self, calls: dict[str, Call]) -> list[str]:
        return [name for name, call in calls.items() if self.admits(name, call)]

    def best_algorithms(self) -> list[str]:
        if "cuBLASLt" in self.left_out:
            return []
        try:
            # Their graphs point into memory that these calls own.
            self.algorithms = attempt("cuBLASLt", self.contest.algorithms)
        except Failure as failure:
            self.left_out["cuBLASLt"] = str(failure)
            return []
        names = self.admit(self.algorithms)
        if len(names) <= FINAL_ALGORITHMS:
            return names
        times = self.track.race(names, SCREENING_TURNS, 0)
        return sorted(names, key=times.__getitem__)[:FINAL_ALGORITHMS]

    def race(self, names: list[str]) -> Outcome:
        times = self.track.race([OURS, *names], self.rules.turns, self.rules.turn_milliseconds)
        return Outcome(self.plan, times, self.left_out)


def against_peers(problem: Problem, rules: Rules, crashed: dict[str, str]) -> Outcome:
    """There are no times without a reference or a peer. Which peers run depends on PyTorch and the GPU."""
    heat = Heat(problem, rules, crashed)
    if reference := heat.contest.reference:
        difference = attempt(OURS, lambda: heat.difference(reference))
        if not difference <= heat.contest.tolerance:
            raise Failure(f"the result of {heat.plan.perfconfig} differs from float32's by {difference:.2g}")
    peers = heat.admit(heat.contest.peers) + heat.best_algorithms()
    if heat.differing and not peers and not reference:
        raise Failure(f"the result of {heat.plan.perfconfig} differs from that of {heat.differing[0]}")
    return heat.race(peers) if peers or reference else Outcome(heat.plan, {}, heat.left_out)


def against_configs(problem: Problem, rules: Rules, configs: list[str], crashed: dict[str, str]) -> Outcome:
    heat = Heat(problem, rules, crashed)
    names = heat.admit({config: heat.contest.ours(config) for config in configs})
    return heat.race(names) if names else Outcome(heat.plan, {}, heat.left_out)


def against_lists(problem: Problem, rules: Rules, lists: list[list[str]], crashed: dict[str, str]) -> Outcome:
    """Races the config of `rules` with those that are nearly the best of some list, UNNAMED among them."""
    heat = Heat(problem, rules, crashed)
    wanted = dict.fromkeys(name for names in lists for name in names if name != rules.perfconfig)
    admitted = heat.admit({name: heat.contest.ours(None if name == UNNAMED else name) for name in wanted})
    times = heat.track.race(admitted, SCREENING_TURNS, 0)
    finalists = set()
    for names in lists:
        own = {name: times[name] for name in names if name in times}
        finalists |= {name for name, time in own.items() if time <= FINALIST_MARGIN * min(own.values())}
    return heat.race(sorted(finalists))

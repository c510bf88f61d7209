#!/usr/bin/env python3
"""Races whole models with and without tiletune.accelerate, under torch.compile and in CUDA graphs.

Each case compiles in a process of its own, and then has the GPU to itself.
"""

from __future__ import annotations

import argparse
import copy
import multiprocessing
import random
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import models
import tiletune
import torch
import transformers
from models import Case, Step
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from turns import microseconds

CASES: dict[str, Callable[[argparse.Namespace], Case]] = {
    "prefill-2048": lambda options: models.prefill(options.layers, 2048),
    "prefill-8192": lambda options: models.prefill(options.layers, 8192),
    "decode-1": lambda options: models.decode(options.layers, 1, options.context),
    "decode-64": lambda options: models.decode(options.layers, 64, options.context),
    "vit": lambda options: models.vit(options.encoder_layers, 64),
    "bert": lambda options: models.bert(options.encoder_layers, 32, 512, padded=False),
    "bert-padded": lambda options: models.bert(options.encoder_layers, 32, 512, padded=True),
}
OURS, STOCK, UNMASKED = "tiletune", "PyTorch", "unmasked"
TURN_MICROSECONDS = 10_000


def contenders(case: Case) -> dict[str, Step]:
    entrants = {OURS: tiletune.accelerate(models.twin(case.model)), STOCK: case.model}
    if not case.needs_mask:
        # Compiled, transformers builds masks that keep PyTorch from its fastest attention. It builds
        # none for an implementation that has no mask function, which is right for these inputs alone.
        transformers.AttentionInterface.register(UNMASKED, sdpa_attention_forward)
        entrants[UNMASKED] = models.twin(case.model)
        entrants[UNMASKED].set_attn_implementation(UNMASKED)
    return {name: torch.compile(case.step_of(each), fullgraph=True) for name, each in entrants.items()}


def captured(step: Step) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = step()
    graph.replay()
    return graph, output


def race(graphs: dict[str, torch.cuda.CUDAGraph], turns: int) -> dict[str, float]:
    repeats = max(2, round(TURN_MICROSECONDS / microseconds(graphs[OURS].replay)))
    times: dict[str, list[float]] = {name: [] for name in graphs}
    draw = random.Random(0)
    for name in (name for _ in range(turns) for name in draw.sample(list(graphs), len(graphs))):
        replay = graphs[name].replay
        replay()  # Keeps the GPU busy while the turn is queued.
        times[name].append(microseconds(lambda: [replay() for _ in range(repeats)]) / repeats)  # noqa: B023
    return {name: statistics.median(each) for name, each in times.items()}


def print_kernels(name: str, graph: torch.cuda.CUDAGraph) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        graph.replay()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    print(f"{name}: each kernel's microseconds, in order. Ours start early, so they overlap.")
    for kernel in sorted(kernels, key=lambda event: event.time_range.start):
        print(f"{kernel.device_time:>10.1f}  {kernel.name[:70]}")


@torch.no_grad()
def measure(
    name: str, options: argparse.Namespace, compiled: Any, gpu: Any
) -> dict[str, tuple[float, float]]:
    """Each contender's microseconds, and its relative error against the model in f32."""
    try:
        case = CASES[name](options)
        steps = contenders(case)
        for step in steps.values():
            step()
        results = {each: captured(step) for each, step in steps.items()}
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    finally:
        compiled.wait()
    with gpu:
        graphs = {each: graph for each, (graph, _) in results.items()}
        times = race(graphs, options.turns)
        if options.kernels:
            for each, graph in graphs.items():
                print_kernels(f"{name}, {each}", graph)
            print(*tiletune.plans(), sep="\n", flush=True)
        exact = case.step_of(copy.deepcopy(case.model).float())()
        errors = {each: float((out - exact).norm() / exact.norm()) for each, (_, out) in results.items()}
        torch.cuda.empty_cache()
    return {each: (times[each], errors[each]) for each in graphs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=list(CASES), help=f"of {', '.join(CASES)}; by default all"
    )
    parser.add_argument("--layers", type=int, default=4, help="of Llama 3 8B's 32")
    parser.add_argument("--encoder-layers", type=int, default=8, help="of the large ViT's and BERT's 24")
    parser.add_argument("--context", type=int, default=2048, help="keys that a decoding step sees")
    parser.add_argument("--turns", type=int, default=21)
    parser.add_argument("--kernels", action="store_true", help="prints every kernel's time, and our configs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    if not torch.cuda.is_available():
        parser.error("this takes a GPU")

    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(len(options.cases), spawn) as pool:
        compiled, gpu = manager.Barrier(len(options.cases)), manager.Lock()
        jobs = {name: pool.submit(measure, name, options, compiled, gpu) for name in options.cases}
        failures = {name: error for name, job in jobs.items() if (error := job.exception())}

    print(
        torch.cuda.get_device_name(), "PyTorch", torch.__version__, "transformers", transformers.__version__
    )
    print(f"{'case':<14}{'contender':<10}{'us':>10}{'speed-up':>10}{'error':>10}")
    speedups: dict[str, list[float]] = {STOCK: [], UNMASKED: []}
    for name in (name for name in jobs if name not in failures):
        results = jobs[name].result()
        for each, (time, error) in results.items():
            speedup = time / results[OURS][0]
            print(f"{name:<14}{each:<10}{time:>10.1f}{speedup:>10.3f}{error:>10.5f}")
            if each != OURS and name.startswith(("prefill", "decode")):
                speedups[each].append(speedup)
    for each, ratios in speedups.items():
        if ratios:
            print(
                f"Llama over {each}, geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios):.3f}"
            )
    for name, failure in failures.items():
        print(f"{name} failed: {failure.__cause__ or failure}", file=sys.stderr)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()

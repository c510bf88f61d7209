#!/usr/bin/env python3
"""Races whole models with and without tiletune.accelerate, under torch.compile and in CUDA graphs.

Each case compiles in a process of its own, and then has the GPU to itself.
"""

from __future__ import annotations

import argparse
import contextlib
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
    step()  # Compiles.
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


def kernel_times(work: Callable[[], None]) -> list[str]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    kernels.sort(key=lambda event: event.time_range.start)
    return [f"{kernel.device_time:>10.1f}  {kernel.name[:70]}" for kernel in kernels]


@torch.no_grad()
def measure(name: str, options: argparse.Namespace, gpu: Any, compiled: Any, raced: Any) -> dict[str, float]:
    """Prints each contender's time, and its relative error against f32. Returns our speed-up over each."""
    with contextlib.ExitStack() as at_end:
        at_end.callback(raced.wait)
        try:
            case = CASES[name](options)
            steps = contenders(case)
            results = {each: captured(step) for each, step in steps.items()}
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        finally:
            compiled.wait()
        graphs = {each: graph for each, (graph, _) in results.items()}
        with gpu:
            times = race(graphs, options.turns)
            speedups = {each: time / times[OURS] for each, time in times.items()}
            exact = case.step_of(copy.deepcopy(case.model).float())()
            for each, (_, output) in results.items():
                error = float((output - exact).norm() / exact.norm())
                figures = f"{times[each]:>10.1f}{speedups[each]:>10.3f}{error:>10.5f}"
                print(f"{name:<14}{each:<10}{figures}", flush=True)
            torch.cuda.empty_cache()
    if options.kernels:
        kernel_times(lambda: None)  # The profiler takes seconds to start.
        with gpu:
            for each, graph in graphs.items():
                print(f"{name}, {each}: microseconds of each kernel. Ours start early, so they overlap.")
                print(*kernel_times(graph.replay), sep="\n")
            print(*tiletune.plans(), sep="\n", flush=True)
    return speedups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=list(CASES), help=f"of {', '.join(CASES)}; by default all"
    )
    parser.add_argument("--layers", type=int, default=4, help="of Llama 3 8B's 32")
    parser.add_argument("--encoder-layers", type=int, default=4, help="of the large ViT's and BERT's 24")
    parser.add_argument("--context", type=int, default=2048, help="keys that a decoding step sees")
    parser.add_argument("--turns", type=int, default=21)
    parser.add_argument("--kernels", action="store_true", help="prints every kernel's time, and our configs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    if not torch.cuda.is_available():
        parser.error("this takes a GPU")

    print(torch.cuda.get_device_name(), "torch", torch.__version__, "transformers", transformers.__version__)
    print(f"{'case':<14}{'contender':<10}{'us':>10}{'speed-up':>10}{'error':>10}", flush=True)
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(len(options.cases), spawn) as pool:
        gpu, (compiled, raced) = manager.Lock(), (manager.Barrier(len(options.cases)) for _ in range(2))
        jobs = {name: pool.submit(measure, name, options, gpu, compiled, raced) for name in options.cases}
        failures = {name: error for name, job in jobs.items() if (error := job.exception())}

    llama = [name for name in jobs if name.startswith(("prefill", "decode")) and name not in failures]
    for peer in (STOCK, UNMASKED) if llama else ():
        mean = statistics.geometric_mean(jobs[name].result()[peer] for name in llama)
        print(f"Llama over {peer}, geometric mean of {len(llama)}: {mean:.3f}")
    for name, failure in failures.items():
        print(f"{name} failed: {failure.__cause__ or failure}", file=sys.stderr)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()

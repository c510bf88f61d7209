#!/usr/bin/env python3
"""Races whole models with and without tiletune.accelerate, under torch.compile and in CUDA graphs.

Each case compiles in a process of its own, and then has the GPU to itself. One that fails or hangs is
reported, and the others go on.
"""

from __future__ import annotations

import argparse
import copy
import random
import statistics
import sys
import traceback
from collections.abc import Callable, Iterator

import models
import tiletune
import torch
import transformers
from models import Case, Step
from stages import Workers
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
STAGE_SECONDS = 60


def contender(name: str, case: Case) -> Step:
    model = models.twin(case.model)
    if name == OURS:
        tiletune.accelerate(model)
        if any(entry.reason for entry in tiletune.report(model)):
            raise RuntimeError(f"some layers stay with PyTorch:\n{tiletune.report(model)}")
    if name == UNMASKED:
        # Compiled, transformers builds masks that keep PyTorch from its fastest attention. It builds
        # none for an implementation that has no mask function, which is right for these inputs alone.
        transformers.AttentionInterface.register(UNMASKED, sdpa_attention_forward)
        model.set_attn_implementation(UNMASKED)
    step: Step = torch.compile(case.step_of(model), fullgraph=True)
    return step


def captured(step: Step) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
    for _ in range(2):  # The first call may change what the compiled code's guards check.
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = step()
    graph.replay()
    torch.cuda.synchronize()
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
def measure(name: str, options: argparse.Namespace) -> Iterator[dict[str, float] | None]:
    """Yields after each stage that `main` names. The race yields our speed-up over each contender."""
    case = CASES[name](options)
    steps, graphs, outputs = {}, {}, {}
    # `accelerate` moves the weights that all share, so it comes before any capture.
    for each in (OURS, STOCK) if case.needs_mask else (OURS, STOCK, UNMASKED):
        try:
            steps[each] = contender(each, case)  # It owns the inputs and the cache that the graph reads.
            graphs[each], outputs[each] = captured(steps[each])
        except Exception:
            if each == OURS:
                raise
            print(f"{name} goes on without {each}: {traceback.format_exc()}", file=sys.stderr, flush=True)
    torch.cuda.empty_cache()
    yield None

    times = race(graphs, options.turns)
    speedups = {each: time / times[OURS] for each, time in times.items()}
    print(
        f"{name:<14}", *(f"{each} {times[each]:.1f} ({speedups[each]:.3f})  " for each in times), flush=True
    )
    yield speedups

    exact = case.step_of(copy.deepcopy(case.model).float())()
    errors = {each: float((output - exact).norm() / exact.norm()) for each, output in outputs.items()}
    print(f"{name:<14}", *(f"{each} {error:.5f}  " for each, error in errors.items()), flush=True)
    torch.cuda.empty_cache()
    yield None

    kernel_times(lambda: None)  # The profiler takes seconds to start.
    yield None

    for each, graph in graphs.items():
        print(f"{name}, {each}: microseconds of each kernel. Ours start early, so they overlap.")
        print(*kernel_times(graph.replay), sep="\n")
    print(*tiletune.plans(), sep="\n", flush=True)
    yield None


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
    parser.add_argument("--compile-seconds", type=float, default=900, help="after which a case is given up")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    if not torch.cuda.is_available():
        parser.error("this takes a GPU")

    print(torch.cuda.get_device_name(), "torch", torch.__version__, "transformers", transformers.__version__)
    with Workers(measure, options.cases, options) as workers:
        workers.together(options.compile_seconds)
        print("Microseconds, and our speed-up over each contender:", flush=True)
        speedups = workers.in_turn(STAGE_SECONDS)
        llama = [each for name, each in speedups.items() if name.startswith(("prefill", "decode"))]
        for peer in (STOCK, UNMASKED):
            if ratios := [each[peer] for each in llama if peer in each]:
                mean = statistics.geometric_mean(ratios)
                print(f"Llama over {peer}, geometric mean of {len(ratios)}: {mean:.3f}")
        print("Relative errors against f32:", flush=True)
        workers.in_turn(STAGE_SECONDS)
        if options.kernels:
            workers.together(STAGE_SECONDS)
            workers.in_turn(STAGE_SECONDS)
    sys.exit(1 if workers.failed or any(STOCK not in each for each in speedups.values()) else 0)


if __name__ == "__main__":
    main()

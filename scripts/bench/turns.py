"""Times contenders as graphs that take turns, with a small ordinary kernel before each call.

Launches of one kernel back to back can overlap, which they cannot do behind a model's other kernels.
"""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Callable, Iterable

import contenders
import torch
from contenders import Call
from isolation import suspecting

# In a graph this long the gap between replays is negligible, and the host stays ahead of the GPU.
GRAPH_MICROSECONDS = 2000.0
SPACERS = 512
SPACER_ELEMENTS = 1024


def timestamp() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def microseconds(work: Callable[[], object]) -> float:
    start = timestamp()
    work()
    stop = timestamp()
    stop.synchronize()
    return float(1000 * start.elapsed_time(stop))


class Graph:
    def __init__(self, call: Callable[[int], object], launches: int, spacer: torch.Tensor) -> None:
        self.launches = launches
        self.graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would empty the allocator's cache each time, which takes longer than the race.
        self.graph.capture_begin(capture_error_mode="relaxed")
        for launch in range(launches):
            spacer.add_(1)
            call(launch)
        self.graph.capture_end()
        self.graph.replay()  # The first replay uploads it.
        self.microseconds = microseconds(self.graph.replay)


class Track:
    """Every call must have run once, as capture needs. All graphs have as many launches as `pacer` needs."""

    def __init__(self, sets: int, pacer: Call) -> None:
        self.sets = sets
        self.spacer = torch.zeros(SPACER_ELEMENTS, device=contenders.DEVICE).add_(1)
        self.spacers_alone = Graph(lambda _: None, SPACERS, self.spacer)
        once = min(microseconds(lambda: pacer(0)) for _ in range(2))
        self.launches = sets * math.ceil(GRAPH_MICROSECONDS / (sets * max(once, 4.0)))
        self.graphs: dict[str, Graph] = {}

    def enter(self, name: str, call: Call) -> None:
        with suspecting(name):
            self.graphs[name] = Graph(lambda launch: call(launch % self.sets), self.launches, self.spacer)

    def race(self, names: Iterable[str], turns: int, turn_milliseconds: float) -> dict[str, float]:
        """Each contender's median time for a call in µs, less the small kernel's."""
        graphs = {name: self.graphs[name] for name in names}
        repeats = {
            graph: max(1, round(1000 * turn_milliseconds / graph.microseconds)) for graph in graphs.values()
        }
        repeats[self.spacers_alone] = 1
        # A GPU at its power limit runs faster after a frugal kernel, so no contender keeps its neighbour.
        draw = random.Random(0)
        order = [graph for _ in range(turns) for graph in draw.sample(list(repeats), len(repeats))]

        # Nothing waits until the end. These replays keep the GPU busy while the first turn is queued.
        for _ in range(3):
            self.spacers_alone.graph.replay()
        stamps = [timestamp()]
        for graph in order:
            for _ in range(repeats[graph]):
                graph.graph.replay()
            stamps.append(timestamp())
        stamps[-1].synchronize()

        times: dict[Graph, list[float]] = {graph: [] for graph in repeats}
        for graph, start, stop in zip(order, stamps, stamps[1:], strict=False):
            times[graph].append(1000 * start.elapsed_time(stop) / (repeats[graph] * graph.launches))
        spacer = statistics.median(times[self.spacers_alone])
        return {name: statistics.median(times[graph]) - spacer for name, graph in graphs.items()}

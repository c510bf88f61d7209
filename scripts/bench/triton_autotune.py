#!/usr/bin/env python3
"""Measures tiletune.triton.autotune on a GPU, from an empty database and an empty Triton cache.

gemm   how long the example gemm takes to tune, how close that comes to the best of all its configs,
       and what a call with a known key costs the host, beside triton.autotune
norm   how good the predicted config of the example norm is, for sizes that were not swept
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tiletune
import torch
import triton

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
sys.path += [str(EXAMPLES / "runners"), str(EXAMPLES / "triton")]

from rms_norm import CONFIGS, rms_norm_kernel  # noqa: E402
from triton_gemm import all_configs, gemm_kernel  # noqa: E402

Shape = tuple[int, ...]
Launcher = Callable[..., object]

# Triton compiles again for a size of 1 and for one that 16 does not divide, so both are among them.
GEMMS: list[Shape] = [
    (4096, 4096, 4096),
    (2048, 6144, 4096),
    (512, 4096, 4096),
    (16, 4096, 14336),
    (1024, 1024, 1024),
    (8192, 3072, 768),
    (128, 6144, 4096),
    (1500, 5120, 1280),
    (384, 4096, 1024),
    (1, 6144, 4096),
    (2048, 4096, 14336),
]
SWEPT_NORMS: list[Shape] = list(itertools.product((8, 128, 1024, 4096, 16384), (256, 1024, 2560, 4096, 8192)))
UNSEEN_NORMS: list[Shape] = [
    (1, 4096),
    (32, 7168),
    (64, 768),
    (300, 5120),
    (512, 2048),
    (2048, 1536),
    (3000, 3584),
    (8192, 512),
    (12000, 6144),
    (32768, 128),
]
LEADERS = 8
RACE_ROUNDS = 60


def gemm_configs() -> list[triton.Config]:
    configs = []
    for fields in all_configs():
        warps, stages = fields.pop("num_warps"), fields.pop("num_stages")
        configs.append(triton.Config(fields, num_warps=warps, num_stages=stages))
    return configs


def gemm_launcher(m: int, n: int, k: int) -> Launcher:
    a, weight, c = (
        torch.randn(*shape, dtype=torch.float16, device="cuda") for shape in ((m, k), (n, k), (m, n))
    )

    def grid(config: dict[str, int]) -> Shape:
        return (triton.cdiv(m, config["block_m"]) * triton.cdiv(n, config["block_n"]),)

    return lambda kernel, **config: kernel[grid](a, weight, c, m, n, k, k, 1, 1, k, **config)


def norm_launcher(rows: int, width: int) -> Launcher:
    x, out, weight = (
        torch.randn(*shape, dtype=torch.bfloat16, device="cuda")
        for shape in ((rows, width), (rows, width), (width,))
    )

    def grid(config: dict[str, int]) -> Shape:
        return (triton.cdiv(rows, config["block_rows"]),)

    return lambda kernel, **config: kernel[grid](x, weight, out, rows, width, 1e-6, **config)


def race(launch: Launcher, kernel: Any, configs: Sequence[dict[str, int]]) -> list[float]:
    """Median microseconds, timed in turns in this process, and so apart from the search's own times."""
    flush = triton.runtime.driver.active.get_empty_cache_for_benchmark()
    for config in configs:
        launch(kernel, **config)
    events: list[list[Any]] = [[] for _ in configs]
    for turn in range(RACE_ROUNDS):
        for index in range(len(configs))[:: 1 if turn % 2 else -1]:
            began, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            flush.zero_()
            began.record()
            launch(kernel, **configs[index])
            end.record()
            events[index].append((began, end))
        torch.cuda.synchronize()
    return [1e3 * statistics.median(began.elapsed_time(end) for began, end in pairs) for pairs in events]


def judge(
    chosen: dict[Shape, triton.Config], tuner: Any, launcher: Callable[..., Launcher], leaders: dict[str, Any]
) -> None:
    """Races each chosen config against the leaders of a search of all configs, stored under another name."""
    whole = tiletune.triton.autotune(tuner.configs, tuner.keys, name="exhaustive", evals=len(tuner.configs))
    exhaustive = whole(tuner.kernel)
    shares = []
    for shape, config in chosen.items():
        launch = launcher(*shape)
        if str(shape) not in leaders:
            launch(exhaustive)
            fastest = sorted(exhaustive.configs_timings, key=exhaustive.configs_timings.__getitem__)[:LEADERS]
            leaders[str(shape)] = [one.all_kwargs() for one in (exhaustive.best_config, *fastest)]
        rivals = [one for one in leaders[str(shape)] if one != config.all_kwargs()]
        times = race(launch, tuner.kernel, [config.all_kwargs(), *rivals])
        shares.append(min(times) / times[0])
        print(
            f"{shape}: {times[0]:.1f} us, {shares[-1]:.3f} of the best, {list(config.all_kwargs().values())}"
        )
    print(
        f"share of the best: geometric mean {statistics.geometric_mean(shares):.3f}, worst {min(shares):.3f}"
    )


def timed_first_calls(tuner: Any, launcher: Callable[..., Launcher], shapes: list[Shape]) -> dict[Shape, Any]:
    chosen, seconds = {}, []
    for shape in shapes:
        launch = launcher(*shape)
        began = time.perf_counter()
        launch(tuner)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
        chosen[shape] = tuner.best_config
    print(f"{sorted(set(tuner.chosen.values()))} in", *(f"{one:.2f}" for one in seconds), "s")
    print(
        f"the first took {seconds[0]:.2f} s, and the others {statistics.mean(seconds[1:]):.2f} s on average"
    )
    return chosen


def host_microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(200):
        call()
    return 1e6 * (time.perf_counter() - began) / 200


def second_process() -> None:
    ours = tiletune.triton.autotune(gemm_configs(), ["m", "n", "k"])(gemm_kernel)
    timed_first_calls(ours, gemm_launcher, GEMMS)
    theirs = triton.autotune(gemm_configs(), ["m", "n", "k"])(gemm_kernel)
    theirs.cache = dict(ours.cache)
    launch = gemm_launcher(1024, 1024, 1024)
    turns = [[host_microseconds(functools.partial(launch, one)) for one in (ours, theirs)] for _ in range(21)]
    mine, peer = map(statistics.median, zip(*turns, strict=True))
    print(f"a known key costs the host {mine:.1f} us, {mine / peer:.2f}x triton.autotune's {peer:.1f}")


def gemm(leaders: dict[str, Any]) -> None:
    tuner = tiletune.triton.autotune(gemm_configs(), ["m", "n", "k"])(gemm_kernel)
    print(len(tuner.configs), "configs")
    chosen = timed_first_calls(tuner, gemm_launcher, GEMMS)
    subprocess.run([sys.executable, __file__, "second-process"], check=True)
    judge(chosen, tuner, gemm_launcher, leaders)


def norm(leaders: dict[str, Any]) -> None:
    print(len(CONFIGS), "configs")
    timed_first_calls(rms_norm_kernel, norm_launcher, SWEPT_NORMS)
    rms_norm_kernel.on_miss, rms_norm_kernel.chosen = "predict", {}
    chosen = timed_first_calls(rms_norm_kernel, norm_launcher, UNSEEN_NORMS)
    judge(chosen, rms_norm_kernel, norm_launcher, leaders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("gemm", "norm", "second-process"), metavar="gemm|norm")
    parser.add_argument(
        "--leaders", type=Path, help="a file that keeps the exhaustive searches' best configs"
    )
    parser.add_argument("--db", type=Path, help="a new database to keep, in place of a temporary one")
    options = parser.parse_args()
    if options.part == "second-process":
        return second_process()
    if options.db and options.db.exists():
        parser.error(f"{options.db} exists already")
    leaders = json.loads(options.leaders.read_text()) if options.leaders and options.leaders.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("TILETUNE_SERVER", None)
        os.environ.update(TILETUNE_DB=str(options.db or f"{folder}/tiletune.db"), TRITON_CACHE_DIR=folder)
        try:
            (gemm if options.part == "gemm" else norm)(leaders)
        finally:
            if options.leaders:
                options.leaders.write_text(json.dumps(leaders))


if __name__ == "__main__":
    main()

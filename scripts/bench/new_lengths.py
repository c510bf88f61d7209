#!/usr/bin/env python3
"""Times a Llama on prompts of new lengths, from an empty compile cache and without torch.compile."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import models
import tiletune
import torch

# These may wait for a type's first kernels.
FIRST_PROMPTS = 3


@torch.no_grad()
def milliseconds(is_accelerated: bool, layers: int, lengths: list[int]) -> list[list[float]]:
    """Of each prompt when it is new, and when it comes again."""
    model = models.llama(layers)
    if is_accelerated:
        tiletune.accelerate(model)

    def timed(length: int) -> float:
        prompt = models.tokens(model, 1, length)
        torch.cuda.synchronize()
        start = time.perf_counter()
        model(prompt, logits_to_keep=1)
        torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start)

    return [[timed(length) for length in lengths] for _ in range(2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--prompts", type=int, default=120)
    parser.add_argument("--longest", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this takes a GPU")
    lengths = random.Random(options.seed).sample(range(1, options.longest + 1), options.prompts)

    print("Milliseconds. A prompt's wait is its time when it is new, less its time when it comes again.")
    print(f"{'':<10}{'all, new':>10}{'all, again':>12}{f'first {FIRST_PROMPTS}':>10}  later waits (length)")
    for name in ("PyTorch", "tiletune"):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TILETUNE_CACHE"] = cache
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                new, again = pool.submit(milliseconds, name == "tiletune", options.layers, lengths).result()
        waits = [(first - second, length) for first, second, length in zip(new, again, lengths, strict=True)]
        longest = ", ".join(
            f"{wait:.0f} ({length})" for wait, length in sorted(waits[FIRST_PROMPTS:])[:-6:-1]
        )
        print(f"{name:<10}{sum(new):>10.0f}{sum(again):>12.0f}{sum(new[:FIRST_PROMPTS]):>10.0f}  {longest}")


if __name__ == "__main__":
    main()

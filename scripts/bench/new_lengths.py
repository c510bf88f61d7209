#!/usr/bin/env python3
"""Times a Llama on prompts of new lengths, from an empty compile cache and without torch.compile."""

from __future__ import annotations

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator

import models
import tiletune
import torch
from stages import Workers

# These may wait for a type's first kernels.
FIRST_PROMPTS = 3
# For WARMED, the stock model has met the lengths first. PyTorch has then loaded its own kernels and grown its
# memory, so what waits remain are tiletune's.
STOCK, OURS, WARMED = "PyTorch", "tiletune", "warmed"


@torch.no_grad()
def measure(name: str, options: argparse.Namespace) -> Iterator[None]:
    """Yields when the model is built, and when its figures are printed."""
    lengths = random.Random(options.seed).sample(range(1, options.longest + 1), options.prompts)
    os.environ["TILETUNE_CACHE"] = os.path.join(options.caches, name)
    model = models.llama(options.layers)

    def timed(length: int) -> float:
        prompt = models.tokens(model, 1, length)
        torch.cuda.synchronize()
        start = time.perf_counter()
        model(prompt, logits_to_keep=1)
        torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start)

    for length in lengths if name == WARMED else ():
        timed(length)
    if name != STOCK:
        tiletune.accelerate(model)
    torch.cuda.synchronize()
    yield

    new, again = ([timed(length) for length in lengths] for _ in range(2))
    if any(entry.reason for entry in tiletune.report(model)) and name != STOCK:
        raise RuntimeError(f"some layers stayed with PyTorch:\n{tiletune.report(model)}")
    waits = [(first - second, length) for first, second, length in zip(new, again, lengths, strict=True)]
    longest = ", ".join(f"{wait:.0f} ({length})" for wait, length in sorted(waits[FIRST_PROMPTS:])[:-6:-1])
    totals = f"{sum(new):>10.0f}{sum(again):>12.0f}{sum(new[:FIRST_PROMPTS]):>10.0f}"
    print(f"{name:<10}{totals}  {longest}", flush=True)
    yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--prompts", type=int, default=120)
    parser.add_argument("--longest", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=300, help="after which a contender is given up")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this takes a GPU")

    print("Milliseconds. A prompt's wait is its time when it is new, less its time when it comes again.")
    print(f"{'':<10}{'all, new':>10}{'all, again':>12}{f'first {FIRST_PROMPTS}':>10}  later waits (length)")
    sys.stdout.flush()
    # The stock model comes first, as tiletune may still be compiling when it has printed its figures.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as options.caches,
        Workers(measure, (STOCK, OURS, WARMED), options) as workers,
    ):
        workers.together(options.seconds)
        workers.in_turn(options.seconds)
    sys.exit(1 if workers.failed else 0)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""The attention of an inference server, with random vectors in place of a model.

Requests join the batch as others finish, so prompts and single decoded tokens share a call. Each request's
last result is checked against PyTorch.
"""

from __future__ import annotations

import itertools
import random
from dataclasses import dataclass, field

import tiletune
import torch
from torch import Tensor

HEADS, KEY_HEADS, DIMENSION = 8, 2, 64
PAGES, PAGE_SIZE, BATCH = 64, 16, 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass
class Request:
    new_tokens: int  # Its whole prompt at first, and then one for each step.
    final_length: int
    pages: list[int] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)  # Where each of its tokens lies in the cache.

    def take_slots(self, free_pages: list[int]) -> list[int]:
        for _ in range(self.new_tokens):
            offset = len(self.slots) % PAGE_SIZE
            if offset == 0:
                self.pages.append(free_pages.pop())
            self.slots.append(self.pages[-1] * PAGE_SIZE + offset)
        return self.slots[-self.new_tokens :]


def indices(values: list[int] | list[list[int]]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def step(batch: list[Request], cache: Tensor, free_pages: list[int]) -> list[tuple[Tensor, Tensor]]:
    """Returns the query and the result of each request's last token."""
    slots = [slot for request in batch for slot in request.take_slots(free_pages)]
    projected = torch.randn(len(slots), HEADS + 2 * KEY_HEADS, DIMENSION, dtype=cache.dtype, device=DEVICE)
    q, k, v = projected.split([HEADS, KEY_HEADS, KEY_HEADS], dim=1)
    cache.flatten(1, 2)[:, slots] = torch.stack([k, v])

    ends = list(itertools.accumulate(request.new_tokens for request in batch))
    lengths = [len(request.slots) for request in batch]
    width = max(len(request.pages) for request in batch)
    out = tiletune.paged_attention(
        q,
        cache[0],
        cache[1],
        query_starts=indices([0, *ends]),
        key_lengths=indices(lengths),
        block_table=indices([request.pages + [0] * (width - len(request.pages)) for request in batch]),
        max_query_len=max(request.new_tokens for request in batch),
        max_key_len=max(lengths),
    )
    return [(q[end - 1], out[end - 1]) for end in ends]


def check(request: Request, cache: Tensor, query: Tensor, result: Tensor) -> None:
    k, v = (
        cache.flatten(1, 2)[:, request.slots].float().repeat_interleave(HEADS // KEY_HEADS, 2).transpose(1, 2)
    )
    expected = torch.nn.functional.scaled_dot_product_attention(query.float()[:, None], k, v)
    torch.testing.assert_close(result.float(), expected[:, 0], atol=0.02, rtol=0.02)


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    waiting = [Request(random.randint(5, 100), random.randint(110, 200)) for _ in range(10)]
    cache = torch.empty(2, PAGES, PAGE_SIZE, KEY_HEADS, DIMENSION, dtype=torch.bfloat16, device=DEVICE)
    free_pages = list(range(PAGES))
    batch: list[Request] = []
    steps = 0
    while batch or waiting:
        while waiting and len(batch) < BATCH:
            batch.append(waiting.pop())
        for request, (query, result) in zip(batch, step(batch, cache, free_pages), strict=True):
            request.new_tokens = 1
            if len(request.slots) == request.final_length:
                check(request, cache, query, result)
                free_pages += request.pages
        batch = [request for request in batch if len(request.slots) < request.final_length]
        steps += 1
    print(f"{steps} steps on {DEVICE} used {len(tiletune.plans())} plans, and agree with PyTorch")


if __name__ == "__main__":
    main()

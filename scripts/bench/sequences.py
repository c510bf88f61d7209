"""The lengths of a packed problem's sequences, spread as a sweep spreads them."""

from __future__ import annotations

import itertools
import random

MEAN_OVER_SHORTEST = 30
LONGEST_DECODE_STEP = 16


def spread_around(count: int, mean: int, dice: random.Random) -> list[int]:
    """Many short lengths and a few long ones, between 1/30 and 3 times their mean."""
    floor = 1 / MEAN_OVER_SHORTEST
    shortest, longest = -(-mean // MEAN_OVER_SHORTEST), mean * min(3, count)
    quantiles = ((i + 0.5) / count for i in range(count))
    lengths = [max(shortest, int(mean * (floor + 3 * (1 - floor) * each**2))) for each in quantiles]
    missing = count * mean - sum(lengths)
    turns = itertools.cycle(range(count))
    while missing != 0:
        i, step = next(turns), 1 if missing > 0 else -1
        if shortest <= lengths[i] + step <= longest:
            lengths[i] += step
            missing -= step
    dice.shuffle(lengths)
    return lengths


def is_decode_step(queries: int, keys: int) -> bool:
    return queries <= LONGEST_DECODE_STEP and queries < keys


def sample_lengths(count: int, queries: int, keys: int) -> list[tuple[int, int]]:
    """Each sequence's queries and keys, given their means."""
    dice = random.Random(1)
    own = [queries] * count if is_decode_step(queries, keys) else spread_around(count, queries, dice)
    if keys < queries:
        return list(zip(own, spread_around(count, keys, dice), strict=True))
    cached = spread_around(count, keys - queries, dice)
    return [(new, new + old) for new, old in zip(own, cached, strict=True)]


def visible_scores(queries: int, keys: int) -> int:
    """Under a causal mask that aligns to the bottom."""
    rows = min(queries, keys)
    return rows * keys - rows * (rows - 1) // 2

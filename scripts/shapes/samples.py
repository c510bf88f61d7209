"""Problems with a rough cost, and how a list is drawn from several kinds of them."""

import math
import random
from collections.abc import Iterable
from typing import NamedTuple

# About what a large GPU does in a microsecond, in 16 bits.
FLOPS_RATE = 6e8
BYTES_RATE = 2.5e6
LAUNCH_MICROSECONDS = 2.5

# Longer problems are slow to measure, and want the same configs as shorter ones.
LONG_MICROSECONDS = 300
MOST_MICROSECONDS = 1500

MOST_WEIGHT = 8
# Variants are mostly launched through the library, which ranks configs for each problem and needs no list.
VARIANT_WEIGHT = 1 / 16
# Awkward shapes are rare in models. Many are drawn, because the ranking has most to learn from them.
AWKWARD_WEIGHT = 1 / 4


class Sample(NamedTuple):
    line: str
    flops: float  # Of 16-bit operands, or as many as would take as long.
    bytes: float

    @property
    def microseconds(self) -> float:
        return LAUNCH_MICROSECONDS + max(self.flops / FLOPS_RATE, self.bytes / BYTES_RATE)


class Kind(NamedTuple):
    share: int  # Of the list, relative to the other kinds.
    samples: Iterable[Sample]
    weight: float = 1


def weight_of(sample: Sample, kind: Kind) -> float:
    """It doubles when the time grows fourfold, so neither many tiny problems nor a few huge ones decide."""
    doublings = round(math.log(sample.microseconds / LAUNCH_MICROSECONDS, 4))
    return min(1 << doublings, MOST_WEIGHT) * kind.weight


def is_kept(sample: Sample, chance: random.Random) -> bool:
    time = sample.microseconds
    return time <= MOST_MICROSECONDS and chance.random() < LONG_MICROSECONDS / time


def weighted_lines(kinds: list[Kind], chance: random.Random) -> list[str]:
    """Any first part of the list has each kind in its share, as long as that kind lasts."""
    placed = {}
    for kind in kinds:
        samples = [sample for sample in sorted(set(kind.samples)) if is_kept(sample, chance)]
        chance.shuffle(samples)
        for number, sample in enumerate(samples):
            placed[sample.line] = (number + chance.random()) / kind.share, weight_of(sample, kind)
    return [f"{line} -weight {placed[line][1]:g}" for line in sorted(placed, key=placed.__getitem__)]

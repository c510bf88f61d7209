"""Gemms: models' layers in each form, and shapes that layers seldom have."""

import math
import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .networks import DECODERS, ENCODERS, LATENT_LAYERS, MIXTURES, TEXT_TOKENS
from .samples import AWKWARD_WEIGHT, VARIANT_WEIGHT, Kind, Sample

TOKENS = (1, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 8192)
DRAWS = 200
ELEMENT_BYTES = {"f32": 4, "fp8": 1, "i8": 1}
# A product's time, over that in 16 bits.
SLOWNESS = {"f32": 12, "fp8": 0.55, "i8": 0.55}


class Shape(NamedTuple):
    g: int
    m: int
    n: int
    k: int
    groups: int = 0


def decoder_layers(*names: str) -> Iterator[Shape]:
    for model in DECODERS.values():
        for name, n, k in model.layers(gated=True):
            yield from (Shape(1, m, n, k) for m in TOKENS if not names or name in names)


def latent_layers() -> Iterator[Shape]:
    return (Shape(1, m, n, k) for n, k in LATENT_LAYERS for m in TOKENS)


def encoder_layers(*names: str, gated: bool = False) -> Iterator[Shape]:
    for model, lengths in ENCODERS.values():
        for name, n, k in model.layers(gated):
            rows = (batch * length for length in lengths for batch in (1, 2, 4, 8, 16))
            yield from (Shape(1, m, n, k) for m in rows if not names or name in names)


def attention_products() -> Iterator[Shape]:
    for model, lengths in ENCODERS.values():
        for length in (length for length in lengths if length <= 1024):
            for batch in (1, 4, 16):
                yield Shape(batch * model.heads, length, length, model.head_size)
                yield Shape(batch * model.heads, length, model.head_size, length)


def expert_layers(up: bool) -> Iterator[Shape]:
    for model in MIXTURES.values():
        n, k = (2 * model.feed_forward, model.hidden) if up else (model.hidden, model.feed_forward)
        for tokens in (8, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192):
            yield Shape(1, tokens * model.chosen, n, k, model.experts)


def weight_gradients() -> Iterator[Shape]:
    """K is a number of tokens, which is seldom a multiple of a tile."""
    return (Shape(1, n, k, m) for _, m, n, k, _ in encoder_layers() if m % 8 == 0 and m % 64 != 0)


def adapter_gradients() -> Iterator[Shape]:
    """Of low-rank adapters, so M is tiny."""
    for model in DECODERS.values():
        for rank in (8, 16, 32, 64):
            yield from (Shape(1, rank, model.hidden, tokens) for tokens in (1000, 4096, 16384))


class Gemms:
    def __init__(self, dtype: str, chance: random.Random) -> None:
        self.dtype, self.chance = dtype, chance

    def size(self, least: int, most: int, step: int = 1) -> int:
        return step * round(least * math.pow(most / least, self.chance.random()) / step)

    def round_shapes(self) -> Iterator[Shape]:
        for _ in range(DRAWS):
            side = self.size(512, 6144, 256)
            m, n = (self.size(side // 2, 2 * side, 256) for _ in "mn")
            yield Shape(1, m, n, self.size(512, 8192, 256))

    def awkward_shapes(self) -> Iterator[Shape]:
        """Small, odd and long-K shapes, which a model cannot guess from the layers."""
        size = self.size
        for _ in range(DRAWS):
            yield Shape(1, size(8, 512), size(8, 512), size(8, 512))
            yield Shape(size(2, 256), size(16, 600), size(16, 600), size(16, 600))
            yield Shape(1, size(128, 8192), size(512, 8192), size(512, 8192))
            yield Shape(1, size(64, 4096), size(2000, 60000), size(512, 4096, 256))
            yield Shape(1, size(64, 1280, 32), size(64, 1280, 32), size(4096, 65536, 64))
            yield Shape(1, TEXT_TOKENS * size(1, 16), size(320, 2560, 64), size(768, 4096, 256))

    def samples(
        self, shapes: Iterable[Shape], form: str = "", out: str = "", layout: str = "NT"
    ) -> list[Sample]:
        out = out or {"fp8": "bf16", "i8": "i32"}.get(self.dtype, self.dtype)
        trans_a, trans_b = (str(letter == "T").lower() for letter in layout)
        head = f"-t {self.dtype} -out_datatype {out} -transA {trans_a} -transB {trans_b}"
        return [
            Sample(
                f"{head} -g {g} -m {m} -n {n} -k {k} {form} {f'-groups {groups}' if groups else ''}",
                2 * g * m * n * k * SLOWNESS.get(self.dtype, 1),
                g * (k * (m + n * max(groups, 1)) * ELEMENT_BYTES.get(self.dtype, 2) + 2 * m * n),
            )
            for g, m, n, k, groups in shapes
        ]

    def variant(self, share: int, shapes: Iterable[Shape], form: str = "", out: str = "") -> Kind:
        return Kind(share, self.samples(shapes, form, out), VARIANT_WEIGHT)

    def plain_kinds(self) -> list[Kind]:
        kinds = [
            Kind(28, self.samples([*decoder_layers(), *latent_layers()])),
            Kind(12, self.samples(encoder_layers())),
            Kind(6, self.samples(self.round_shapes())),
            Kind(16, self.samples(self.awkward_shapes()), AWKWARD_WEIGHT),
        ]
        if self.dtype in ("fp8", "i8"):
            return kinds
        return [
            *kinds,
            Kind(3, self.samples(attention_products())),
            Kind(7, self.samples([*encoder_layers(), *self.round_shapes()], layout="NN")),
            Kind(5, self.samples(self.awkward_shapes(), layout="NN"), AWKWARD_WEIGHT),
            Kind(4, self.samples([*encoder_layers(), *self.round_shapes()], layout="TN")),
        ]

    def kinds(self) -> list[Kind]:
        gated = "-activation silu -gated true"
        dense = [*decoder_layers(), *latent_layers()]
        further = []
        if self.dtype in ("f16", "bf16"):
            further = [
                self.variant(2, [*encoder_layers("qkv"), *decoder_layers("qkv")], "-bias true"),
                self.variant(
                    5, [*encoder_layers("up"), *decoder_layers("output")], "-bias true -activation gelu_tanh"
                ),
                self.variant(3, encoder_layers("output", "down"), "-bias true -residual true"),
                self.variant(2, decoder_layers("output", "down"), "-residual true"),
                self.variant(5, decoder_layers("up"), gated),
                self.variant(2, encoder_layers("up", gated=True), "-bias true -activation gelu -gated true"),
                self.variant(7, [*expert_layers(up=True), *expert_layers(up=False)]),
                self.variant(2, expert_layers(up=True), gated),
                Kind(3, self.samples(weight_gradients(), layout="TN")),
                Kind(2, self.samples(weight_gradients()), AWKWARD_WEIGHT),
                Kind(2, self.samples(adapter_gradients(), layout="TN"), AWKWARD_WEIGHT),
            ]
        elif self.dtype == "fp8":
            further = [
                Kind(14, self.samples([*decoder_layers(), *self.round_shapes()], out="f32")),
                self.variant(28, [*dense, *latent_layers()], "-scales block"),
                self.variant(6, decoder_layers("up"), f"-scales block {gated}"),
                self.variant(12, [*expert_layers(up=True), *expert_layers(up=False)], "-scales block"),
            ]
        elif self.dtype == "i8":
            further = [self.variant(12, dense, "-scales row", out="bf16")]
        return self.plain_kinds() + further

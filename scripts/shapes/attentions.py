"""Attention: models' steps on plain tensors, and in the forms that servers use."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .networks import DECODERS, ENCODERS, IMAGE_MODELS, LATENT_HEADS, TEXT_TOKENS, Model
from .samples import VARIANT_WEIGHT, Kind, Sample

# Batches, and the lengths of their sequences.
PROMPTS = ((1, 512), (8, 512), (1, 2048), (4, 1024), (2, 2048), (1, 4096), (2, 4096), (1, 6144), (1, 10240))
PACKED_PROMPTS = ((4, 700), (8, 1000), (16, 500), (32, 256), (6, 2500))
CACHES = ((1, 1024), (1, 4096), (1, 16384), (2, 8192), (4, 4096), (16, 4096), (32, 1024), (64, 1024))
PAGED_CACHES = ((2, 8192), (8, 4096), (16, 8192), (32, 3000), (64, 1500), (128, 1024), (256, 700))
# Lengths that are no multiple of a tile, and batches that do not fill the GPU evenly.
UNEVEN_PROMPTS = ((1, 1300), (3, 900), (1, 3300), (3, 2700), (1, 7500), (12, 350))
UNEVEN_CACHES = ((1, 6500), (1, 30000), (3, 2500), (8, 5000), (24, 1800), (48, 3000))
LATENT_WIDTHS = 576, 512


class Step(NamedTuple):
    model: Model
    batch: int
    queries: int
    keys: int
    causal: bool


def decoders(*head_sizes: int) -> list[Model]:
    return [model for model in DECODERS.values() if not head_sizes or model.head_size in head_sizes]


def prefills(models: list[Model], prompts: Iterable[tuple[int, int]], causal: bool = True) -> list[Step]:
    return [Step(model, batch, length, length, causal) for batch, length in prompts for model in models]


def cached(models: list[Model], caches: Iterable[tuple[int, int]], queries: int, causal: bool) -> list[Step]:
    return [Step(model, batch, queries, keys, causal) for batch, keys in caches for model in models]


def encodings(batches: tuple[int, ...] = (1, 2, 4, 16), head_size: int = 0) -> Iterator[Step]:
    for model, lengths in ENCODERS.values():
        if head_size in (0, model.head_size):
            yield from (Step(model, batch, length, length, False) for length in lengths for batch in batches)


def cross_attentions() -> Iterator[Step]:
    for name, (model, lengths) in ENCODERS.items():
        for length in lengths if name.startswith(("Stable", "SDXL")) else ():
            yield from (Step(model, batch, length, TEXT_TOKENS, False) for batch in (1, 2, 4))


def image_steps(*head_sizes: int, of_prompt: bool = False) -> Iterator[Step]:
    for model, lengths, prompt in IMAGE_MODELS.values():
        if (prompt or not of_prompt) and (not head_sizes or model.head_size in head_sizes):
            for length in lengths:
                keys = prompt if of_prompt else length
                yield from (Step(model, batch, length, keys, False) for batch in (1, 2, 4, 8))


class Attentions:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype

    def sample(self, step: Step, form: str) -> Sample:
        model, batch, queries, keys, causal = step
        is_latent = "-shared_kv" in form
        dim_qk, dim_v = LATENT_WIDTHS if is_latent else (model.head_size, model.head_size)
        scores = batch * model.heads * keys * queries * (0.5 if causal and queries == keys else 1)
        key_bytes = (dim_qk if is_latent else dim_qk + dim_v) * (
            1 if "8" in self.dtype or "e4m3" in form else 2
        )
        return Sample(
            f"-t {self.dtype} -transQ false -transK true -transV false -transO false"
            f" -causal {str(causal).lower()} -g {batch} -seq_len_q {queries} -seq_len_k {keys}"
            f" -num_heads_q {model.heads} -num_heads_kv {model.key_heads}"
            f" -head_dim_qk {dim_qk} -head_dim_v {dim_v} {form}",
            2 * scores * (dim_qk + dim_v),
            batch * (keys * model.key_heads * key_bytes + 2 * queries * model.heads * (dim_qk + dim_v)),
        )

    def kind(self, share: int, steps: Iterable[Step], *forms: str) -> Kind:
        samples = [self.sample(step, form) for step in steps for form in forms or ("",)]
        return Kind(share, samples, VARIANT_WEIGHT if forms else 1)

    def kinds(self) -> list[Kind]:
        # Each head size has kernels of its own to compile, so the rarer forms keep to the usual sizes.
        usual = decoders(64, 128)
        long_prompts = ((2, 3072), (1, 6144), (4, 2048))
        if self.dtype == "fp8":
            return [
                self.kind(5, prefills(decoders(64, 128, 256), PROMPTS)),
                self.kind(2, prefills(usual, long_prompts, causal=False)),
                self.kind(4, [*encodings(head_size=64), *encodings(head_size=128)]),
                self.kind(1, cached(decoders(128), CACHES, 1, False)),
                self.kind(4, image_steps(64, 128)),
                self.kind(2, prefills(usual, UNEVEN_PROMPTS)),
            ]
        plain = [
            self.kind(17, prefills(decoders(), PROMPTS)),
            self.kind(5, prefills(decoders(), long_prompts, causal=False)),
            self.kind(19, encodings()),
            self.kind(4, cross_attentions()),
            self.kind(12, cached(decoders(), CACHES, 1, False)),
        ]
        uneven = [
            self.kind(13, image_steps()),
            self.kind(4, image_steps(of_prompt=True)),
            self.kind(6, prefills(decoders(), UNEVEN_PROMPTS)),
            self.kind(5, cached(decoders(), UNEVEN_CACHES, 1, False)),
        ]
        if self.dtype not in ("f16", "bf16"):
            return plain + uneven
        pages = "-page_size 16", "-page_size 64"
        chunks = [
            step for queries in (256, 1024) for step in cached(usual, ((2, 6000), (8, 3000)), queries, True)
        ]
        latent = [Model(0, 0, heads, 1, 0) for heads in LATENT_HEADS]
        return [
            *plain,
            self.kind(5, prefills(usual, PACKED_PROMPTS), "-packed true"),
            self.kind(3, encodings((8, 32, 96), head_size=64), "-packed true"),
            self.kind(6, [*prefills(usual, PACKED_PROMPTS), *chunks], *pages),
            self.kind(7, cached(usual, PAGED_CACHES, 1, True), *pages),
            self.kind(
                2, [step for queries in (2, 5) for step in cached(usual, PAGED_CACHES, queries, True)], *pages
            ),
            self.kind(4, cached(decoders(128), PAGED_CACHES, 1, True), f"{pages[0]} -kv_datatype e4m3"),
            self.kind(4, cached(latent, PAGED_CACHES, 1, True), f"{pages[1]} -shared_kv true"),
            self.kind(4, encodings((2, 8, 24), head_size=64), "-with-attn-bias true"),
            self.kind(1, encodings((2, 8, 24), head_size=64), "-mask true"),
            self.kind(1, prefills(decoders(256), PACKED_PROMPTS), "-packed true -softcap true"),
            self.kind(1, cached(decoders(256), PAGED_CACHES, 1, True), f"{pages[0]} -softcap true"),
            self.kind(1, cached(decoders(64), PAGED_CACHES, 1, True), f"{pages[0]} -sinks true"),
            *uneven,
        ]

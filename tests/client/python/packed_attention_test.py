from __future__ import annotations

import itertools
import math
import threading
import unittest
from collections.abc import Callable
from typing import Any

import tiletune
import torch
from attention_reference import draw_shared_options, in_float64, noise_for
from random_tensors import DEVICES, FP8, Draw, assert_close, exact, for_each_seed
from torch import Tensor

UNWRITTEN = 77.0
# PyTorch captures one graph at a time. Other threads go on loading and launching kernels.
capturing = threading.Lock()


def indices(values: Any, device: str = "cpu") -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device=device)


def starts_of(lengths: list[int]) -> list[int]:
    return [0, *itertools.accumulate(lengths)]


class Batch:
    """Tensors of fixed shapes, as a graph has, which `refill` gives other sequences."""

    def __init__(self, draw: Draw) -> None:
        self.draw = draw
        self.count, self.page = draw.randint(1, 5), draw.choice([0, 0, 16, 16, 64, 256])
        self.most_queries, self.most_keys = draw.choice([1, 4, draw.length(150)]), draw.length(300)
        dtype = draw.choice([torch.float16, torch.bfloat16, torch.bfloat16, torch.float32])
        k_type = dtype if dtype == torch.float32 else draw.choice([dtype, dtype, *FP8[:1]])
        heads_kv, group = draw.randint(1, 2), draw.choice([1, 3, 8])
        dim_qk, dim_v = draw.choice(
            [(7, 7), (40, 24), (64, 64), (128, 128), (128, 128), (192, 128), (576, 512)]
        )
        self.width = -(-self.most_keys // self.page) + draw.randint(0, 2) if self.page else 0
        rows = (self.count * self.width + 1, self.page) if self.page else (self.count * self.most_keys + 1,)
        self.q = self.tokens((self.count * self.most_queries + 1, heads_kv * group, dim_qk), dtype)
        self.k = self.tokens((*rows, heads_kv, dim_qk), k_type)
        shares = dim_v < dim_qk and draw.random() < 0.7
        self.v = self.k[..., :dim_v] if shares else self.tokens((*rows, heads_kv, dim_v), k_type)
        self.out = self.tokens((*self.q.shape[:2], dim_v), dtype)
        self.options = draw_shared_options(draw, dtype, k_type, heads_kv * group)
        self.query_starts, self.key_starts = (indices([0] * (self.count + 1), draw.device) for _ in range(2))
        self.key_lengths = indices([0] * self.count, draw.device)
        self.table = indices([[0] * (self.width + 3)] * self.count, draw.device)[:, : self.width]

    def tokens(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """Contiguous, with the heads outside the tokens, a slice of a fused projection, or anyhow."""
        *pages, rows, heads, dimension = shape
        kind = self.draw.randrange(6)
        if kind == 0:
            return self.draw.dense((*pages, heads, rows, dimension), dtype).transpose(-3, -2)
        if kind == 1:
            return self.draw.dense((*pages, rows, heads + 2, dimension), dtype)[..., 1:-1, :]
        return self.draw.strided(shape, dtype) if kind == 2 else self.draw.dense(shape, dtype)

    def lengths(self, most: int) -> list[int]:
        return [self.draw.choice([0, most, *[self.draw.randint(1, most)] * 3]) for _ in range(self.count)]

    def refill(self) -> list[tuple[slice, Any]]:
        """Returns each sequence's queries, and the index of its keys. All other keys are NaN."""
        queries, keys = starts_of(self.lengths(self.most_queries)), self.lengths(self.most_keys)
        self.query_starts.copy_(indices(queries))
        self.key_starts.copy_(indices(starts_of(keys)))
        self.key_lengths.copy_(indices(keys))
        places: list[Any] = [slice(*pair) for pair in itertools.pairwise(starts_of(keys))]
        if self.page:
            table = torch.randperm(self.table.numel(), generator=self.draw.generator).view(self.table.shape)
            if self.draw.random() < 0.5:
                table[:, 0] = table[0, 0]  # A shared prefix.
            for index, length in enumerate(keys):
                table[index, -(-length // self.page) :] = self.draw.choice([-1, 2**31 - 1])
                places[index] = (
                    table[index, torch.arange(length) // self.page],
                    torch.arange(length) % self.page,
                )
            self.table.copy_(table)
        for cache in (self.v, self.k):
            values = torch.full(cache.shape, math.nan)
            for place in places:
                values[place] = torch.randn(values[place].shape, generator=self.draw.generator)
            cache.copy_(values.to(cache.dtype))
        self.out.fill_(UNWRITTEN)
        return list(zip(itertools.starmap(slice, itertools.pairwise(queries)), places, strict=True))

    def attend(self) -> Tensor:
        keys = (self.key_lengths, self.table) if self.page else (self.key_starts,)
        function: Any = tiletune.paged_attention if self.page else tiletune.packed_attention
        out, lse = function(
            self.q,
            self.k,
            self.v,
            self.query_starts,
            *keys,
            self.most_queries,
            self.most_keys,
            out=self.out,
            return_lse=True,
            **self.options,
        )
        assert out is self.out and isinstance(lse, Tensor)
        return lse

    def check(self, sequences: list[tuple[slice, Any]], lse: Tensor) -> None:
        q, k, v = map(exact, (self.q, self.k, self.v))
        for queries, keys in sequences:
            own = (each.transpose(0, 1)[None] for each in (q[queries], k[keys], v[keys]))
            expected, expected_lse = in_float64(*own, self.options | {"causal_align": "bottom"})
            assert_close(self.out[queries], expected[0].transpose(0, 1), noise_for(self.q.dtype))
            assert_close(lse[:, queries], expected_lse[0], noise_for(self.q.dtype))
        assert (self.out[sequences[-1][0].stop :] == UNWRITTEN).all()


def replayer(batch: Batch) -> Callable[[], Tensor]:
    if batch.draw.device == "cpu":
        return batch.attend
    graph = torch.cuda.CUDAGraph()
    with capturing, torch.cuda.graph(graph, capture_error_mode="thread_local"):
        lse = batch.attend()
    return lambda: (graph.replay(), lse)[1]


def check_random_batch(draw: Draw) -> None:
    batch = Batch(draw)
    sequences = batch.refill()
    batch.check(sequences, batch.attend())
    replay = replayer(batch)
    for _ in range(2):
        sequences = batch.refill()
        batch.check(sequences, replay())


class PackedAttentionTest(unittest.TestCase):
    def setUp(self) -> None:
        draw = Draw(1)
        self.q = draw.dense((6, 4, 16), torch.float32)
        k, v = draw.dense((2, 3, 16, 2, 16), torch.float32)
        lengths = {"query_starts": indices([0, 2, 6]), "max_query_len": 4, "max_key_len": 32}
        self.paged = {"q": self.q, "k_cache": k, "v_cache": v, **lengths}
        self.paged |= {"key_lengths": indices([20, 9]), "block_table": indices([[2, 0], [1, 1]])}
        self.packed = {"q": self.q, "k": k.flatten(0, 1), "v": v.flatten(0, 1), **lengths}
        self.packed |= {"key_starts": indices([0, 20, 48])}

    def test_random_batches_agree_with_float64_as_their_sequences_change(self) -> None:
        for_each_seed(self, 40, check_random_batch)

    def test_only_paged_attention_is_causal_by_default(self) -> None:
        calls: Any = (
            (tiletune.paged_attention, self.paged, True),
            (tiletune.packed_attention, self.packed, False),
        )
        for function, arguments, causal in calls:
            self.assertTrue(torch.equal(function(**arguments), function(**arguments, causal=causal)))
            self.assertFalse(torch.equal(function(**arguments), function(**arguments, causal=not causal)))

    def test_values_out_of_range_are_clamped(self) -> None:
        paged, packed = tiletune.paged_attention, tiletune.packed_attention
        cases: Any = [
            (paged, {"key_lengths": [-5, 2**31 - 1]}, {"key_lengths": [0, 32]}),
            (paged, {"key_lengths": [99, 9], "max_key_len": 10**6}, {"key_lengths": [32, 9]}),
            (paged, {"max_key_len": 12}, {"key_lengths": [12, 9]}),
            (paged, {"block_table": [[3, -1], [2**31 - 1, 0]]}, {"block_table": [[2, 0], [2, 0]]}),
            (paged, {"query_starts": [-(2**31), 2, 2**31 - 1]}, {}),
            (paged, {"max_query_len": 3}, {"query_starts": [0, 2, 5]}),
            (packed, {"key_starts": [-1, 20, 1000]}, {}),
            (packed, {"key_starts": [30, 20, 48]}, {"key_starts": [20, 20, 48]}),
        ]
        for device, (function, given, meant) in itertools.product(DEVICES, cases):
            results = []
            for changed in (given, meant):
                arguments = (self.paged if function is paged else self.packed) | changed
                for name, value in arguments.items():
                    if not isinstance(value, int):
                        arguments[name] = (indices(value) if isinstance(value, list) else value).to(device)
                results.append(torch.full((8, 4, 16), UNWRITTEN, device=device))
                function(**arguments, out=results[-1][1:-1])
            with self.subTest(given, device=device):
                assert_close(results[0], exact(results[1]), 1e-5)
                self.assertTrue((results[0][[0, -1]] == UNWRITTEN).all())

    def test_no_keys_give_zeros_and_no_queries_nothing(self) -> None:
        none: Any = self.packed["k"][:0]
        calls: Any = [
            (tiletune.packed_attention, self.packed | {"k": none, "v": none}),
            (tiletune.paged_attention, self.paged | {"max_key_len": 0}),
            (tiletune.paged_attention, self.paged | {"block_table": indices([[], []])}),
        ]
        for function, arguments in calls:
            out, lse = function(**arguments, return_lse=True)
            self.assertTrue(torch.equal(out, torch.zeros_like(self.q)) and lse.isneginf().all())
            out, lse = function(**arguments | {"q": self.q[:0]}, return_lse=True)
            self.assertEqual((out.shape, lse.shape), ((0, 4, 16), (4, 0)))

    def test_bad_arguments_are_named(self) -> None:
        cache = torch.zeros(3, 24, 2, 16)
        cases: list[tuple[type[Exception], str, dict[str, Any]]] = [
            (ValueError, "q must be .tokens, heads, dimension.", {"q": self.q[None]}),
            (ValueError, "fit each other", {"v_cache": cache}),
            (
                ValueError,
                "page_size must be a power of two, at least 16, not 24",
                {"k_cache": cache, "v_cache": cache},
            ),
            (ValueError, "multiple of the key heads", {"q": self.q[:, :3]}),
            (ValueError, "k must have q's type", {"q": self.q.half()}),
            (ValueError, "only for 8-bit", {"k_scale": torch.ones(())}),
            (ValueError, "q must not overlap", {"out": self.q}),
            (ValueError, "out has shape", {"out": self.q[1:]}),
            (ValueError, "max_key_len must not be negative", {"max_key_len": -1}),
            (ValueError, "softcap must be positive", {"softcap": math.inf}),
            (ValueError, "sliding_window", {"sliding_window": 0}),
            (TypeError, "max_query_len must be an int, not Tensor", {"max_query_len": torch.tensor(4)}),
            (TypeError, "query_starts must be torch.int32", {"query_starts": torch.tensor([0, 2, 6])}),
            (
                TypeError,
                r"key_lengths must be torch.int32 of shape \(2,\)",
                {"key_lengths": indices([1, 2, 3])},
            ),
            (TypeError, "block_table must be torch.int32 of shape", {"block_table": indices([1, 2])}),
            (TypeError, "block_table must be a tensor", {"block_table": None}),
            (TypeError, "k_cache must be a tensor", {"k_cache": [1]}),
            (TypeError, "sinks must be floats", {"sinks": torch.zeros(2)}),
        ]
        for kind, cause, changed in cases:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                tiletune.paged_attention(**self.paged | changed)
        with self.assertRaisesRegex(TypeError, r"key_starts must be torch.int32 of shape \(3,\)"):
            tiletune.packed_attention(**self.packed | {"key_starts": indices([0, 20])})

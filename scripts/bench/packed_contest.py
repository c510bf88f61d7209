"""The inputs and contenders of an attention over packed sequences, whose keys may be in pages."""

from __future__ import annotations

import itertools
import math

import contenders
import tiletune
import torch
from attention_contest import SCORE_DEVIATION, SHAPES
from contenders import Call, Contest, count_sets, dtype_of, random_sets, require_known_flags, stored_winner
from suite import Problem
from torch import Tensor

FLAGS = {"t", "transK", "causal", "packed", "page_size", "kv_datatype", "shared_kv"}.union(*SHAPES)
TOLERANCE = 0.02
WIDEST_PEER_HEAD = 256


def indices(values: object) -> Tensor:
    return torch.as_tensor(values, dtype=torch.int32).to(contenders.DEVICE)


class Inputs:
    """`k` and `v` hold all keys end to end, in the queries' type. A cache holds them in shuffled pages."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.causal = problem, problem.is_set("causal")
        self.queries, self.keys = zip(*problem.lengths, strict=True)
        self.query_starts, self.key_starts = (
            indices([0, *itertools.accumulate(each)]) for each in (self.queries, self.keys)
        )
        self.longest = max(self.queries), max(self.keys)
        dtype = dtype_of(problem.text("t"))
        self.key_type = dtype_of(problem.text("kv_datatype", problem.text("t")))
        q_shape = (sum(self.queries), problem.size("num_heads_q"), problem.size("head_dim_qk"))
        key_shapes = [
            (sum(self.keys), problem.size("num_heads_kv"), problem.size(f"head_dim_{dim}"))
            for dim in (("qk",) if problem.is_set("shared_kv") else ("qk", "v"))
        ]
        self.sets = count_sets([q_shape, *key_shapes], self.key_type)
        self.q = random_sets(self.sets, q_shape, dtype, SCORE_DEVIATION)
        stored = [random_sets(self.sets, shape, self.key_type) for shape in key_shapes]
        self.k, self.v = self.keys_and_values([[each.to(dtype) for each in sets] for sets in stored])
        if problem.is_paged:
            stored = self.in_pages(stored)
        self.k_stored, self.v_stored = self.keys_and_values(stored)
        one = torch.ones((), device=contenders.DEVICE)
        self.scales = {"k_scale": one, "v_scale": one} if self.key_type.itemsize == 1 else {}

    def keys_and_values(self, stored: list[list[Tensor]]) -> tuple[list[Tensor], list[Tensor]]:
        return stored[0], [each[..., : self.problem.size("head_dim_v")] for each in stored[-1]]

    def in_pages(self, stored: list[list[Tensor]]) -> list[list[Tensor]]:
        size = self.problem.size("page_size")
        counts = [math.ceil(keys / size) for keys in self.keys]
        pages = torch.randperm(sum(counts)).split(counts)
        self.key_lengths = indices(self.keys)
        self.table = indices(torch.nn.utils.rnn.pad_sequence(list(pages), batch_first=True))
        slots = torch.cat(
            [
                (own[:, None] * size + torch.arange(size)).flatten()[:keys]
                for own, keys in zip(pages, self.keys, strict=True)
            ]
        ).to(contenders.DEVICE)

        def cache(tokens: Tensor) -> Tensor:
            # PyTorch indexes no 8-bit floats.
            raw = tokens.view(torch.uint8)
            spread = raw.new_zeros((sum(counts) * size, *raw.shape[1:])).index_copy_(0, slots, raw)
            return spread.view(tokens.dtype).unflatten(0, (-1, size))

        return [[cache(each) for each in sets] for sets in stored]

    def packed_call(self, k: list[Tensor], v: list[Tensor], perfconfig: str | None) -> Call:
        scales = self.scales if k is self.k_stored else {}
        tail = (self.query_starts, self.key_starts, *self.longest, self.causal)
        return lambda i: tiletune.packed_attention(
            self.q[i], k[i], v[i], *tail, perfconfig=perfconfig, **scales
        )

    def our_call(self, perfconfig: str | None) -> Call:
        if not self.problem.is_paged:
            return self.packed_call(self.k_stored, self.v_stored, perfconfig)
        tail = (self.query_starts, self.key_lengths, self.table, *self.longest, self.causal)
        return lambda i: tiletune.paged_attention(
            self.q[i], self.k_stored[i], self.v_stored[i], *tail, perfconfig=perfconfig, **self.scales
        )

    def flash_attention(self, i: int) -> Tensor:
        tables = (self.query_starts, self.key_starts, *self.longest)
        out: Tensor = torch.ops.aten._flash_attention_forward(
            self.q[i], self.k[i], self.v[i], *tables, 0.0, self.causal, False
        )[0]
        return out

    def cudnn(self, i: int) -> Tensor:
        tables = (self.query_starts, self.key_starts, *self.longest)
        out: Tensor = torch.ops.aten._cudnn_attention_forward(
            self.q[i], self.k[i], self.v[i], None, *tables, False, 0.0, self.causal
        )[0]
        return out

    def in_float32(self, i: int) -> Tensor:
        parts = self.q[i].split(self.queries), self.k[i].split(self.keys), self.v[i].split(self.keys)
        results = []
        for q, k, v in zip(*parts, strict=True):
            grouped = q.float().unflatten(1, (k.shape[1], -1)) / math.sqrt(q.shape[2])
            scores = torch.einsum("qhgd,khd->hgqk", grouped, k.float())
            if self.causal:
                later = torch.ones(len(q), len(k), dtype=torch.bool, device=q.device).triu(
                    len(k) - len(q) + 1
                )
                scores.masked_fill_(later, -math.inf)
            weights = scores.softmax(-1).nan_to_num_()
            results.append(torch.einsum("hgqk,khd->qhgd", weights, v.float()).flatten(1, 2))
        return torch.cat(results)


def packed_peers(x: Inputs) -> dict[str, Call]:
    """No peer reads pages or 8-bit keys, so they get the same keys end to end, in 16 bits."""
    if twin := x.problem.packed_twin:
        winner = stored_winner(twin)
        return {"packed tiletune" + ("" if winner else ", not tuned"): x.packed_call(x.k, x.v, winner)}
    if x.problem.size("head_dim_qk") > WIDEST_PEER_HEAD:
        return {}
    peers: dict[str, Call] = {"AOTriton" if torch.version.hip else "FlashAttention-2": x.flash_attention}
    # cuDNN aligns its causal mask to the top.
    if not torch.version.hip and (x.queries == x.keys or not x.causal):
        peers["cuDNN"] = x.cudnn
    return {name + (", without pages" if x.problem.is_paged else ""): call for name, call in peers.items()}


def packed_contest(problem: Problem) -> Contest:
    require_known_flags(problem, FLAGS)
    x = Inputs(problem)
    return Contest(
        x.sets, x.our_call, packed_peers(x), TOLERANCE, reference=x.in_float32, winner=stored_winner(problem)
    )

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ._packed_call import Call, run


def packed_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_starts: Tensor,
    key_starts: Tensor,
    max_query_len: int,
    max_key_len: int,
    causal: bool = False,
    scale: float | None = None,
    *,
    sliding_window: int | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    q_scale: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    return_lse: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    perfconfig: str | None = None,
) -> Any:
    """Computes the attention of sequences that lie end to end, in one launch on the current stream.

    q, k and v are [tokens, heads, dimension]. The starts are int32 of [sequences + 1], and stay on the
    device: sequence i has the tokens from starts[i] up to starts[i + 1]. Its last query stands at its last
    key. The other options are those of `attention`. With return_lse, the result is (output, log-sum-exp),
    and the second is [heads, tokens].

    Each start is clamped to between 0 and the number of tokens, and a sequence that ends before it starts is
    empty. A sequence keeps only its first max_query_len queries and max_key_len keys. Tokens that belong to
    no sequence are not written, so in a new output they hold anything.
    """
    call = Call(q, k, v, out, query_starts, key_starts, None, None, sinks, q_scale, k_scale, v_scale, False,
                max_query_len, max_key_len, causal, sliding_window, bool(softcap), return_lse, out_dtype,
                perfconfig)  # fmt: skip
    return run(call, scale, softcap)


def paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    query_starts: Tensor,
    key_lengths: Tensor,
    block_table: Tensor,
    max_query_len: int,
    max_key_len: int,
    causal: bool = True,
    scale: float | None = None,
    *,
    sliding_window: int | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    q_scale: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    return_lse: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    perfconfig: str | None = None,
) -> Any:
    """Computes `packed_attention` with keys and values in pages.

    A cache is [pages, page size, heads, dimension], and the page size is a power of two, at least 16.
    Sequence i has key_lengths[i] keys, and its key j is in page block_table[i, j // page size]. Both are
    int32, and stay on the device. What lies past a sequence's length, in its last page or its table, may hold
    anything. If v_cache is a view of k_cache's first columns, as in latent attention, the keys are read once.

    A length is clamped to between 0 and max_key_len, or what a row of the table holds if that is less. A page
    number below 0 reads the first page, and one past the cache reads the last. Neither is reported.
    """
    call = Call(q, k_cache, v_cache, out, query_starts, None, key_lengths, block_table, sinks, q_scale,
                k_scale, v_scale, True, max_query_len, max_key_len, causal, sliding_window, bool(softcap),
                return_lse, out_dtype, perfconfig)  # fmt: skip
    return run(call, scale, softcap)

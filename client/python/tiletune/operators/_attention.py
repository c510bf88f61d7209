"""Dense, packed and paged attention as operators, and the calls that lead to them."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

import tiletune

from .. import _attention_options, _tensors
from ._define import autocast, check, define, delivered

_SHARED = (
    "bool causal, float? scale, SymInt? sliding_window, float? softcap, Tensor? sinks, Tensor? q_scale, "
    "Tensor? k_scale, Tensor? v_scale, bool return_lse, ScalarType out_dtype, str? perfconfig"
)


class Options(NamedTuple):
    """The last arguments of each operator."""

    causal: bool = False
    scale: float | None = None
    sliding_window: int | None = None
    softcap: float | None = None
    sinks: Tensor | None = None
    q_scale: Tensor | None = None
    k_scale: Tensor | None = None
    v_scale: Tensor | None = None
    return_lse: bool = False
    out_dtype: torch.dtype | None = None
    perfconfig: str | None = None


class Dense(NamedTuple):
    """The first arguments of the dense operator."""

    q: Tensor
    k: Tensor
    v: Tensor
    bias: Tensor | None = None
    mask: Tensor | None = None
    score_scale: Tensor | None = None
    key_lengths: Tensor | None = None
    causal_align: str = "top"
    tokens_first: bool = False  # Stores the output as [batch, sequence, heads, dimension].


def split(arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], Options]:
    count = len(Options._fields)
    return arguments[:-count], Options(*arguments[-count:])


def _with_lse(result: Any) -> tuple[Tensor, Tensor]:
    """An operator always has two results, so one that was not asked for is empty."""
    return result if isinstance(result, tuple) else (result, result.new_empty(0, dtype=torch.float32))


def _dense_output(call: Dense, dtype: torch.dtype | None) -> Tensor:
    (batch, heads, queries, _), width = call.q.shape, call.v.shape[3]
    if call.tokens_first:
        return call.q.new_empty((batch, queries, heads, width), dtype=dtype).transpose(1, 2)
    return call.q.new_empty((batch, heads, queries, width), dtype=dtype)


def launch_dense(call: Dense, options: Options) -> Any:
    named = call._asdict() | options._asdict()
    out = _dense_output(call, options.out_dtype) if named.pop("tokens_first") else None
    return tiletune.attention(**named, out=out)


def _run_dense(*arguments: Any) -> tuple[Tensor, Tensor]:
    first, options = split(arguments)
    return _with_lse(launch_dense(Dense(*first), options))


def _allocate_dense(*arguments: Any) -> tuple[Tensor, Tensor]:
    first, options = split(arguments)
    call = Dense(*first)
    lse = call.q.new_empty(call.q.shape[:3] if options.return_lse else 0, dtype=torch.float32)
    return _dense_output(call, options.out_dtype), lse


def _allocate_packed(*arguments: Any) -> tuple[Tensor, Tensor]:
    (q, _, v, *_), options = split(arguments)
    tokens, heads, _ = q.shape
    lse = q.new_empty((heads, tokens) if options.return_lse else 0, dtype=torch.float32)
    return q.new_empty((tokens, heads, v.shape[-1]), dtype=options.out_dtype), lse


def _define_packed(name: str, operands: str) -> Any:
    """Tokens that belong to no sequence are those of `initial`."""

    def run(*arguments: Any) -> tuple[Tensor, Tensor]:
        (*first, initial), options = split(arguments)
        out = None if initial is None else initial.clone(memory_format=torch.contiguous_format)
        return _with_lse(getattr(tiletune, name)(*first, **options._asdict(), out=out))

    schema = f"Tensor q, {operands}, SymInt max_query_len, SymInt max_key_len, Tensor? initial, {_SHARED}"
    return define(f"{name}({schema}) -> (Tensor, Tensor)", run, _allocate_packed)


dense_operator = define(
    "attention(Tensor q, Tensor k, Tensor v, Tensor? bias, Tensor? mask, Tensor? score_scale, "
    f"Tensor? key_lengths, str causal_align, bool tokens_first, {_SHARED}) -> (Tensor, Tensor)",
    _run_dense,
    _allocate_dense,
    layout=torch.Tag.flexible_layout,
)
_packed = _define_packed("packed_attention", "Tensor k, Tensor v, Tensor query_starts, Tensor key_starts")
_paged = _define_packed(
    "paged_attention",
    "Tensor k_cache, Tensor v_cache, Tensor query_starts, Tensor key_lengths, Tensor block_table",
)


def _prepared(call: Any, scale: float | None, softcap: float | None, *tensors: str) -> tuple[Any, Options]:
    """Makes the checks that the shape functions count on, and settles the types. The kernel does the rest."""
    optional = ("out", "sinks", "q_scale", "k_scale", "v_scale", "key_lengths", *tensors)
    check({"q": call.q, "k": call.k, "v": call.v}, {name: getattr(call, name) for name in optional})
    _tensors.check_flags(causal=call.causal, return_lse=call.return_lse)
    if call.out is None and call.out_dtype is None:
        q, k, v = autocast(call.q, call.k, call.v)
        call = call._replace(q=q, k=k, v=v)
    usual = _attention_options.usual_output(call.q.dtype)
    out_dtype = _tensors.output_type(
        call.out, () if call.out is None else call.out.shape, call.out_dtype, usual
    )
    window = call.sliding_window and min(call.sliding_window, 2**62)
    options = Options(bool(call.causal), scale, window, softcap, call.sinks, call.q_scale,
                      call.k_scale, call.v_scale, bool(call.return_lse), out_dtype,
                      call.perfconfig)  # fmt: skip
    return call, options


def _results(call: Any, results: tuple[Tensor, Tensor]) -> Tensor | tuple[Tensor, Tensor]:
    output = delivered(results[0], call.out)
    return (output, results[1]) if call.return_lse else output


def dense(call: Any, scale: float | None, softcap: float | None) -> Tensor | tuple[Tensor, Tensor]:
    call, options = _prepared(call, scale, softcap, "bias", "mask", "score_scale")
    if call.q.dim() != 4 or call.v.dim() != 4:
        raise ValueError("q, k and v must be [batch, heads, sequence, dimension]")
    bias, score_scale = call.bias, call.score_scale
    if call.out is None and call.out_dtype is None:
        _, bias, score_scale = autocast(call.q, bias, score_scale)
    first = Dense(call.q, call.k, call.v, bias, call.mask, score_scale, call.key_lengths, call.causal_align)
    return _results(call, dense_operator(*first, *options))


def packed(call: Any, scale: float | None, softcap: float | None) -> Tensor | tuple[Tensor, Tensor]:
    call, options = _prepared(call, scale, softcap, "query_starts", "key_starts", "block_table")
    if call.q.dim() != 3:
        raise ValueError("q must be [tokens, heads, dimension]")
    # A copy, as `out` is about to change under what autograd has saved.
    rest = (call.max_query_len, call.max_key_len, None if call.out is None else call.out.clone(), *options)
    first = (call.q, call.k, call.v, call.query_starts)
    if call.paged:
        return _results(call, _paged(*first, call.key_lengths, call.block_table, *rest))
    return _results(call, _packed(*first, call.key_starts, *rest))

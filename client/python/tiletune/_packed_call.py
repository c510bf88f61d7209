"""What packed and paged attention do with their arguments."""

from __future__ import annotations

import operator
import struct
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _attention_options, _tensors
from ._attention_options import ARGS_SIZE, unfit_numbers
from ._dispatch import intercepted
from ._library import ATTENTION_ARGS, ATTENTION_TAIL, BROADCAST, TensorDesc, error_for
from ._plan import AttentionPlan, cache, remember
from ._tensors import address, note_written, signature


class Call(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor
    out: Tensor | None
    query_starts: Tensor
    key_starts: Tensor | None
    key_lengths: Tensor | None
    block_table: Tensor | None
    sinks: Tensor | None
    q_scale: Tensor | None
    k_scale: Tensor | None
    v_scale: Tensor | None
    paged: bool
    max_query_len: int
    max_key_len: int
    causal: bool
    sliding_window: int | None
    softcap: bool
    return_lse: bool
    out_dtype: torch.dtype | None
    perfconfig: str | None

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.q.shape[:2], self.v.shape[-1])


_TENSORS = Call._fields.index("paged")
_VECTORS = ("query_starts", "key_starts", "key_lengths")


def run(call: Call, scale: float | None, softcap: float | None) -> Tensor | tuple[Tensor, Tensor]:
    if scale is not None and not scale > 0:
        raise ValueError(f"scale must be positive, not {scale}")
    tensors: tuple[Any, ...] = call[:_TENSORS]
    if intercepted(*tensors):
        from .operators._attention import packed

        return packed(call, scale, softcap)
    plan: AttentionPlan | None
    try:
        q, k, v, _, query_starts, key_starts, key_lengths, table, sinks, *scales = map(address, tensors)
        key: Hashable = (*map(signature, tensors), call[_TENSORS:], k == v)
        plan = cache.get(key)  # type: ignore[assignment]
    except (AttributeError, TypeError, RuntimeError):
        key, plan = (), None
    if plan is None:
        call = _checked(call)
        plan = _plan_for(call)
        if plan is None:
            return _rearranged(call, scale, softcap)
        remember(key, plan)
    if (out := call.out) is None:
        out = plan.allocate()
    else:
        note_written(out)
    lse = _new_lse(call) if call.return_lse else None
    try:
        args = ATTENTION_ARGS.pack(
            ARGS_SIZE,
            scale or 0.0,
            plan.stream(),
            q,
            k,
            v,
            out.data_ptr(),
            address(lse),
            0,
            0,
            key_lengths,
            *scales,
        ) + ATTENTION_TAIL.pack(0, sinks, query_starts, key_starts, table, softcap or 0.0, plan.actual)
    except (struct.error, OverflowError):
        raise unfit_numbers(scale, softcap) from None
    if status := plan.launch(plan.handle, args):
        raise error_for(status)
    return out if lse is None else (out, lse)


def _new_lse(call: Call) -> Tensor:
    return torch.empty(call.q.shape[1::-1], dtype=torch.float32, device=call.q.device)


def _checked_length(length: Any, name: str) -> int:
    # A tensor would do as an index, but reading it would wait for the device.
    if isinstance(length, Tensor) or not hasattr(length, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(length).__name__}")
    if length < 0:
        raise ValueError(f"{name} must not be negative, and is {length}")
    return min(operator.index(length), 2**62)


def _check_shapes(call: Call) -> None:
    q, k, v = call.q, call.k, call.v
    ranks = (q.dim(), k.dim(), v.dim())
    if ranks == ((3, 4, 4) if call.paged else (3, 3, 3)) and (*v.shape[:-1], q.shape[2]) == k.shape:
        return
    keys = "k_cache and v_cache [pages, page size, heads, dimension]" if call.paged else "so must k and v"
    shapes = ", ".join(str(tuple(each.shape)) for each in (q, k, v))
    raise ValueError(
        f"q must be [tokens, heads, dimension], and {keys}; they must fit each other, not be {shapes}"
    )


def _checked(call: Call) -> Call:
    """The same call with its output type filled in, and with no more keys than its table has room for."""
    optional = dict(zip(Call._fields[:_TENSORS], call, strict=False))
    names = (
        "q",
        "k",
        "v",
        "query_starts",
        *(("key_lengths", "block_table") if call.paged else ("key_starts",)),
    )
    suffix = {"k": "_cache", "v": "_cache"} if call.paged else {}
    required = {name + suffix.get(name, ""): optional.pop(name) for name in names}
    _tensors.check_tensors(required, optional)
    _check_shapes(call)
    count = max(call.query_starts.numel() - 1, 0)
    for name in _VECTORS:
        if name in required:
            _attention_options.check_indices(required[name], count + (name != "key_lengths"), name)
    max_key_len = _checked_length(call.max_key_len, "max_key_len")
    if (table := call.block_table) is not None:
        if table.dtype != torch.int32 or table.dim() != 2 or table.shape[0] != count:
            raise TypeError(
                f"block_table must be torch.int32 of shape ({count}, pages), "
                f"not {table.dtype} of {tuple(table.shape)}"
            )
        if call.k.shape[1] == 0:
            raise ValueError("the page size must be a power of two, at least 16, not 0")
        max_key_len = min(max_key_len, table.shape[1] * call.k.shape[1])
    return call._replace(
        max_query_len=_checked_length(call.max_query_len, "max_query_len"),
        max_key_len=max_key_len,
        out_dtype=_attention_options.checked_output_type(call),
    )


def _describe_tokens(tensor: Tensor, name: str) -> TensorDesc | None:
    """Of [tokens, heads, dimension] or a cache. None if it needs a copy."""
    *page, token, head, element = _tensors.library_strides(tensor)
    if element not in (0, 1) or token == BROADCAST or 0 < token < tensor.shape[-1]:
        return None
    return TensorDesc(_tensors.type_code(tensor.dtype, name), 0, token, head, *page)


def _has_no_queries(call: Call) -> bool:
    return 0 in (*call.q.shape[:2], call.query_starts.numel() - 1, call.max_query_len)


def _has_no_keys(call: Call) -> bool:
    return 0 in (call.k.shape[0], call.max_key_len)


def _table_stride(table: Tensor) -> int | None:
    """None if its rows overlap or have gaps inside."""
    rows, width = table.shape
    stride = table.stride(0) if rows > 1 else width
    return stride if stride >= width and (width == 1 or table.stride(1) == 1) else None


def _plan_for(call: Call) -> AttentionPlan | None:
    """None if the library cannot take the tensors as they are."""
    assert call.out_dtype is not None
    vectors = (getattr(call, name) for name in _VECTORS)
    if _has_no_queries(call) or _has_no_keys(call) or _attention_options.needs_copies(call, *vectors):
        return None
    operands = {name: _describe_tokens(getattr(call, name), name) for name in "qkv"}
    new = TensorDesc(_tensors.type_code(call.out_dtype, "the output"))
    operands["out"] = new if call.out is None else _describe_tokens(call.out, "out")
    desc = _attention_options.desc_of(call, operands)
    table_stride = 0 if call.block_table is None else _table_stride(call.block_table)
    if desc is None or table_stride is None:
        return None
    desc.packed, desc.g = True, call.query_starts.numel() - 1
    desc.query_tokens, desc.heads_q, desc.dim_qk = call.q.shape
    desc.key_tokens = call.v.shape[0]
    desc.heads_kv, desc.dim_v = call.v.shape[-2:]
    desc.max_query_len, desc.max_key_len = call.max_query_len, call.max_key_len
    desc.page_size, desc.table_stride = call.k.shape[1] if call.paged else 0, table_stride
    return AttentionPlan(desc, call.perfconfig, _tensors.placement(call.q.device, call.shape, call.out_dtype))


def _without_keys(call: Call) -> Call:
    """The library needs memory to point to, so every sequence gets none of one key or page."""
    k, v = (each.new_zeros((1, *each.shape[1:])) for each in (call.k, call.v))
    if call.key_lengths is None:
        return call._replace(k=k, v=v, max_key_len=1, key_starts=torch.zeros_like(call.query_starts))
    zeros = torch.zeros_like(call.key_lengths)
    return call._replace(k=k, v=v, max_key_len=1, key_lengths=zeros, block_table=zeros[:, None])


def _rearranged(call: Call, scale: float | None, softcap: float | None) -> Tensor | tuple[Tensor, Tensor]:
    """Copies the operands whose strides the library does not take."""
    if _has_no_queries(call):
        out = call.q.new_empty(call.shape, dtype=call.out_dtype) if call.out is None else call.out
        return (out, _new_lse(call)) if call.return_lse else out
    copies = _attention_options.copied(call._asdict(), *_VECTORS)
    if call.block_table is not None:
        copies["block_table"] = call.block_table.contiguous()
    for name in "qkv":
        if _describe_tokens(copies[name], name) is None:
            copies[name] = copies[name].contiguous()
    taken = call._replace(**copies)
    if _has_no_keys(call):
        taken = _without_keys(taken)
    if call.out is None or (_describe_tokens(call.out, "out") is not None and not call.out.is_neg()):
        return run(taken, scale, softcap)
    # The copy keeps the tokens that belong to no sequence.
    taken = taken._replace(out=call.out.clone(memory_format=torch.contiguous_format))
    return _attention_options.delivered(call, run(taken, scale, softcap))

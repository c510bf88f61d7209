from __future__ import annotations

import struct
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple, overload

import torch
from torch import Tensor

from . import _attention_options, _tensors
from ._attention_options import ARGS_SIZE, lse_without_keys, unfit_numbers
from ._dispatch import intercepted
from ._library import ATTENTION_ARGS, ATTENTION_TAIL, TensorDesc, error_for
from ._padding import padded, padder_for
from ._plan import AttentionPlan, cache, remember
from ._tensors import address, describable, describe, expanded, note_written, signature

_NO_EXTRAS = [0] * 6


@overload
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = ...,
    scale: float | None = ...,
    *,
    return_lse: Literal[False] = ...,
    **options: Any,
) -> Tensor: ...


@overload
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = ...,
    scale: float | None = ...,
    *,
    return_lse: Literal[True],
    **options: Any,
) -> tuple[Tensor, Tensor]: ...


def attention(  # type: ignore[misc]  # The overloads gather the options that do not change the result's type.
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    scale: float | None = None,
    *,
    causal_align: Literal["top", "bottom"] = "top",
    sliding_window: int | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    score_scale: Tensor | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    key_lengths: Tensor | None = None,
    q_scale: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    return_lse: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    perfconfig: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Computes softmax(mask(cap(scale * q @ k.mT * score_scale) + bias)) @ v on the current stream.

    q, k and v are [batch, heads, sequence, dimension]. k and v may have fewer heads, which query heads then
    share. scale is 1 / sqrt(dimension) by default. With causal_align "bottom", the last query stands at the
    last key. A query sees the sliding_window keys up to its own, and without causal also all later ones. It
    does not see a key where a boolean mask is False, and a boolean bias is such a mask. With softcap, cap(x)
    is softcap * tanh(x / softcap). sinks has one more score for each query head, with no value.

    key_lengths is int32 of [batch], and each is clamped to between 0 and the number of keys. k and v may be
    8-bit floats under 16-bit queries, and 8-bit inputs may have float32 scales of one value each. A query
    that sees no key gives 0. With return_lse, the result is (output, log-sum-exp). perfconfig overrides the
    lookup.
    """
    if bias is not None and getattr(bias, "dtype", None) is torch.bool:
        bias, mask = None, bias if mask is None else bias & mask
    extras = (score_scale, bias, key_lengths, q_scale, k_scale, v_scale, mask, sinks)
    if scale is not None and not scale > 0:
        raise ValueError(f"scale must be positive, not {scale}")
    options = (causal, causal_align, sliding_window, bool(softcap), return_lse, out_dtype, perfconfig)
    if intercepted(q, k, v, out, *extras):
        from .operators._attention import dense

        return dense(_Call(q, k, v, out, *extras, *options), scale, softcap)
    plan: AttentionPlan | None
    try:
        k_address, v_address = k.data_ptr(), v.data_ptr()
        is_plain = (
            score_scale is bias is key_lengths is q_scale is k_scale is v_scale is mask is sinks is None
        )
        key: Hashable = (signature(q), signature(k), signature(v), out is None or signature(out), options,
                         k_address == v_address, is_plain or _signatures(extras))  # fmt: skip
        plan = cache.get(key)  # type: ignore[assignment]
    except (AttributeError, TypeError, RuntimeError):
        key, plan = (), None
    if plan is None:
        call = _checked(_Call(q, k, v, out, *extras, *options))
        plan = _plan_for(call)
        if plan is None:
            return _rearranged(call, scale, softcap)
        remember(key, plan)
    if out is None:
        out = plan.allocate()
    else:
        note_written(out)
    lse = torch.empty(q.shape[:3], dtype=torch.float32, device=q.device) if return_lse else None
    try:
        addresses, tail = _NO_EXTRAS, plan.tail
        if not is_plain or softcap:
            given = list(extras)
            for index, pad in plan.padders.items():
                given[index] = pad(given[index])
            *addresses, mask_address, sinks_address = map(address, given)
            tail = ATTENTION_TAIL.pack(mask_address, sinks_address, 0, 0, 0, softcap or 0.0, plan.actual)
        args = ATTENTION_ARGS.pack(ARGS_SIZE, scale or 0.0, plan.stream(), q.data_ptr(), k_address, v_address,
                                   out.data_ptr(), address(lse), *addresses)  # fmt: skip
    except (struct.error, OverflowError):
        raise unfit_numbers(scale, softcap) from None
    if status := plan.launch(plan.handle, args + tail):
        raise error_for(status)
    return out if lse is None else (out, lse)


def _signatures(extras: tuple[Tensor | None, ...]) -> Hashable:
    """With whether each is aligned, since a bias or mask is padded if not."""
    return tuple([extra is None or (signature(extra), extra.data_ptr() % 16 == 0) for extra in extras])


class _Call(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor
    out: Tensor | None
    score_scale: Tensor | None
    bias: Tensor | None
    key_lengths: Tensor | None
    q_scale: Tensor | None
    k_scale: Tensor | None
    v_scale: Tensor | None
    mask: Tensor | None
    sinks: Tensor | None
    causal: bool
    causal_align: str
    sliding_window: int | None
    softcap: bool
    return_lse: bool
    out_dtype: torch.dtype | None
    perfconfig: str | None

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.q.shape[:3], self.v.shape[3])

    @property
    def scores(self) -> tuple[int, ...]:
        return (*self.q.shape[:3], self.k.shape[2])

    def on_scores(self) -> dict[str, Tensor]:
        given = {name: getattr(self, name) for name in ("score_scale", "bias", "mask")}
        return {name: expanded(each, self.scores, name) for name, each in given.items() if each is not None}


_EXTRAS = _Call._fields[4:12]


def _checked(call: _Call) -> _Call:
    """The same call with its output type filled in."""
    q, k, v = call.q, call.k, call.v
    _tensors.check_tensors(
        {"q": q, "k": k, "v": v}, {name: getattr(call, name) for name in ("out", *_EXTRAS)}
    )
    if {q.dim(), k.dim(), v.dim()} != {4} or k.shape[:3] != v.shape[:3] or q.shape[::3] != k.shape[::3]:
        shapes = ", ".join(str(tuple(each.shape)) for each in (q, k, v))
        raise ValueError(
            f"q, k and v must be [batch, heads, sequence, dimension] and fit each other, not {shapes}"
        )
    if call.causal_align not in ("top", "bottom"):
        raise ValueError(f"causal_align must be 'top' or 'bottom', not {call.causal_align!r}")
    if call.key_lengths is not None:
        _attention_options.check_indices(call.key_lengths, q.shape[0], "key_lengths")
    out_dtype = _attention_options.checked_output_type(call)
    for name, tensor in call.on_scores().items():
        if name == "mask" and tensor.dtype != torch.bool:
            raise TypeError(f"mask is {tensor.dtype}, and must be torch.bool; pass numbers to add as bias")
        if name != "mask" and tensor.dtype != out_dtype:
            raise TypeError(f"{name} is {tensor.dtype}, and must have the output's type, {out_dtype}")
    return call._replace(out_dtype=out_dtype)


def _describe_scores(tensor: Tensor, name: str) -> TensorDesc | None:
    numbers = tensor.view(torch.int8) if name == "mask" else tensor
    return describe(numbers, name, transposable=name == "bias", shared_rows=True)


def _plan_for(call: _Call) -> AttentionPlan | None:
    """None if the library cannot take the tensors as they are."""
    assert call.out_dtype is not None
    if 0 in call.scores or _attention_options.needs_copies(call, call.key_lengths):
        return None
    operands = {name: describe(getattr(call, name), name) for name in "qkv"}
    new = TensorDesc(_tensors.type_code(call.out_dtype, "the output"))
    operands["out"] = new if call.out is None else describe(call.out, "out")
    padders = {}
    for name, tensor in call.on_scores().items():
        if padder := padder_for(getattr(call, name), call.scores, call.k.numel()):
            padders[_EXTRAS.index(name)] = padder
        operands[name] = _describe_scores(padder.like if padder else tensor, name)
    desc = _attention_options.desc_of(call, operands)
    if desc is None:
        return None
    desc.g, desc.heads_q, desc.seq_q, desc.dim_qk = call.q.shape
    _, desc.heads_kv, desc.seq_k, desc.dim_v = call.v.shape
    desc.align_bottom = call.causal_align == "bottom"
    plan = AttentionPlan(desc, call.perfconfig, _tensors.placement(call.q.device, call.shape, call.out_dtype))
    plan.padders.update(padders)
    return plan


def _rearranged(call: _Call, scale: float | None, softcap: float | None) -> Tensor | tuple[Tensor, Tensor]:
    """Copies the operands whose strides the library does not take."""
    call = call._replace(**_attention_options.copied(call._asdict(), "key_lengths"))
    result: Tensor | tuple[Tensor, Tensor]
    if 0 in call.scores:
        zeros = torch.zeros(call.shape, dtype=call.out_dtype, device=call.q.device)
        result = zeros, lse_without_keys(call, call.shape[:3])
    else:
        arguments = call._asdict() | {name: describable(getattr(call, name), name) for name in "qkv"}
        for name, tensor in call.on_scores().items():
            if _describe_scores(tensor, name) is None:
                arguments[name] = padded(tensor, call.scores)
        result = attention(**arguments | {"out": None, "scale": scale, "softcap": softcap})
    return _attention_options.delivered(call, result)

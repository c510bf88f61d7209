"""The checks and descriptions that dense, packed and paged attention share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _tensors
from ._library import ATTENTION_ARGS, ATTENTION_TAIL, AttentionDesc, TensorDesc

ARGS_SIZE = ATTENTION_ARGS.size + ATTENTION_TAIL.size

# A named tuple of a call's arguments, under their public names, with the output's `shape`.
Call = Any


def check_indices(indices: Tensor, count: int, name: str) -> None:
    if indices.dtype != torch.int32 or indices.shape != (count,):
        raise TypeError(
            f"{name} must be torch.int32 of shape ({count},), not {indices.dtype} of {tuple(indices.shape)}"
        )


def checked_output_type(call: Call) -> torch.dtype:
    """Checks the options too."""
    _tensors.check_flags(causal=call.causal, return_lse=call.return_lse)
    if call.sliding_window is not None and call.sliding_window < 1:
        raise ValueError(f"sliding_window must be at least 1, not {call.sliding_window}")
    for name in ("q_scale", "k_scale", "v_scale"):
        scale = getattr(call, name)
        if scale is not None and (scale.dtype != torch.float32 or scale.numel() != 1):
            raise TypeError(f"{name} must be one torch.float32 value")
    heads = call.q.shape[1]
    if call.sinks is not None and (not call.sinks.is_floating_point() or call.sinks.shape != (heads,)):
        raise TypeError(f"sinks must be floats of shape ({heads},), one for each query head")
    return _tensors.output_type(call.out, call.shape, call.out_dtype, usual_output(call.q.dtype))


def usual_output(dtype: torch.dtype) -> torch.dtype:
    _tensors.type_code(dtype, "q")
    return torch.float16 if dtype == torch.int8 else torch.bfloat16 if dtype in _tensors.FP8_TYPES else dtype


def unfit_numbers(scale: object, softcap: object) -> Exception:
    return TypeError(f"scale and softcap must be numbers, not {scale!r} and {softcap!r}")


def needs_copies(call: Call, *vectors: Tensor | None) -> bool:
    """Whether `copied` has work to do."""
    return (
        any(vector is not None and not vector.is_contiguous() for vector in (call.sinks, *vectors))
        or (call.sinks is not None and call.sinks.dtype != torch.float32)
        or _tensors.negated_lazily(call)
    )


def copied(fields: dict[str, Any], *vectors: str) -> dict[str, Tensor]:
    """The tensors among `fields`, with the sinks in float32, and without gaps in those or in `vectors`."""
    tensors = _tensors.resolved(fields)
    if "sinks" in tensors:
        tensors["sinks"] = tensors["sinks"].float()
    return tensors | {name: tensors[name].contiguous() for name in ("sinks", *vectors) if name in tensors}


def desc_of(call: Call, operands: dict[str, TensorDesc | None]) -> AttentionDesc | None:
    """Without the sizes. None if an operand has no description."""
    if any(operand is None for operand in operands.values()):
        return None
    desc = AttentionDesc(**operands, causal=bool(call.causal), return_lse=bool(call.return_lse))
    desc.sliding_window = min(call.sliding_window or 0, 2**62)
    desc.softcap = call.softcap
    desc.sinks = call.sinks is not None
    k, v = call.k, call.v
    # Where v is all of k, the usual kernels are as fast, and have been measured.
    desc.shared_kv = (
        v.shape[-1] < k.shape[-1]
        and (v.data_ptr(), v.stride(), v.dtype) == (k.data_ptr(), k.stride(), k.dtype)
        and k.dtype != torch.int8
        and not (desc.k.transposed or desc.v.transposed)
    )
    return desc


def lse_without_keys(call: Call, shape: Sequence[int]) -> Tensor:
    """`shape` ends with the heads and the queries."""
    lse = torch.full(tuple(shape), -math.inf, dtype=torch.float32, device=call.q.device)
    return lse if call.sinks is None else lse.copy_(call.sinks.detach()[:, None])


def delivered(call: Call, result: Tensor | tuple[Tensor, Tensor]) -> Tensor | tuple[Tensor, Tensor]:
    """What the call returns, given a result that was computed in other memory than its `out`."""
    output = result[0] if isinstance(result, tuple) else result
    if call.out is not None:
        output = call.out.copy_(output)
    return (output, result[1]) if call.return_lse else output

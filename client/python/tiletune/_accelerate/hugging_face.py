"""Our attention as an attention implementation of transformers."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import bidirectional_mask_function, causal_mask_function, sdpa_mask
from transformers.utils.import_utils import is_tracing

from ..operators._attention import Dense, Options
from .attention import attend, why_not
from .eligibility import note, why_not_these

NAME = "tiletune"


def _mask(*args: Any, **kwargs: Any) -> Tensor | None:
    """The mask that PyTorch's attention would get, labelled with what is known of its pattern.

    Our kernels skip what a causal mask hides, and need not read one that hides nothing else. The label is
    (causal, key lengths, whether those two say it all). A mask that a model derives from this one has none.
    """
    pattern, padding = kwargs.get("mask_function"), kwargs.get("attention_mask")
    # Only outside inference mode does a tensor count the changes to it.
    is_inference = not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()
    with torch.inference_mode(False) if is_inference else contextlib.nullcontext():
        mask = sdpa_mask(*args, **kwargs)
        if mask is None:
            return None
        if mask.shape[2] == 1:
            mask = mask.contiguous()  # `generate` would do this, and so lose the label.
    if pattern is bidirectional_mask_function and padding is None:
        mask.tiletune_pattern = (False, None, True)
    if pattern is not causal_mask_function or "q_offset" not in kwargs:
        return mask
    batch, _, queries, keys = mask.shape
    length, offset = kwargs["q_offset"] + queries, kwargs.get("kv_offset", 0)
    is_whole = padding is None or (
        not is_tracing(padding) and bool(padding.all() & (padding.shape[1] >= length))
    )
    if isinstance(length, Tensor) or length - offset < keys:
        lengths = (torch.zeros(batch, device=mask.device, dtype=torch.int32) + (length - offset)).int()
        mask.tiletune_pattern = (True, lengths, is_whole)
    elif length - offset == keys:
        mask.tiletune_pattern = (True, None, is_whole)
    return mask


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    mask, sinks, softcap = attention_mask, kwargs.get("s_aux"), kwargs.get("softcap")
    unmeasured = getattr(
        module, "tiletune_unmeasured", True
    )  # Without `accelerate`, it was asked for by name.
    reason = why_not(query, key, value, mask, dropout, scaling, unmeasured) or why_not_these(sinks)
    if kwargs.get("position_bias") is not None:
        reason = "it has a position bias"
    elif not reason and mask is not None and mask.shape[-1] != key.shape[2]:
        reason = "its mask does not fit its keys"
    note(module, reason)
    if kwargs.get("indices") is not None or (reason and sinks is not None):
        raise NotImplementedError(
            f"neither tiletune nor sdpa can run this {type(module).__name__} ({reason or 'it is sparse'}); "
            "load the model with attn_implementation='eager'"
        )
    if reason:
        options = {"dropout": dropout, "scaling": scaling, "is_causal": is_causal}
        return sdpa_attention_forward(module, query, key, value, mask, **options, **kwargs)  # type: ignore[no-any-return]

    causal, align, lengths = False, "top", None
    if mask is None:
        # transformers leaves a mask out where this rule of PyTorch's attention gives the same.
        is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
        causal = bool(is_causal and query.shape[2] > 1)
    elif _is_labelled(mask) and mask.shape[0] == query.shape[0] and mask.shape[2] == query.shape[2]:
        causal, lengths, is_whole = mask.tiletune_pattern
        causal = bool(causal and query.shape[2] > 1)
        if causal and (lengths is not None or query.shape[2] != key.shape[2]):
            align = "bottom"
        mask = None if is_whole else mask
    call = Dense(query, key, value, mask=mask, key_lengths=lengths, causal_align=align, tokens_first=True)
    return attend(call, Options(causal, scaling, softcap=softcap, sinks=sinks)).transpose(1, 2), None


def _is_labelled(mask: Tensor) -> bool:
    return hasattr(mask, "tiletune_pattern") and (torch.compiler.is_compiling() or mask._version == 0)


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, _mask)


@functools.cache
def _source_of(module_name: str) -> str:
    try:
        return inspect.getsource(sys.modules[module_name])
    except (KeyError, OSError, TypeError):
        return ""


def is_attention(module: nn.Module) -> bool:
    """Whether it looks its attention up in transformers' registry."""
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    return code is not None and "ALL_ATTENTION_FUNCTIONS" in code.co_names and hasattr(module, "config")


def why_not_switched(model: nn.Module, module: nn.Module) -> str:
    current = module.config._attn_implementation
    if current not in ("sdpa", NAME):
        return f"it uses transformers' {current} attention, and only sdpa is replaced"
    kinds = {type(each) for each in model.modules() if getattr(each, "config", None) is module.config}
    # Such code would take our implementation for one that needs no mask, or another kind.
    if current == "sdpa" and any(
        re.search(r'_attn_implementation.*"sdpa"', _source_of(kind.__module__)) for kind in kinds
    ):
        return "its code does something of its own for sdpa"
    return ""

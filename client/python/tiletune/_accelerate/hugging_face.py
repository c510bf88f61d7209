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
from torch._guards import CompileContext
from torch._inductor import config
from torch._subclasses.functional_tensor import FunctionalTensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import bidirectional_mask_function, causal_mask_function, sdpa_mask
from transformers.utils.import_utils import is_cuda_stream_capturing, is_tracing

from ..operators._attention import Dense, Options
from .attention import attend, why_not
from .eligibility import note, why_not_these
from .fusion import hash_of_sources

NAME = "tiletune"


@torch.compiler.assume_constant_result
def _graph_name() -> str:
    """Tells the graph that is being traced or captured from others, and from eager code."""
    return str(CompileContext.current_compile_id() or is_cuda_stream_capturing())


def _mask(*args: Any, **kwargs: Any) -> Tensor | None:
    """The mask that PyTorch's attention would get, labelled with what is known of its pattern.

    Our kernels skip what a causal mask hides, and need not read one that hides nothing else. The label is
    (causal, key lengths, whether those two say it all, the graph that made it). A mask that a model derives
    from this one has none.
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
        mask.tiletune_pattern = (False, None, True, _graph_name())
    if pattern is not causal_mask_function or "q_offset" not in kwargs:
        return mask
    batch, _, queries, keys = mask.shape
    length, offset = kwargs["q_offset"] + queries, kwargs.get("kv_offset", 0)
    is_whole = padding is None or (
        not is_tracing(padding) and bool(padding.all() & (padding.shape[1] >= length))
    )
    if isinstance(length, Tensor) or length - offset < keys:
        lengths = (torch.zeros(batch, device=mask.device, dtype=torch.int32) + (length - offset)).int()
        mask.tiletune_pattern = (True, lengths, is_whole, _graph_name())
    elif length - offset == keys:
        mask.tiletune_pattern = (True, None, is_whole, _graph_name())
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

    causal, lengths, is_whole = False, None, False
    if mask is None:
        # transformers leaves a mask out where this rule of PyTorch's attention gives the same.
        causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    elif hasattr(mask, "tiletune_pattern") and mask.shape[::2] == query.shape[::2]:
        causal, lengths, is_whole, graph = mask.tiletune_pattern
        if graph != _graph_name():  # It may be edited between the graph's runs, and nothing would notice.
            causal, lengths, is_whole = False, None if lengths is None else _lengths_of(mask), False
    causal = bool(causal and query.shape[2] > 1)
    output = _attend(query, key, value, mask, causal, lengths, is_whole, scaling, softcap, sinks)
    return output.transpose(1, 2), None


def _lengths_of(mask: Tensor) -> Tensor:
    """Each sequence's length, up to the last key that any query sees."""
    ends = torch.arange(1, mask.shape[3] + 1, device=mask.device, dtype=torch.int32)
    return (mask.any(2) * ends).amax((1, 2))


def _may_be_edited(mask: Tensor) -> bool:
    if isinstance(mask, FunctionalTensor):
        return bool(torch._functionalize_has_data_mutation(mask.elem))
    return bool(mask.is_inference() or mask._version != 0)


# Dynamo cannot tell whether a tensor has been edited. The tracer that runs after it can.
@torch.compiler.allow_in_graph
def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool,
    lengths: Tensor | None,
    is_whole: bool,
    scale: float | None,
    softcap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    if mask is not None and _may_be_edited(mask):
        causal, lengths, is_whole = False, None, False
    is_bottom = causal and mask is not None and (lengths is not None or query.shape[2] != key.shape[2])
    call = Dense(query, key, value, mask=None if is_whole else mask, key_lengths=lengths,
                 causal_align="bottom" if is_bottom else "top", tokens_first=True)  # fmt: skip
    return attend(call, Options(causal, scale, softcap=softcap, sinks=sinks))


# Or torch.compile would not cache any graph that has it.
config.unsafe_marked_cacheable_functions[f"{__name__}.{_attend.__name__}"] = hash_of_sources().hex()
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

"""Decides whether a call launches at once, or goes through its PyTorch operator."""

from __future__ import annotations

import threading

import torch
from torch import Tensor
from torch.autograd import forward_ad

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class _Thread(threading.local):
    is_in_operator = False


this_thread = _Thread()

if hasattr(getattr(torch, "Tag", None), "needs_contiguous_strides"):
    _is_dynamo_compiling = torch.compiler.is_dynamo_compiling
    _dispatch_modes = torch._C._len_torch_dispatch_stack
    _has_function_modes = torch._C._is_torch_function_mode_enabled
    _is_jit_tracing = torch._C._is_tracing
    _is_autocasting = torch._C._is_any_autocast_enabled
    _is_transforming = torch._C._are_functorch_transforms_active
    _is_grad_enabled = torch.is_grad_enabled

    def intercepted(*tensors: object) -> bool:
        """Whether a tracer, autograd, autocast or a tensor subclass must see a call on these tensors."""
        if _is_dynamo_compiling():
            return True
        if _dispatch_modes() or _is_autocasting() or _is_jit_tracing() or _is_transforming():
            return not this_thread.is_in_operator
        if forward_ad._current_level >= 0 or (_has_function_modes() and _is_tracing_before_dispatch()):
            return not this_thread.is_in_operator
        wants_gradients = _is_grad_enabled()
        for tensor in tensors:
            if tensor is None:
                continue
            if type(tensor) in PLAIN_TYPES:
                if wants_gradients and tensor.requires_grad:  # type: ignore[attr-defined]
                    return not this_thread.is_in_operator
            elif isinstance(tensor, Tensor):
                return not this_thread.is_in_operator
        return False

else:  # The operators need what older releases of PyTorch lack.

    def intercepted(*tensors: object) -> bool:
        return False


def _is_tracing_before_dispatch() -> bool:
    return bool(torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch))

"""Runs our attention where a module calls scaled_dot_product_attention."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .._dispatch import intercepted
from ..operators._attention import Dense, Options, dense_operator, launch_dense
from ..operators._define import autocast
from .eligibility import computed_type, note, why_not_there, why_not_these

# Other head dimensions have only kernels that are slower than PyTorch's.
_LARGEST_DIMENSION = 256
_DIMENSION_STEP = 8


def why_not(q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout: float, scale: Any, unmeasured: bool) -> str:
    if mask is not None and (not isinstance(mask, Tensor) or mask.dtype != torch.bool):
        return "its mask is not boolean"
    if reason := why_not_these(q, k, v, mask):
        return reason
    if dropout != 0:
        return "it has dropout"
    if scale is not None and (isinstance(scale, Tensor) or not scale > 0):
        return "its scale is not a positive number"
    dtype = computed_type(q)
    if computed_type(k) != dtype or computed_type(v) != dtype:
        return "its operands differ in type"
    if q.dim() != 4 or k.dim() != 4 or v.dim() != 4:
        return "its operands are not [batch, heads, sequence, dimension]"
    if q.shape[0] != k.shape[0] or k.shape[:3] != v.shape[:3] or q.shape[1] % k.shape[1] != 0:
        return "its operands broadcast"
    for dimension in (q.shape[3], v.shape[3]):
        if not 0 < dimension <= _LARGEST_DIMENSION or dimension % _DIMENSION_STEP != 0:
            return f"its head dimension is not a multiple of {_DIMENSION_STEP} up to {_LARGEST_DIMENSION}"
    return str(why_not_there("attention", q.device, dtype, unmeasured))


def attend(call: Dense, options: Options) -> Tensor:
    if not intercepted(call.q, call.k, call.v):
        return launch_dense(call, options)
    q, k, v = autocast(call.q, call.k, call.v)
    return dense_operator(*call._replace(q=q, k=k, v=v), *options._replace(out_dtype=q.dtype))[0]


class _OurAttention(TorchFunctionMode):
    def __init__(self, module: nn.Module, unmeasured: bool) -> None:
        super().__init__()
        self.module, self.unmeasured = module, unmeasured

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is Tensor.unflatten:
            func = torch.unflatten  # torch.compile cannot trace the method from inside a mode.
        result = self.run(*args, **kwargs) if func is nn.functional.scaled_dot_product_attention else None
        return func(*args, **kwargs) if result is None else result

    def run(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Tensor | None:
        reason = why_not(query, key, value, attn_mask, dropout_p, scale, self.unmeasured)
        if not reason and not enable_gqa and query.shape[1] != key.shape[1]:
            reason = "its operands broadcast"
        note(self.module, reason)
        if reason:
            return None
        # PyTorch's output has the queries' layout, and a model may `view` it.
        call = Dense(query, key, value, mask=attn_mask, tokens_first=bool(query.stride(1) < query.stride(2)))
        return attend(call, Options(is_causal, scale))


def forward_with_our_attention(module: nn.Module, unmeasured: bool, /, *args: Any, **kwargs: Any) -> Any:
    with _OurAttention(module, unmeasured):
        return type(module).forward(module, *args, **kwargs)


def calls_attention(module: nn.Module) -> bool:
    """Whether its methods name PyTorch's attention, or those of a helper such as diffusers' processors do."""
    helpers = [value for value in vars(module).values() if callable(value)]
    return any(
        "scaled_dot_product_attention" in method.__code__.co_names
        for owner in (module, *helpers)
        for kind in type(owner).__mro__
        for method in (getattr(member, "__wrapped__", member) for member in vars(kind).values())
        if isinstance(method, FunctionType)
    )

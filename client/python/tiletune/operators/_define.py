"""What all operators share: their registration, autocast, and the refusal of a gradient."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves, tree_map

from .. import _tensors
from .._dispatch import this_thread
from .._library import TiletuneWarning

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
Gradients = tuple[Any, ...]

_SAVED = object()  # Stands for a tensor among the inputs that a backward pass keeps.
_library = torch.library.Library("tiletune", "DEF")


def define(
    schema: str,
    run: Callable[..., Any],
    allocate: Callable[..., Any],
    backward: Callable[..., Gradients] | None = None,
    layout: torch.Tag = torch.Tag.needs_exact_strides,
) -> Any:
    """`allocate` is the shape function. `backward` takes an output's gradient, the needs and the inputs."""
    name = schema.partition("(")[0]

    def kernel(*arguments: object) -> Any:
        was_in_operator, this_thread.is_in_operator = this_thread.is_in_operator, True
        try:
            return run(*arguments)
        finally:
            this_thread.is_in_operator = was_in_operator

    def differentiate(context: Any, gradient: Tensor, *_: object) -> Gradients:
        saved = iter(context.saved_tensors)
        inputs = tree_map(lambda value: next(saved) if value is _SAVED else value, context.inputs)
        if backward is None:
            return refused(f"tiletune.{name}", gradient, context.needs_input_grad, inputs)
        return backward(gradient, context.needs_input_grad, *inputs)

    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag, layout))
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    operator = getattr(torch.ops.tiletune, name).default
    torch.library.register_fake(operator, allocate, lib=_library)
    torch.library.register_autograd(operator, differentiate, setup_context=_save_inputs, lib=_library)
    return operator


def _save_inputs(ctx: Any, inputs: Sequence[object], output: object) -> None:
    tensors = [value for value in tree_leaves(inputs) if isinstance(value, Tensor)]
    # Autograd refuses to keep a tensor that was made in inference mode.
    ctx.save_for_backward(*(tensor.clone() if tensor.is_inference() else tensor for tensor in tensors))
    ctx.inputs = tree_map(lambda value: _SAVED if isinstance(value, Tensor) else value, tuple(inputs))


def _raise_no_gradient(gradient: Tensor, like: Tensor, what: str) -> Tensor:
    raise NotImplementedError(f"{what} has no gradient; detach its inputs, or train with PyTorch's own call")


# An operator, since torch.compile traces the backward pass even if it never runs.
_no_gradient = define(
    "no_gradient(Tensor gradient, Tensor like, str what) -> Tensor",
    _raise_no_gradient,
    lambda _gradient, like, _what: like.new_empty(like.shape),
)


def refused(what: str, gradient: Tensor, needs: Sequence[bool], inputs: Sequence[object]) -> Gradients:
    def raising(needed: bool, value: object) -> Any:
        return _no_gradient(gradient, value, what) if needed else None

    return tuple(tree_map(raising, tuple(needs), tuple(inputs)))


def check(required: dict[str, Any], optional: dict[str, Any]) -> None:
    _tensors.check_tensors(required, optional)
    if forward_ad._current_level < 0:
        return
    # PyTorch would drop the tangent without a word.
    for name, tensor in {**required, **optional}.items():
        if tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError(f"{name} has a tangent, and tiletune has no forward-mode gradients")


def autocast(first: Tensor, *others: Any) -> tuple[Any, ...]:
    """The tensors as autocast would give them to a matrix product."""
    tensors = (first, *others)
    if first.dtype not in FLOATS or not torch.is_autocast_enabled(first.device.type):
        return tensors
    dtype = torch.get_autocast_dtype(first.device.type)
    return tuple(each.to(dtype) if each is not None and each.dtype in FLOATS else each for each in tensors)


def delivered(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    _tensors.output_type(out, result.shape, None, result.dtype)
    if not torch.compiler.is_compiling() and result.requires_grad and not out.is_leaf and out._base is None:
        out.detach_()  # Or a buffer that is used again and again would keep every call's operands alive.
    try:
        return out.copy_(result)
    except RuntimeError:
        # Autograd cannot follow a write to a parameter, an inference tensor or some kinds of view.
        with torch.inference_mode(out.is_inference()), torch.no_grad():
            out.copy_(result)
    if result.requires_grad:
        message = (
            "autograd cannot follow a write to this out, so the call has no gradient; use torch.no_grad()"
        )
        warnings.warn(message, TiletuneWarning, stacklevel=4)
    return out

"""Makes an unchanged model use our kernels, and reports where it does."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

from torch import nn

from .._plan import background_compile
from .._tensors import check_flags
from . import attention, eligibility, fusion
from .linear import Linear, join_weights

Model = TypeVar("Model", bound=nn.Module)


class Entry(NamedTuple):
    name: str
    kind: str  # "linear", "attention" or "experts"
    reason: str  # Why PyTorch runs it. Empty if tiletune does.


class Report(list[Entry]):
    def __str__(self) -> str:
        """Layers that differ only in their numbers share a line."""
        lines = Counter((kind, re.sub(r"\b\d+\b", "*", name), reason) for name, kind, reason in self)
        width = max((len(name) for _, name, _ in lines), default=0)
        return "\n".join(
            f"{count:>4} {kind:<9} {name:<{width}}  {'PyTorch: ' + reason if reason else 'tiletune'}"
            for (kind, name, reason), count in lines.items()
        )


def _hugging_face() -> Any:
    """Registers our attention with transformers. None unless the program uses its release 5 or later."""
    if int(getattr(sys.modules.get("transformers"), "__version__", "0").partition(".")[0]) < 5:
        return None
    from . import hugging_face

    return hugging_face


_hugging_face()  # For a model that is being unpickled.


def _holds_matrices(module: nn.Module) -> bool:
    return any(parameter.dim() > 1 for parameter in module.parameters(recurse=False))


def _parts(model: nn.Module) -> Iterator[tuple[str, str, nn.Module]]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    registry = _hugging_face()
    for name, module in model.named_modules():
        class_name = type(module).__name__
        if isinstance(module, nn.Linear) or class_name == "Conv1D":  # GPT-2's linear layer.
            yield name, "linear", module
        elif (
            isinstance(module, nn.MultiheadAttention)
            or (registry and registry.is_attention(module))
            or attention.calls_attention(module)
        ):
            yield name, "attention", module
        # Models' routers and experts share no base class, so their names must tell.
        elif class_name.endswith("Router") and _holds_matrices(module):
            yield name, "linear", module
        elif ("Expert" in class_name or name.endswith("experts")) and _holds_matrices(module):
            yield name, "experts", module


def _why_not_here(operation: str, parameter: Any, unmeasured: bool) -> str:
    if parameter is None:
        return ""
    return str(eligibility.why_not_there(operation, parameter.device, parameter.dtype, unmeasured))


def _replace_linear(layer: nn.Linear, unmeasured: bool) -> str:
    if type(layer) not in (nn.Linear, Linear):
        return f"it is a {type(layer).__name__}"
    if "forward" in vars(layer):
        return "its forward has been replaced"
    reason = _why_not_here("gemm", layer.weight, unmeasured)
    if not reason:
        layer.__class__ = Linear
    if isinstance(layer, Linear):
        layer.unmeasured, layer.first_row = unmeasured, -1
    return reason


def _replace_attention(model: nn.Module, module: nn.Module, unmeasured: bool) -> str:
    if isinstance(module, nn.MultiheadAttention):
        return "nn.MultiheadAttention calls PyTorch's kernels directly"
    floats = (each for each in module.parameters() if each.is_floating_point())
    if reason := _why_not_here("attention", next(floats, None), unmeasured):
        return reason
    if (registry := _hugging_face()) and registry.is_attention(module):
        if not (reason := registry.why_not_switched(model, module)):
            module.config._attn_implementation_internal = registry.NAME
        return reason
    own = getattr(vars(module).get("forward"), "func", None) is attention.forward_with_our_attention
    if "forward" in vars(module) and not own:
        return "its forward has been replaced"
    module.forward = partial(attention.forward_with_our_attention, module, unmeasured)
    return ""


def accelerate(model: Model, *, unmeasured: bool = False) -> Model:
    """Changes the model in place so that its linear layers and attention use our kernels, and returns it.

    Under torch.compile, a layer's activation, gating and residual become part of its gemm. PyTorch's kernels
    stay for calls that need gradients and for all else that we do not take, and on a device without
    measurements unless `unmeasured` is set. `report(model)` says which and why.
    """
    check_flags(unmeasured=unmeasured)
    parts = list(_parts(model))
    eligibility.forget_measurements()
    for _, kind, module in parts:
        if kind == "linear":
            module.tiletune_declined = _replace_linear(module, unmeasured)
        elif kind == "experts":
            module.tiletune_declined = "it holds its experts' weights itself, not in nn.Linear layers"
        else:
            module.tiletune_unmeasured = unmeasured
            module.tiletune_declined = _replace_attention(model, module, unmeasured)
    join_weights(model)
    fusion.install()
    background_compile(True)
    return model


def report(model: nn.Module) -> Report:
    """Each linear layer, attention and stack of experts, and why PyTorch runs it, or ran its latest call."""
    return Report(
        Entry(name, kind, getattr(module, "tiletune_declined", "it has not been accelerated"))
        for name, kind, module in _parts(model)
    )

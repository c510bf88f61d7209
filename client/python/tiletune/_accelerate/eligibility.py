"""Says why a call is left to PyTorch."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from .._best import best
from .._dispatch import PLAIN_TYPES
from .._tensors import TYPE_WORDS
from ..operators._define import FLOATS

_TRACED_TYPES = (FakeTensor, FunctionalTensor)
# Any problem would do: the lookup answers from measurements for all sizes of a type, or for none.
_PROBES = {
    "gemm": "-transB true -g 1 -m 256 -n 1024 -k 1024",
    "attention": "-g 1 -seq_len_q 256 -seq_len_k 256 -head_dim_qk 64 -head_dim_v 64",
}
_unmeasured: dict[tuple[str, torch.device, torch.dtype], str] = {}


def _arch_of(device: torch.device) -> str:
    if device.type == "cpu":
        return "cpu"
    properties = torch.cuda.get_device_properties(device)
    if torch.version.hip:
        return str(properties.gcnArchName.partition(":")[0])
    return f"sm_{properties.major}{properties.minor}"


def _why_unmeasured(operation: str, device: torch.device, dtype: torch.dtype) -> str:
    arch, name = _arch_of(device), TYPE_WORDS[dtype]
    try:
        match = best(f"-t {name} {_PROBES[operation]}", arch).match
    except (LookupError, ValueError):
        match = "default"
    # A fallback was measured on another arch.
    return f"no {name} {operation} has been measured on {arch}" if match in ("default", "fallback") else ""


def forget_measurements() -> None:
    _unmeasured.clear()


@torch.compiler.assume_constant_result
def why_not_there(operation: str, device: torch.device, dtype: torch.dtype, unmeasured: bool) -> str:
    """Empty if our kernels may run. `unmeasured` allows them where nothing says that they are fast."""
    if device.type not in ("cpu", "cuda"):
        return f"it is on {device.type}"
    if dtype not in FLOATS:
        return f"it is {dtype}"
    if (
        dtype == torch.float32
        and device.type == "cuda"
        and torch.backends.cuda.matmul.fp32_precision == "tf32"
    ):
        return "PyTorch may use tf32, which tiletune does not"
    if unmeasured:
        return ""
    key = (operation, device, dtype)
    if key not in _unmeasured:
        _unmeasured[key] = _why_unmeasured(*key)
    return _unmeasured[key]


def why_not_these(*tensors: Tensor | None) -> str:
    wants_gradients = torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is None:
            continue
        if type(tensor) not in PLAIN_TYPES and not isinstance(tensor, _TRACED_TYPES):
            return f"it has a {type(tensor).__name__}"
        if tensor.layout != torch.strided or tensor.is_nested:
            return "it has a sparse or nested tensor"
        if wants_gradients and tensor.requires_grad:
            return "it needs a gradient; call it under torch.no_grad()"
    if torch.autograd.forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        return "it runs under a transform of torch.func, or with forward-mode gradients"
    return ""


def computed_type(tensor: Tensor) -> torch.dtype:
    """The type that a product has this operand in, after autocast."""
    kind = tensor.device.type
    is_cast = tensor.dtype in FLOATS and kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind)
    return torch.get_autocast_dtype(kind) if is_cast else tensor.dtype


def note(module: nn.Module, reason: str) -> None:
    """Leaves on the module, for the report, why PyTorch ran its latest call."""
    if reason != getattr(module, "tiletune_declined", None):
        module.tiletune_declined = reason

"""What libtiletune needs to know of PyTorch's tensors, devices and streams."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._library import BROADCAST, TensorDesc
from ._plan import Placement

# In the order of tiletune_type. Older releases of PyTorch lack the 8-bit floats.
_TYPE_NAMES = ("float32", "float16", "bfloat16", "int8", "int32")
_FP8_NAMES = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
_TYPES = {
    getattr(torch, name): code
    for code, name in enumerate(_TYPE_NAMES + _FP8_NAMES, 1)
    if hasattr(torch, name)
}
# As a problem's text has them.
_WORDS = ("f32", "f16", "bf16", "i8", "i32", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz")
TYPE_WORDS = {dtype: _WORDS[code - 1] for dtype, code in _TYPES.items()}
FP8_TYPES = frozenset(getattr(torch, name) for name in _FP8_NAMES if hasattr(torch, name))


def signature(tensor: Tensor | None) -> Hashable:
    return (
        None
        if tensor is None
        else (tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.is_neg())
    )


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


# Autograd must hear that a tensor which it may have saved was overwritten.
note_written: Callable[[Tensor], None] = getattr(torch.autograd.graph, "increment_version", lambda _: None)


def negated_lazily(values: Iterable[object]) -> bool:
    """The memory of a view such as `z.conj().imag` has the other sign."""
    return any(isinstance(value, Tensor) and value.is_neg() for value in values)


def resolved(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.resolve_neg()
        for name, value in fields.items()
        if name != "out" and isinstance(value, Tensor)
    }


def check_flags(**flags: object) -> None:
    for name, value in flags.items():
        if value not in (True, False):
            raise TypeError(f"{name} must be True or False, not {value!r}")


def type_code(dtype: torch.dtype, name: str) -> int:
    if dtype not in _TYPES:
        raise TypeError(f"{name} is {dtype}; tiletune takes {', '.join(str(known) for known in _TYPES)}")
    return _TYPES[dtype]


def check_tensors(required: dict[str, object], optional: dict[str, object]) -> None:
    """All must be dense tensors on one device."""
    first: tuple[str, torch.device] | None = None
    for name, value in {**required, **optional}.items():
        if value is None and name in optional:
            continue
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
        if value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{name} must be a dense tensor")
        first = first or (name, value.device)
        if value.device != first[1]:
            raise ValueError(f"{name} is on {value.device}, and {first[0]} is on {first[1]}")
        if value.device.type not in ("cpu", "cuda"):
            raise ValueError(f"{name} is on {value.device}; tiletune runs on cpu and cuda devices")


def output_type(
    out: Tensor | None, shape: Sequence[int], asked: torch.dtype | None, usual: torch.dtype
) -> torch.dtype:
    if out is not None and tuple(out.shape) != tuple(shape):
        raise ValueError(f"out has shape {tuple(out.shape)}, and the result {tuple(shape)}")
    if out is not None and asked not in (None, out.dtype):
        raise TypeError(f"out is {out.dtype}, and out_dtype is {asked}")
    dtype = out.dtype if out is not None else asked or usual
    type_code(dtype, "the output")
    return dtype


def expanded(tensor: Tensor, shape: Sequence[int], name: str) -> Tensor:
    try:
        return tensor.expand(*shape)
    except RuntimeError:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}, which does not broadcast to {tuple(shape)}"
        ) from None


def library_strides(tensor: Tensor) -> list[int]:
    # A dimension of one element has a stride of no meaning. 0 asks the library for a contiguous one.
    return [
        0 if size == 1 else stride or BROADCAST
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    ]


def describe(
    tensor: Tensor, name: str, *, transposable: bool = True, shared_rows: bool = False
) -> TensorDesc | None:
    """Of a matrix, a batch of them or [batch, heads, rows, columns]. None if it needs a copy."""
    strides = library_strides(tensor)
    head_stride = strides[1] if tensor.dim() == 4 else 0
    batch_stride = strides[0] if tensor.dim() > 2 else 0
    for transposed, inner, outer in ((0, -1, -2), (1, -2, -1))[: 2 if transposable else 1]:
        ld = strides[outer]
        if strides[inner] in (0, 1) and (
            ld == 0 or ld >= tensor.shape[inner] or (shared_rows and ld == BROADCAST)
        ):
            return TensorDesc(type_code(tensor.dtype, name), transposed, ld, head_stride, batch_stride)
    return None


def describable(tensor: Tensor, name: str, *, transposable: bool = True, shared_rows: bool = False) -> Tensor:
    fits = describe(tensor, name, transposable=transposable, shared_rows=shared_rows) is not None
    return tensor if fits else tensor.contiguous()


def _allocator(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Callable[[], Tensor]:
    public = partial(torch.empty, shape, dtype=dtype, device=device)
    # What Inductor's generated code allocates with, in half the time. It is private, so it may be gone.
    guards = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
    direct = getattr(guards, f"_empty_strided_{device.type}", None)
    if direct is None:
        return public
    quick = partial(direct, shape, torch.empty(shape, device="meta").stride(), dtype)
    if device.type == "cpu" or torch.cuda.device_count() == 1:
        return quick
    index, current_index = device.index, torch._C._cuda_getDevice
    return lambda: quick() if current_index() == index else public()


def placement(device: torch.device, out_shape: Sequence[int], out_dtype: torch.dtype) -> Placement:
    allocate = _allocator(tuple(out_shape), out_dtype, device)
    if device.type == "cpu":
        return Placement("cpu", int, allocate)
    raw_stream = getattr(
        torch._C, "_cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
    )
    return Placement(
        f"{'hip' if torch.version.hip else 'cuda'}:{device.index}",
        partial(raw_stream, device.index),
        allocate,
        torch.are_deterministic_algorithms_enabled,
    )

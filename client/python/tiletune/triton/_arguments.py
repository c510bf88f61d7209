"""A call's arguments, in a form that other processes, and copies of its tensors, can take the place of."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from triton.runtime.jit import TensorWrapper

from ._errors import Untunable

Place = tuple[str, int]  # "tensor" or "object", and its number.


class View(NamedTuple):
    """Where a tensor lies in one of the call's storages. The offset is in elements."""

    storage: int
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, storages: Sequence[torch.Tensor]) -> torch.Tensor:
        """This tensor in a copy of the storages, each given as a tensor of bytes."""
        data = storages[self.storage]
        start = data.storage_offset() // self.dtype.itemsize + self.offset
        empty = torch.empty(0, dtype=self.dtype, device=data.device)
        return empty.set_(data.untyped_storage(), start, self.shape, self.strides)

    def compact(self) -> View:
        """The same elements without a broadcast's repeats, so that they can be written."""
        axes = zip(self.shape, self.strides, strict=True)
        return self._replace(shape=tuple(size if stride else min(size, 1) for size, stride in axes))


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """The whole storage that the tensor is part of."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def _is_plain(value: object) -> bool:
    containers = (tuple, list, dict, TensorWrapper)
    is_descriptor = isinstance(getattr(value, "base", None), torch.Tensor)
    is_importable = isinstance(value, type) and value.__module__.partition(".")[0] in ("torch", "triton")
    is_simple = value is None or isinstance(value, (int, float, str, bytes, *containers))
    return is_simple or is_descriptor or is_importable or value is _rebuilt or value is _reinterpreted


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, place_of: Callable[[object], Place | None]) -> None:
        super().__init__(file)
        self._place_of = place_of

    def persistent_id(self, value: object) -> Place | None:
        return self._place_of(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, TensorWrapper):
            return _reinterpreted, (value.base, pickle.dumps(value.dtype))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return _rebuilt, (type(value), tuple(value))
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, tensors: Sequence[object], objects: Sequence[object] | None) -> None:
        super().__init__(io.BytesIO(data))
        self._tensors = tensors
        self._objects = objects

    def persistent_load(self, place: Place) -> object:
        kind, index = place
        return self._tensors[index] if kind == "tensor" else self._objects[index] if self._objects else None


class Arguments:
    """Numbers the tensors in a call, and its other objects that pickle cannot carry, such as functions."""

    def __init__(self, call: object) -> None:
        self.tensors: list[torch.Tensor] = []
        self.objects: list[object] = []
        self._places: dict[int, Place] = {}
        self._is_complete = False
        self.dumps(call)
        self._is_complete = True

        self.storages: list[torch.Tensor] = []
        self.views: list[View] = []
        addresses: dict[int, int] = {}
        for tensor in self.tensors:
            storage = addresses.setdefault(tensor.untyped_storage().data_ptr(), len(addresses))
            if storage == len(self.storages):
                self.storages.append(bytes_of(tensor))
            place = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
            self.views.append(View(storage, tensor.dtype, *place))

    def add_aliases(self, tensors: Sequence[torch.Tensor]) -> None:
        """Has these copies, which the caller keeps alive, pass for the call's tensors."""
        self._places |= {id(tensor): ("tensor", index) for index, tensor in enumerate(tensors)}

    def _place_of(self, value: object) -> Place | None:
        if id(value) in self._places:
            return self._places[id(value)]
        if isinstance(value, torch.Tensor):
            if self._is_complete:
                raise Untunable("a heuristic or a hook passes the kernel a tensor of its own")
            self._places[id(value)] = "tensor", len(self.tensors)
            self.tensors.append(value)
        elif not (self._is_complete or _is_plain(value)):
            self._places[id(value)] = "object", len(self.objects)
            self.objects.append(value)
        return self._places.get(id(value))

    def dumps(self, value: object) -> bytes:
        file = io.BytesIO()
        try:
            _Pickler(file, self._place_of).dump(value)
        except (pickle.PicklingError, TypeError, AttributeError) as cause:
            raise Untunable(f"an argument cannot be sent to another process: {cause}") from cause
        return file.getvalue()


def _reinterpreted(tensor: torch.Tensor, dtype: bytes) -> object:
    return TensorWrapper(tensor, pickle.loads(dtype))


def _rebuilt(named_tuple: type | None, items: tuple[object, ...]) -> object:
    return named_tuple(*items) if named_tuple else items


def loads(data: bytes, tensors: Sequence[object], objects: Sequence[object] | None) -> Any:
    """Without `objects`, as in a process that is no fork, those become None."""
    return _Unpickler(data, tensors, objects).load()

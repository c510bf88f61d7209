"""Bytes that go from the program's GPU to another process's, through the host's memory."""

from __future__ import annotations

import ctypes
import mmap
import os
from collections.abc import Sequence

import torch

ALIGNMENT = 64
MFD_CLOEXEC = 1


def _places(sizes: Sequence[int]) -> list[int]:
    places = [0]
    for size in sizes:
        places.append(places[-1] + size + -size % ALIGNMENT)
    return places


def mapped(descriptor: int, sizes: Sequence[int]) -> list[torch.Tensor]:
    places = _places(sizes)
    whole = torch.frombuffer(mmap.mmap(descriptor, places[-1] + ALIGNMENT), dtype=torch.uint8)
    return [whole[place : place + size] for place, size in zip(places, sizes, strict=False)]


class SharedBytes:
    """A file in memory. It has no name, so nothing is left of it, however the processes end."""

    def __init__(self, parts: Sequence[torch.Tensor]) -> None:
        self.sizes = [part.numel() for part in parts]
        # Conda's Python has no os.memfd_create.
        descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"tiletune", MFD_CLOEXEC)
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.file = os.fdopen(descriptor, "r+b")
        self.file.truncate(_places(self.sizes)[-1] + ALIGNMENT)
        for copy, part in zip(mapped(self.file.fileno(), self.sizes), parts, strict=True):
            copy.copy_(part)

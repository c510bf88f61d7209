"""Whether a tensor is close enough to the one that is expected."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import torch

CHUNK = 1 << 24  # Elements compared at a time, which bounds the temporaries.
# Configs add in different orders. That moves a sum by far more than one rounding of f32.
LEAST_TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-4}
TF32_TOLERANCE = 4 * 2.0**-10


def tolerance_for(dtype: torch.dtype, arguments: Iterable[torch.dtype], uses_tf32: bool) -> float:
    """Intermediate results may be rounded to any argument's type, so the coarsest one counts."""
    if not dtype.is_floating_point:
        return 0.0
    if dtype.itemsize == 1:
        return float(torch.finfo(dtype).eps)
    types = (torch.bfloat16 if one.itemsize == 1 else one for one in arguments if one.is_floating_point)
    tolerances = (LEAST_TOLERANCE.get(one, 4 * torch.finfo(one).eps) for one in (dtype, *types))
    return float(max(*tolerances, TF32_TOLERANCE if uses_tf32 else 0))


def poison(tensor: torch.Tensor) -> None:
    """Fills it with NaN, or with an unlikely integer."""
    if tensor.dtype.is_floating_point:
        tensor.copy_(torch.full((), math.nan, device=tensor.device))
    else:
        bits_of(tensor).fill_(1 if tensor.dtype == torch.bool else int("5b" * tensor.dtype.itemsize, 16))


def bits_of(tensor: torch.Tensor) -> torch.Tensor:
    """As integers, so that NaN equals itself."""
    integers = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return tensor.view(integers[tensor.dtype.itemsize])


def _chunks(tensor: torch.Tensor, wide: torch.dtype) -> Iterator[torch.Tensor]:
    return (chunk.to(wide) for chunk in tensor.reshape(-1).split(CHUNK))


def difference(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> str | None:
    """Says how they differ, if an element is off by more than `tolerance` of its size plus the typical size.

    Integers may be off by `tolerance` itself. Infinities and NaN must be in the same places.
    """
    if found.dtype == expected.dtype and torch.equal(bits_of(found), bits_of(expected)):
        return None
    is_float = found.dtype.is_floating_point
    wide = torch.float64 if is_float else torch.int64
    relative, absolute = 0.0, tolerance
    if is_float:
        # The mean size, unlike the largest, lets no outlier or mask value hide the other elements' errors.
        total, count = 0.0, 0
        for chunk in _chunks(expected, wide):
            sizes = chunk.abs()
            counted = (sizes > 0) & (sizes < 1e30)
            total, count = total + float(sizes.where(counted, 0).sum()), count + int(counted.sum())
        subnormal = torch.finfo(found.dtype).tiny * torch.finfo(found.dtype).eps
        relative, absolute = tolerance, tolerance * total / max(count, 1) + subnormal
    pairs = zip(_chunks(found, wide), _chunks(expected, wide), strict=True)
    for number, (ours, theirs) in enumerate(pairs):
        if is_float:
            is_close = torch.isclose(ours, theirs, rtol=relative, atol=absolute, equal_nan=True)
        else:
            is_close = (ours - theirs).abs() <= int(absolute)
        if not is_close.all():
            first = int(is_close.to(torch.uint8).argmin())
            index = torch.unravel_index(torch.tensor(number * CHUNK + first), found.shape or (1,))
            place = ", ".join(str(int(one)) for one in index)
            return f"[{place}] is {ours[first].item():.6g}, and should be {theirs[first].item():.6g}"
    return None

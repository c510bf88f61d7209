"""Whether a tensor is close enough to the one that is expected."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import torch

CHUNK = 1 << 24  # Elements compared at a time, which bounds the temporaries.
# Configs add in different orders. That moves a sum by far more than one rounding of f32.
LEAST_TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-4}
SAMPLE = 4096
OUTLIER = 1000  # Times the size that a tenth of the elements stay below.
SHORTEST_ROW = 8


def tolerance_for(dtype: torch.dtype, involved: Iterable[torch.dtype]) -> float:
    """Intermediate results may be rounded to any of the involved types, so the coarsest one counts."""
    if not dtype.is_floating_point:
        return 0.0
    if dtype.itemsize == 1:
        return float(torch.finfo(dtype).eps)
    types = (torch.bfloat16 if one.itemsize == 1 else one for one in involved if one.is_floating_point)
    return float(max(LEAST_TOLERANCE.get(one, 4 * torch.finfo(one).eps) for one in (dtype, *types)))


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


def _chunks(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Whole rows at a time, where the tensor has rows."""
    has_rows = tensor.dim() > 1 and SHORTEST_ROW <= tensor.shape[-1] <= CHUNK
    rows = tensor.reshape(-1, tensor.shape[-1] if has_rows else 1)
    wide = torch.float64 if tensor.dtype.is_floating_point else torch.int64
    return (chunk.to(wide) for chunk in rows.split(CHUNK // rows.shape[1]))


def has_nonzero(tensor: torch.Tensor) -> bool:
    """NaN does not count."""
    return any(bool((chunk.abs() > 0).any()) for chunk in _chunks(tensor))


def _largest_typical_size(tensor: torch.Tensor) -> float:
    """Anything larger is a mask's value or an outlier, and must not hide the other elements' errors."""
    samples = []
    for chunk in _chunks(tensor):
        sizes = chunk.abs().nan_to_num(0, 0)
        sizes = sizes[(sizes > 0) & (sizes < sizes.max())]
        samples.append(sizes[:: len(sizes) // SAMPLE + 1].cpu())
    sample = torch.cat(samples)
    return OUTLIER * float(sample.kthvalue(len(sample) // 10 + 1).values) if len(sample) else 0.0


def _typical_sizes(tensor: torch.Tensor) -> list[torch.Tensor]:
    """For each chunk's rows: the mean size in the row or in the whole tensor, whichever is larger."""
    largest = _largest_typical_size(tensor)
    by_row, total, count = [], 0.0, 0
    for chunk in _chunks(tensor):
        sizes = chunk.abs()
        is_typical = (sizes > 0) & (sizes <= largest)
        sums, counts = sizes.where(is_typical, 0).sum(1, keepdim=True), is_typical.sum(1, keepdim=True)
        total, count = total + float(sums.sum()), count + int(counts.sum())
        by_row.append(sums / counts.clamp(min=1) if chunk.shape[1] > 1 else sums.new_zeros(()))
    return [sizes.clamp(min=total / max(count, 1)) for sizes in by_row]


def _mismatches(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> Iterator[torch.Tensor]:
    pairs = zip(_chunks(found), _chunks(expected), strict=True)
    if not found.dtype.is_floating_point:
        yield from ((ours - theirs).abs() > int(tolerance) for ours, theirs in pairs)
        return
    subnormal = torch.finfo(found.dtype).tiny * torch.finfo(found.dtype).eps
    for (ours, theirs), typical in zip(pairs, _typical_sizes(expected), strict=True):
        is_close = (ours - theirs).abs() <= tolerance * (theirs.abs() + typical) + subnormal
        yield ~((is_close & theirs.isfinite()) | (ours == theirs) | (ours.isnan() & theirs.isnan()))


def difference(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> str | None:
    """Says how they differ, if an element is off by more than `tolerance` of its size plus the typical size.

    Integers may be off by `tolerance` itself. Infinities and NaN must be in the same places.
    """
    if torch.equal(bits_of(found), bits_of(expected)):
        return None
    passed = 0
    for mismatches in _mismatches(found, expected, tolerance):
        if mismatches.any():
            first = passed + int(mismatches.reshape(-1).to(torch.uint8).argmax())
            index = [
                first // math.prod(found.shape[axis + 1 :]) % size for axis, size in enumerate(found.shape)
            ]
            ours, theirs = (float(tensor[tuple(index)].double()) for tensor in (found, expected))
            return f"{index} is {ours:.7g}, and should be {theirs:.7g}"
        passed += mismatches.numel()
    return None

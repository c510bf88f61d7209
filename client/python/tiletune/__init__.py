"""Tuned gemm and attention kernels for PyTorch tensors, on AMD and NVIDIA GPUs and on the CPU."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from ._best import Answer, best
from ._library import TiletuneError, TiletuneWarning, version
from ._plan import PlanInfo, background_compile, clear_plans, plans

if TYPE_CHECKING:
    from . import operators as operators
    from . import runner as runner
    from . import triton as triton
    from ._accelerate import accelerate, report
    from ._attention import attention
    from ._gemm import gemm
    from ._grouped_gemm import grouped_gemm
    from ._linear import linear
    from ._packed_attention import packed_attention, paged_attention
    from ._record import record

__all__ = [
    "Answer",
    "PlanInfo",
    "TiletuneError",
    "TiletuneWarning",
    "accelerate",
    "attention",
    "background_compile",
    "best",
    "clear_plans",
    "gemm",
    "grouped_gemm",
    "linear",
    "packed_attention",
    "paged_attention",
    "plans",
    "record",
    "report",
    "version",
]


def __getattr__(name: str) -> object:
    # PyTorch takes seconds to import, and the package also carries the command, which does not need it.
    if name in ("operators", "runner", "triton"):
        return import_module(f".{name}", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"paged_attention": "packed_attention", "report": "accelerate"}.get(name, name)
    function = globals()[name] = getattr(import_module(f"._{module}", __name__), name)
    return function

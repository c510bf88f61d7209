"""`triton.autotune` with a search, verification and a shared memory of results. See docs/triton.md."""

from ._autotuner import Autotuner, autotune

__all__ = ["Autotuner", "autotune"]

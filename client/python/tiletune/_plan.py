"""The plans that calls have made, by what determines them: shapes, strides, types and options."""

from __future__ import annotations

import ctypes
import warnings
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from ._library import ATTENTION_TAIL, AttentionDesc, GemmDesc, TiletuneWarning, error_for, library

_MOST_PLANS = 8192


class Placement(NamedTuple):
    device: str
    stream: Callable[[], int]
    allocate: Callable[[], Any]  # A new output tensor.
    is_deterministic: Callable[[], bool] = bool  # Whether a shape must keep its bits from call to call.


class PlanInfo(NamedTuple):
    problem: str
    device: str
    perfconfig: str
    match: str
    stale: bool


def address_to(desc: GemmDesc | AttentionDesc, device: str, perfconfig: str | None) -> None:
    """Fills in the fields that every description starts with."""
    if perfconfig is not None and not isinstance(perfconfig, str):
        raise TypeError(f"perfconfig must be a string, not {type(perfconfig).__name__}")
    desc.size = ctypes.sizeof(desc)
    desc.device = device.encode()
    desc.perfconfig = None if perfconfig is None else perfconfig.encode()


class Plan:
    """Holds what a launch needs as plain attributes, since every Python call shows in its cost."""

    __slots__ = ("__weakref__", "allocate", "handle", "info", "launch", "stream")
    launch: Callable[[Any, bytes], int]

    def __init__(self, desc: GemmDesc | AttentionDesc, perfconfig: str | None, placement: Placement) -> None:
        op = "gemm" if isinstance(desc, GemmDesc) else "attention"
        address_to(desc, placement.device, perfconfig)
        self.handle = ctypes.c_void_p()
        if status := library()[f"tiletune_plan_{op}"](ctypes.byref(desc), ctypes.byref(self.handle)):
            raise error_for(status)
        # Not at exit, when other threads may still be launching it.
        weakref.finalize(self, library().tiletune_plan_destroy, self.handle).atexit = False  # type: ignore[misc]
        self._bind(getattr(library(), f"tiletune_{op}"), placement)
        text = self._text
        self.info = PlanInfo(
            text("problem"), placement.device, text("perfconfig"), text("match"), text("stale") == "true"
        )
        if warning := text("warning"):
            warnings.warn(warning, TiletuneWarning, stacklevel=4)

    def _bind(self, launch: Callable[[Any, bytes], int], placement: Placement) -> None:
        def launch_while_compiling(handle: Any, args: bytes) -> int:
            if placement.is_deterministic() and (status := library().tiletune_plan_wait(handle)):
                return int(status)
            # A recorder may have wrapped this function, and must go on counting.
            if self.launch is launch_while_compiling and not self._text("stand_in"):
                self.launch = launch
            return launch(handle, args)

        self.launch = launch_while_compiling if self._text("stand_in") else launch
        self.allocate, self.stream = placement.allocate, placement.stream

    def _text(self, name: str) -> str:
        # An earlier release of the library gives None for a name that it lacks.
        return str((library().tiletune_plan_info(self.handle, name.encode()) or b"").decode(errors="replace"))


class AttentionPlan(Plan):
    """One call's sizes, on a plan that calls of nearby lengths share."""

    __slots__ = ("_actual", "_shared", "actual", "padders", "tail")

    def __init__(self, desc: AttentionDesc, perfconfig: str | None, placement: Placement) -> None:
        address_to(desc, placement.device, perfconfig)
        rounded = AttentionDesc.from_buffer_copy(desc)
        # An earlier release of the library makes a plan for each length.
        round_up = getattr(library(), "tiletune_round_attention", None)
        if round_up is not None and (status := round_up(ctypes.byref(rounded))):
            raise error_for(status)
        self._actual = desc
        self.actual = 0 if bytes(rounded) == bytes(desc) else ctypes.addressof(desc)
        self.tail = ATTENTION_TAIL.pack(0, 0, 0, 0, 0, 0.0, self.actual)
        self.padders: dict[int, Callable[[Any], Any]] = {}
        key = (placement.device, perfconfig, bytes(rounded)[AttentionDesc.g.offset :])
        shared = _shared_plans.get(key) or _shared_plans.setdefault(key, Plan(rounded, perfconfig, placement))
        self._shared, self.handle, self.info = shared, shared.handle, shared.info
        self._bind(library().tiletune_attention, placement)


cache: dict[Hashable, Plan] = {}
observers: list[Callable[[Plan], None]] = []  # They see each new plan before its first launch.
_shared_plans: weakref.WeakValueDictionary[Hashable, Plan] = weakref.WeakValueDictionary()


def remember(key: Hashable, plan: Plan) -> None:
    if len(cache) >= _MOST_PLANS:
        cache.clear()
    cache[key] = plan
    for observe in observers:
        observe(plan)


def plans() -> list[PlanInfo]:
    """The problems that calls have met, oldest first, each with its config and where that came from."""
    return list(dict.fromkeys(plan.info for plan in list(cache.values())))


def clear_plans() -> None:
    """Makes later calls look their configs up again, as after a sweep. Captured graphs stay valid."""
    cache.clear()
    _shared_plans.clear()


def background_compile(enabled: bool) -> None:
    """Lets a new size run at once on a kernel that is already loaded, while its best one compiles.

    Its result may then change in the last bits when the better kernel takes over. That never happens in a
    captured graph, with a given perfconfig, or under torch.use_deterministic_algorithms(True).
    """
    if enabled not in (True, False):
        raise TypeError(f"enabled must be True or False, not {enabled!r}")
    library().tiletune_background_compile(int(enabled))

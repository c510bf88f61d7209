"""Chooses the config for a key that this process has not met: the stored one, a searched one or a guess."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
import triton

from .._library import TiletuneError, TiletuneWarning
from ._call import Call
from ._commands import Found, look_up, sweep, turn_to_tune
from ._errors import Inconclusive, Untunable
from ._naming import Subject
from ._search import Search

if TYPE_CHECKING:
    from ._autotuner import Autotuner

ON_MISS = ("search", "predict")


class _Searching:
    """A process searches for one key at a time."""

    lock = threading.Lock()
    thread: int | None = None

    @classmethod
    def forget(cls) -> None:
        cls.lock, cls.thread = threading.Lock(), None


os.register_at_fork(after_in_child=_Searching.forget)


class Choice(NamedTuple):
    configs: list[triton.Config]  # The first that fits the device is used.
    how: str  # known, searched, predicted or first
    nanoseconds: dict[str, float]
    is_provisional: bool = False  # A later call may be able to search.


def _warn(subject: Subject, message: str) -> None:
    warnings.warn(f"{subject.problem}: {message}", TiletuneWarning, stacklevel=2)


def _unverified(subject: Subject, predicted: Found | None) -> Choice:
    first = [subject.configs[predicted.perfconfig]] if predicted else []
    return Choice([*first, *subject.configs.values()], "predicted" if predicted else "first", {})


def _searched(subject: Subject, call: Call, device: torch.device) -> Choice:
    with Search(call, subject, device) as search:
        search.start()
        try:
            winner, reason = sweep(subject, search, call.tuner.evals)
        except Inconclusive:
            _warn(
                subject, "it is not tuned yet, since this call's zeros cannot show whether a config is right"
            )
            assert search.trials.baseline
            return Choice([subject.configs[search.trials.baseline]], "first", {}, is_provisional=True)
        except Untunable as cause:
            if not search.nanoseconds:
                raise
            winner, reason = None, str(cause)
    rejections = sorted(search.trials.rejections.items(), key=lambda one: one[1].status == "inapplicable")
    verdicts = [f"{text} is {why.status}: {why.reason}" for text, why in rejections]
    if winner is None or winner not in subject.configs:
        if not search.nanoseconds and search.trials.has_launched and verdicts:
            raise TiletuneError(f"no config works for {subject.problem}; {verdicts[0]}")
        if not search.nanoseconds:
            raise Untunable(verdicts[0] if verdicts else reason)  # The launch then raises Triton's own error.
        winner = min(search.nanoseconds, key=search.nanoseconds.__getitem__)
        _warn(subject, f"the winner was not stored: {reason}")
    if faults := sum(why.status != "inapplicable" for _, why in rejections):
        _warn(subject, f"{faults} of its configs failed or were wrong, and were left out. {verdicts[0]}")
    return Choice([subject.configs[winner]], "searched", search.nanoseconds)


def _known(subject: Subject, found: Found | None) -> Choice | None:
    return Choice([subject.configs[found.perfconfig]], "known", {}) if found and found.is_known else None


def _in_turn(subject: Subject, call: Callable[[], Call], device: torch.device) -> Choice:
    if device.type == "cuda":
        # Before the lock, since queued work may wait for another process that is about to want it.
        torch.cuda.synchronize(device)
    with _Searching.lock, turn_to_tune(subject):
        _Searching.thread = threading.get_ident()
        try:
            return _known(subject, look_up(subject)) or _searched(subject, call(), device)
        finally:
            _Searching.thread = None


def choose(
    tuner: Autotuner, subject: Subject, device: torch.device, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Choice:
    on_miss = tuner.on_miss or os.environ.get("TILETUNE_ON_MISS") or "search"
    if on_miss not in ON_MISS:
        raise ValueError(f"TILETUNE_ON_MISS must be search or predict, not {on_miss!r}")
    if len(subject.configs) == 1 and not tuner.reference:
        return _unverified(subject, None)
    try:
        found = look_up(subject)
        if known := _known(subject, found):
            return known
        if on_miss == "predict":
            return _unverified(subject, found)
        is_in_hook = _Searching.thread == threading.get_ident()
        if is_in_hook or (device.type == "cuda" and torch.cuda.is_current_stream_capturing()):
            return _unverified(subject, found)._replace(is_provisional=True)
        return _in_turn(subject, lambda: Call(tuner, args, kwargs, subject.configs.values()), device)
    except (Untunable, OSError, torch.OutOfMemoryError) as cause:
        _warn(subject, f"it runs with its first config, and is not tuned: {cause}")
        return _unverified(subject, None)

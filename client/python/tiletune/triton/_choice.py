"""Chooses the config for a key that this process has not met: the stored one, a searched one or a guess."""

from __future__ import annotations

import os
import threading
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
import triton

from .._library import TiletuneError, TiletuneWarning
from ._call import Call
from ._commands import Found, look_up, sweep, turn_to_tune
from ._errors import Untunable
from ._naming import Subject
from ._search import Search

if TYPE_CHECKING:
    from ._autotuner import Autotuner

ON_MISS = ("search", "predict")

_one_search = threading.RLock()


class Choice(NamedTuple):
    configs: list[triton.Config]  # The first that fits the device is used.
    how: str  # known, searched, predicted or first
    nanoseconds: dict[str, float]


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
        if not (found and found.is_known):
            is_gpu = device.type == "cuda"
            if on_miss == "predict" or (is_gpu and torch.cuda.is_current_stream_capturing()):
                return _unverified(subject, found)
            if is_gpu:
                # Before the lock, since queued work may wait for another process that is about to want it.
                torch.cuda.synchronize(device)
            with _one_search, turn_to_tune(subject):
                found = look_up(subject)
                if not (found and found.is_known):
                    return _searched(subject, Call(tuner, args, kwargs, subject.configs.values()), device)
        return Choice([subject.configs[found.perfconfig]], "known", {})
    except (Untunable, OSError, torch.OutOfMemoryError) as cause:
        _warn(subject, f"it runs with its first config, and is not tuned: {cause}")
        return _unverified(subject, None)

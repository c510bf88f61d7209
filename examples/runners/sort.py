#!/usr/bin/env python3
"""The smallest runner: it chooses NumPy's sorting algorithm for problems such as `-op sort -n 100000`."""

import functools
import platform
import timeit

import numpy as np
from tiletune.runner import Message, config_of, flags_of, perfconfig_of, serve


def describe(_: Message) -> Message:
    return {
        "kernels": "numpy",
        "build": np.__version__,
        "device": {"arch": "cpu", "name": platform.machine()},
    }


def space(_: Message) -> Message:
    return {"perfconfigs": [perfconfig_of({"kind": kind}) for kind in ("quicksort", "heapsort", "stable")]}


def measure(ask: Message) -> Message:
    values = np.random.default_rng(0).random(int(flags_of(ask["problem"])["n"]))
    sort = functools.partial(np.sort, values, **config_of(ask["perfconfig"]))
    if sort().tolist() != sorted(values):
        return {"status": "wrong", "reason": "the result is not sorted"}
    return {
        "status": "ok",
        "nanoseconds": [1e9 * one for one in timeit.repeat(sort, number=1, repeat=ask["samples"])],
    }


serve(describe=describe, space=space, measure=measure)

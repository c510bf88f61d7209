"""What a runner of your own needs: the loop over a sweep's requests, and the texts in them.

See docs/runners.md. This file imports nothing else of the package, so it also works as a copy.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

Message = dict[str, Any]
Value = int | float | bool | str


def flags_of(problem: str) -> dict[str, str]:
    """`-t f16 -m 512` gives {"t": "f16", "m": "512"}. A flag without a value gets an empty one."""
    words = problem.split()
    if words[:1] == ["-op"]:  # A named problem is all pairs, and its values may start with a dash.
        return {flag[1:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    flags: dict[str, str] = {}
    name = ""
    for word in words:
        if word.startswith("-"):
            name = word[1:]
            flags[name] = ""
        else:
            flags[name] = word
    return flags


def perfconfig_of(config: Mapping[str, object]) -> str:
    """{"block": 64, "tma": True} gives `block=64,tma=True`."""
    return ",".join(f"{name}={value}" for name, value in config.items())


def _value_of(text: str) -> Value:
    if text in ("True", "true", "False", "false"):
        return text.lower() == "true"
    if text[-1:].isdigit() and "_" not in text:  # Python would also read `inf` and `1_0`.
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(text)
    return text


def config_of(perfconfig: str) -> dict[str, Any]:
    """The reverse of `perfconfig_of`. Its values are numbers, booleans and strings."""
    fields = (field.partition("=") for field in perfconfig.split(","))
    return {name: _value_of(text) for name, _, text in fields}


def describe_gpu(index: int | None = None) -> Message:
    """The `device` of a `describe` reply, for one of PyTorch's GPUs, by default the current one."""
    import torch

    gpu = torch.cuda.get_device_properties(torch.cuda.current_device() if index is None else index)
    return {
        "arch": gpu.gcnArchName if torch.version.hip else f"sm_{gpu.major}{gpu.minor}",
        "cus": gpu.multi_processor_count,
        "name": gpu.name,
        "uuid": f"GPU-{gpu.uuid}" if hasattr(gpu, "uuid") else "",
    }


def serve(**answers: Callable[[Message], Message]) -> None:
    """Answers each request with the function of that name, until the input ends.

    An exception ends the process. That fails the config being measured, and the sweep starts a new process.
    """
    # Compilers and libraries print at times, so the replies get standard output to themselves.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        ask = json.loads(line)
        answer = answers.get(ask["ask"])
        print(json.dumps(answer(ask) if answer else {"status": "unknown"}), file=replies, flush=True)

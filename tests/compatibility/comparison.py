"""The rule by which today's answer must agree with a recorded one."""

import difflib
import hashlib
import math
from collections.abc import Collection, Iterator
from typing import Any

# Another compiler or libm may round a derived figure differently.
RELATIVE_TOLERANCE = 1e-9


def kind_of(value: Any) -> str:
    kinds = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
    return kinds.get(type(value), "null")


def masked(value: Any, keys: Collection[str]) -> Any:
    """Replaces the values of these keys, at any depth, by their JSON type."""
    if isinstance(value, list):
        return [masked(item, keys) for item in value]
    if isinstance(value, dict):
        return {k: f"<{kind_of(v)}>" if k in keys else masked(v, keys) for k, v in value.items()}
    return value


def digest(lines: list[str]) -> dict[str, Any]:
    whole = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    return {"count": len(lines), "first": lines[:3], "sha256": whole[:16]}


def differences(then: Any, now: Any, where: str = "answer") -> Iterator[str]:
    """An object may gain keys. Nothing else may change."""
    if kind_of(then) != kind_of(now):
        yield f"{where} was {then!r:.300}, and is {now!r:.300}"
    elif isinstance(then, dict):
        for key, value in then.items():
            if key in now:
                yield from differences(value, now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(then, list):
        if len(then) != len(now):
            yield f"{where} had {len(then)} items, and has {len(now)}"
        for index, (old, new) in enumerate(zip(then, now, strict=False)):
            yield from differences(old, new, f"{where}[{index}]")
    elif then == now or (isinstance(then, float) and math.isclose(then, now, rel_tol=RELATIVE_TOLERANCE)):
        return
    elif isinstance(then, str) and "\n" in then:
        lines = difflib.unified_diff(then.split("\n"), now.split("\n"), "then", "now", n=0, lineterm="")
        yield "\n    ".join([f"{where} differs:", *list(lines)[2:12]])
    else:
        yield f"{where} was {then!r}, and is {now!r}"

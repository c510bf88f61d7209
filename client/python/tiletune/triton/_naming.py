"""The texts under which a Triton kernel's results are stored: its problem, its configs and its build."""

from __future__ import annotations

import hashlib
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import torch
import triton

from ..runner import Message, describe_gpu, perfconfig_of

KERNEL_SET = "triton"
INTERPRETER = {"arch": "triton-interpreter", "name": "Triton's interpreter", "uuid": "triton-interpreter"}
BUILT_IN_OPERATIONS = ("gemm", "attention", "conv", "gemm_gemm", "conv_gemm")
RESERVED_FLAGS = ("op", "t", "types", "absent", "weight", "perf_priority")
LONGEST_NAME = 64
LONGEST_VALUE = 128
TYPES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e4m3fnuz": "e4m3fnuz",
    "float8_e5m2": "e5m2",
    "float8_e5m2fnuz": "e5m2fnuz",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
}


class Subject(NamedTuple):
    """What is looked up, and swept if it is not known."""

    problem: str
    configs: dict[str, triton.Config]
    build: str
    device: Message

    @property
    def description(self) -> Message:
        method = "interpreted" if self.device is INTERPRETER else "flushed-events"
        return {"kernels": KERNEL_SET, "build": self.build, "method": method, "device": self.device}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 13]}_{_digest(text)}"


def _name(text: str) -> str:
    plain = re.sub(r"\W", "_", text, flags=re.ASCII)
    return _shortened(plain if plain == text else f"{plain}_{_digest(text)}", LONGEST_NAME)


def _type_name(dtype: object) -> str:
    name = str(dtype).removeprefix("torch.")
    return TYPES.get(name, name)


def _text_of(value: Any) -> str:
    if isinstance(value, triton.language.constexpr):
        return _text_of(value.value)
    if isinstance(value, torch.Tensor):
        return _text_of(tuple(value.shape))
    if isinstance(value, (tuple, list)):
        return f"({'/'.join(map(_text_of, value))})"
    return str(getattr(value, "__name__", value))  # A function's own text would hold its address.


def _word(value: object) -> str:
    return _shortened(quote(_text_of(value), safe="()/+:", errors="backslashreplace") or "%", LONGEST_VALUE)


def problem_of(name: str, keys: Iterable[str], arguments: Mapping[str, Any]) -> str:
    """In canonical text. As with Triton's own key, the tensors' types tell problems apart."""
    operation = _name(name + "_kernel" if name.lower() in BUILT_IN_OPERATIONS else name)
    flags = {
        _name(key + "_" if key in RESERVED_FLAGS else key): _word(arguments[key])
        for key in keys
        if key in arguments
    }
    tensors = (getattr(value, "base", value) for value in arguments.values())  # Descriptors have a base.
    types = [_type_name(tensor.dtype) for tensor in tensors if hasattr(tensor, "dtype")]
    if types:
        flags["t"] = _word(types[0])
    if len(set(types)) > 1:
        flags["types"] = _word("/".join(types))
    if absent := [name for name, value in arguments.items() if value is None and name not in keys]:
        flags["absent"] = _word("/".join(absent))
    return " ".join([f"-op {operation}", *(f"-{key} {flags[key]}" for key in sorted(flags))])


def named_configs(configs: Iterable[triton.Config]) -> dict[str, triton.Config]:
    """By their perfconfigs. Those that read the same, as with other hooks, are numbered."""
    named: dict[str, triton.Config] = {}
    for config in configs:
        fields = {_name(name): _word(value) for name, value in config.all_kwargs().items()}
        if fields.get("num_ctas") == "1":
            del fields["num_ctas"]
        variant = 1
        while named.setdefault(perfconfig_of(fields), config) != config:
            variant += 1
            fields["variant_"] = str(variant)
    return named


def _source_of(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):  # As for a function that was typed in, or a partial one.
        return _text_of(getattr(function, "func", function))


def _interpreted_source(kernel: Any, seen: set[Any]) -> str:
    """The interpreter keeps no hash of a kernel and the functions that it calls."""
    seen.add(kernel)
    used = (kernel.fn.__globals__.get(name) for name in kernel.fn.__code__.co_names)
    called = (one for one in used if isinstance(one, type(kernel)) and one not in seen)
    return _source_of(kernel.fn) + "".join(_interpreted_source(one, seen) for one in called)


def build_of(kernel: Any, configs: Iterable[triton.Config], functions: Iterable[Any], checks: object) -> str:
    """Changes with all that could change the winner, or whether it passes its check."""
    source = getattr(kernel, "cache_key", None) or _interpreted_source(kernel, set())
    parts = source, list(named_configs(configs)), [_source_of(one) for one in functions], checks
    return f"{_digest(repr(parts))}+triton-{triton.__version__}"


def device_of(device: torch.device) -> Message:
    return describe_gpu(device.index) if device.type == "cuda" else INTERPRETER

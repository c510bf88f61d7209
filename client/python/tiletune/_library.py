"""libtiletune through ctypes. The structures mirror tiletune/tiletune.h."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
from ctypes import c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

BROADCAST = -1

# A launch passes one packed struct, since ctypes takes longer to convert that many arguments.
GEMM_ARGS = struct.Struct("=Q2f7Q16x")  # With no bias and no groups.
FUSED_GEMM_ARGS = struct.Struct("=Q2f9Q")
ATTENTION_ARGS = struct.Struct("=Qd12Q")
ATTENTION_TAIL = struct.Struct("=5QdQ")  # From `mask` on. Most calls can pack it once.


class TiletuneError(RuntimeError):
    """The device, its runtime or its compiler failed. A bad argument is a ValueError or TypeError instead."""


class TiletuneWarning(UserWarning):
    """A daemon or database gave no answer, so a kernel may be slow; or a write to `out` has no gradient."""


class TensorDesc(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("transposed", c_int32),
        *((name, c_int64) for name in ("ld", "head_stride", "batch_stride")),
    )


class ScaleStrides(ctypes.Structure):
    _fields_ = (("batch", c_int64), ("line", c_int64), ("depth", c_int64))


class GemmDesc(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("perfconfig", c_char_p),
        *((name, c_int64) for name in "gmnk"),
        *((name, TensorDesc) for name in "abcd"),
        *((name, c_int32) for name in ("fast_accum", "row_scales", "block_scales")),
        *((name, c_int32) for name in ("activation", "gated", "residual")),
        ("groups", c_int64),
        ("bias", TensorDesc),
        ("scale_a", ScaleStrides),
        ("scale_b", ScaleStrides),
    )


class AttentionDesc(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("perfconfig", c_char_p),
        *((name, c_int64) for name in ("g", "heads_q", "heads_kv", "seq_q", "seq_k", "dim_qk", "dim_v")),
        *((name, TensorDesc) for name in ("q", "k", "v", "out", "score_scale", "bias")),
        ("sliding_window", c_int64),
        ("causal", c_int32),
        ("align_bottom", c_int32),
        ("return_lse", c_int64),
        ("mask", TensorDesc),
        *((name, c_int32) for name in ("softcap", "sinks", "shared_kv", "packed")),
        *((name, c_int64) for name in ("page_size", "query_tokens", "key_tokens")),
        *((name, c_int64) for name in ("max_query_len", "max_key_len", "table_stride")),
    )


class QueryStruct(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_char_p) for name in ("problem", "arch", "kernels")),
        ("cus", c_int32),
        ("chiplets", c_int32),
        ("build", c_char_p),
        ("candidates", ctypes.POINTER(c_char_p)),
        ("candidate_count", c_size_t),
    )


class FieldStruct(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("text", c_char_p), ("number", c_int64), ("is_number", c_int64))


class AnswerStruct(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("perfconfig", "match", "warning")),
        ("stale", c_int32),
        ("build", c_char_p),
        ("applies", c_char_p),
        ("fields", ctypes.POINTER(FieldStruct)),
        ("field_count", c_size_t),
        ("field_kinds", ctypes.POINTER(c_int32)),
    )


def _location() -> str:
    if named := os.environ.get("TILETUNE_LIBRARY"):
        return named
    package = Path(__file__).resolve().parent
    places = [package / "libtiletune.so"]
    if package.parts[-3:-1] == ("client", "python"):
        places.append(package.parents[2] / "build" / "libtiletune.so")
    # An installed package has a link, and the library finds its own libraries from where it really is.
    return next((str(place.resolve()) for place in places if place.is_file()), "libtiletune.so.0")


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(_location())
    except OSError as error:
        raise TiletuneError(
            f"{error}; build or install tiletune, or set TILETUNE_LIBRARY to libtiletune.so"
        ) from None
    loaded.tiletune_version.restype = c_char_p
    loaded.tiletune_last_error.restype = c_char_p
    loaded.tiletune_plan_info.restype = c_char_p
    loaded.tiletune_plan_info.argtypes = (c_void_p, c_char_p)
    loaded.tiletune_plan_destroy.restype = None
    return loaded


def error_for(status: int) -> Exception:
    kinds: dict[int, type[Exception]] = {1: ValueError, 2: MemoryError, 4: LookupError}
    return kinds.get(status, TiletuneError)(library().tiletune_last_error().decode(errors="replace"))


def version() -> str:
    """The release of the library that is loaded."""
    return str(library().tiletune_version().decode())

"""Every algorithm that cuBLASLt's heuristic offers for a gemm. PyTorch calls only the first."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from ctypes import byref, c_float, c_int8, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

ALGORITHMS = 32
WORKSPACE_BYTES = 128 << 20

# The values of cublasLt.h, cublas_api.h and library_types.h.
DATA_TYPES = {
    torch.float32: 0,
    torch.float16: 2,
    torch.int8: 3,
    torch.int32: 10,
    torch.bfloat16: 14,
    torch.float8_e4m3fn: 28,
}
COMPUTE_32F, COMPUTE_32I = 68, 72
DESC_TRANSA, DESC_TRANSB, DESC_EPILOGUE, DESC_BIAS_POINTER = 3, 4, 7, 8
DESC_A_SCALE_POINTER, DESC_B_SCALE_POINTER, DESC_FAST_ACCUM = 17, 18, 25
DESC_A_SCALE_MODE, DESC_B_SCALE_MODE = 31, 32
LAYOUT_BATCH_COUNT, LAYOUT_BATCH_OFFSET = 5, 6
PREF_MAX_WORKSPACE_BYTES = 1
EPILOGUE_BIAS = 4
EPILOGUE_ACTIVATIONS = {"": 0, "relu": 2, "gelu_tanh": 32}
SCALE_OUTER_VEC, SCALE_VEC128, SCALE_BLK128X128 = 3, 4, 5


class HeuristicResult(ctypes.Structure):
    _fields_ = (
        ("algo", c_uint64 * 8),
        ("workspace_size", c_size_t),
        ("state", c_int32),
        ("waves_count", c_float),
        ("reserved", c_int32 * 4),
    )


class Operands(NamedTuple):
    """out = activation(a @ b + c + bias). Each matrix is dense and starts on a 256-byte boundary."""

    a: Tensor
    b: Tensor
    out: Tensor
    c: Tensor | None = None
    bias: Tensor | None = None
    scale_a: Tensor | None = None
    scale_b: Tensor | None = None


@functools.cache
def library() -> ctypes.CDLL:
    """The copy that PyTorch has loaded, whichever others are installed."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        if "/libcublasLt" in line:
            return ctypes.CDLL(line.split(maxsplit=5)[5])
    raise RuntimeError("PyTorch has not loaded libcublasLt")


def call(name: str, *arguments: Any) -> None:
    """ctypes passes a Python int as a C int, so pointers and sizes must come wrapped."""
    if status := getattr(library(), f"cublasLt{name}")(*arguments):
        name_of = library().cublasLtGetStatusName
        name_of.restype = ctypes.c_char_p
        raise RuntimeError(f"cublasLt{name}: {name_of(status).decode()}")


def create(kind: str, *arguments: Any) -> c_void_p:
    created = c_void_p()
    call(f"{kind}Create", byref(created), *arguments)
    return created


def set_attribute(kind: str, owner: c_void_p, attribute: int, value: Any) -> None:
    call(f"{kind}SetAttribute", owner, attribute, byref(value), c_size_t(ctypes.sizeof(value)))


def address(tensor: Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


@functools.cache
def handle_and_workspace(device: torch.device) -> tuple[c_void_p, Tensor]:
    return create(""), torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device=device)


def layout_of(matrix: Tensor) -> c_void_p:
    """The matrix as it lies in memory, read by columns."""
    *batch, columns, rows = matrix.shape if matrix.is_contiguous() else matrix.mT.shape
    layout = create(
        "MatrixLayout", DATA_TYPES[matrix.dtype], c_uint64(rows), c_uint64(columns), c_int64(rows)
    )
    if batch:
        set_attribute("MatrixLayout", layout, LAYOUT_BATCH_COUNT, c_int32(batch[0]))
        set_attribute("MatrixLayout", layout, LAYOUT_BATCH_OFFSET, c_int64(rows * columns))
    return layout


def block_scales(scale_a: Tensor, scale_b: Tensor) -> tuple[Tensor, Tensor]:
    """Lays them out as cuBLASLt reads them: A's by columns, and B's by columns padded to 16 bytes."""
    blocks = scale_b.shape[0]
    padded = torch.nn.functional.pad(scale_b.mT, (0, -blocks % 4)).contiguous()
    return scale_a.mT.contiguous().mT, padded.mT[:blocks]


class Gemm:
    """cuBLASLt is column-major, so it computes the transposed product: its A is our b, and its B our a."""

    def __init__(self, sample: Operands, activation: str, scales: str, fast_accum: bool) -> None:
        self.handle, self.workspace = handle_and_workspace(sample.a.device)
        is_integer = sample.a.dtype == torch.int8
        number = c_int32 if is_integer else c_float
        self.alpha, self.beta = number(1), number(0 if sample.c is None else 1)
        self.desc = create(
            "MatmulDesc",
            COMPUTE_32I if is_integer else COMPUTE_32F,
            DATA_TYPES[torch.int32 if is_integer else torch.float32],
        )
        self.layouts = [layout_of(each) for each in (sample.b, sample.a, sample.out, sample.out)]
        self.set(DESC_TRANSA, c_int32(not sample.b.is_contiguous()))
        self.set(DESC_TRANSB, c_int32(not sample.a.is_contiguous()))
        if epilogue := EPILOGUE_ACTIVATIONS[activation] | (0 if sample.bias is None else EPILOGUE_BIAS):
            self.set(DESC_EPILOGUE, c_int32(epilogue))
        if fast_accum:
            self.set(DESC_FAST_ACCUM, c_int8(1))
        if scales:
            self.set(DESC_A_SCALE_MODE, c_int32(SCALE_BLK128X128 if scales == "block" else SCALE_OUTER_VEC))
            self.set(DESC_B_SCALE_MODE, c_int32(SCALE_VEC128 if scales == "block" else SCALE_OUTER_VEC))
        self.point_at(sample)  # The heuristic reads the pointers' alignment.

    def set(self, attribute: int, value: Any) -> None:
        set_attribute("MatmulDesc", self.desc, attribute, value)

    def point_at(self, operands: Operands) -> None:
        for attribute, tensor in (
            (DESC_BIAS_POINTER, operands.bias),
            (DESC_A_SCALE_POINTER, operands.scale_b),
            (DESC_B_SCALE_POINTER, operands.scale_a),
        ):
            if tensor is not None:
                self.set(attribute, address(tensor))

    def algorithms(self) -> list[Callable[[Operands], Tensor]]:
        """In the heuristic's order."""
        preference = create("MatmulPreference")
        set_attribute("MatmulPreference", preference, PREF_MAX_WORKSPACE_BYTES, c_uint64(WORKSPACE_BYTES))
        results, count = (HeuristicResult * ALGORITHMS)(), c_int32()
        call(
            "MatmulAlgoGetHeuristic",
            *(self.handle, self.desc, *self.layouts, preference),
            *(ALGORITHMS, results, byref(count)),
        )
        usable = [result for result in results[: count.value] if result.state == 0]
        if not usable:
            raise RuntimeError("its heuristic offers no algorithm")
        return [functools.partial(self.launch, result) for result in usable]

    def launch(self, algorithm: HeuristicResult, operands: Operands) -> Tensor:
        self.point_at(operands)
        c = operands.out if operands.c is None else operands.c
        call(
            "Matmul",
            *(self.handle, self.desc, byref(self.alpha)),
            *(address(operands.b), self.layouts[0], address(operands.a), self.layouts[1], byref(self.beta)),
            *(address(c), self.layouts[2], address(operands.out), self.layouts[3], byref(algorithm.algo)),
            *(address(self.workspace), c_size_t(WORKSPACE_BYTES)),
            c_void_p(torch.cuda.current_stream().cuda_stream),
        )
        return operands.out

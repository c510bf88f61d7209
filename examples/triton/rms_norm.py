#!/usr/bin/env python3
"""An RMS norm in Triton, tuned by tiletune. Run it twice: the second run finds the winner stored."""

import itertools
import time

import tiletune
import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"block_rows": block_rows, "block_width": block_width}, num_warps=warps, num_stages=1)
    for block_rows, block_width, warps in itertools.product(
        (1, 2, 4, 8, 16), (1024, 128, 256, 512, 2048, 4096, 8192), (4, 1, 2, 8, 16)
    )
    if 64 <= block_rows * block_width // warps <= 2048
]


def right_answer(args: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    x = args["x"].float()
    return {"out": x * torch.rsqrt(x.square().mean(-1, keepdim=True) + args["epsilon"]) * args["weight"]}


@tiletune.triton.autotune(configs=CONFIGS, key=["rows", "width"], reference=right_answer)
@triton.jit(do_not_specialize=["rows"])
def rms_norm_kernel(  # type: ignore[no-untyped-def]
    x, weight, out, rows, width, epsilon, block_rows: tl.constexpr, block_width: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64) * block_rows + tl.arange(0, block_rows)[:, None]
    squares = tl.zeros((block_rows, block_width), tl.float32)
    for start in range(0, width, block_width):
        column = start + tl.arange(0, block_width)[None, :]
        values = tl.load(x + row * width + column, (row < rows) & (column < width), 0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares, 1, keep_dims=True) / width + epsilon)
    for start in range(0, width, block_width):
        column = start + tl.arange(0, block_width)[None, :]
        inside = (row < rows) & (column < width)
        values = tl.load(x + row * width + column, inside) * scale * tl.load(weight + column, column < width)
        tl.store(out + row * width + column, values, inside)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, epsilon: float = 1e-6) -> torch.Tensor:
    x = x.contiguous()
    out = torch.empty_like(x)
    rows, width = x.shape
    rms_norm_kernel[lambda config: (triton.cdiv(rows, config["block_rows"]),)](
        x, weight, out, rows, width, epsilon
    )
    return out


if __name__ == "__main__":
    began = time.perf_counter()
    activations = torch.randn(4096, 8192, dtype=torch.bfloat16, device="cuda")
    rms_norm(activations, torch.ones_like(activations[0]))
    print(rms_norm_kernel.chosen, rms_norm_kernel.best_config, f"{time.perf_counter() - began:.1f} s")

"""What a user brings who tunes kernels of their own: named problems, runners, sources and vLLM's files."""

import json

from session import Json


def norm(m: int, n: int = 512, more: str = "-t f16") -> str:
    return f"-op norm -m {m} -n {n} {more}".strip()


def experts(tokens: int) -> str:
    return f"-op fused_moe -M {tokens} -E 4 -N 256 -hidden 512 -topk 2 -t bf16"


def triton_config(rows: int, **more: int) -> dict[str, int]:
    tile = {"BLOCK_SIZE_M": rows, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 1}
    return tile | {"num_warps": 4, "num_stages": 3} | more


# Every kind of value, and a field that only some configs have.
NORM_CONFIGS = [
    f"block_m={rows},block_n={columns},{rest}"
    for rows in (16, 64, 256)
    for columns, rest in ((32, "fast=True,keep=0.5,order=rows"), (128, "fast=false,keep=2.5"))
]
NORMS = [norm(m, n) for m in (16, 128, 1024, 8192) for n in (64, 256, 512, 4096)]
ODD_NORMS = [norm(8, more=""), norm(8, more="-t f64 -eps -1e-5 -Mode a/b"), "-op Other.v2 -count 0"]
SETUPS = {
    "named": {
        "describe": {"kernels": "mine", "device": {"arch": "gfx90a", "cus": 110, "name": "made-up"}},
        "tile_field": 0,
        "space": NORM_CONFIGS,
        "faults": {NORM_CONFIGS[-1]: "wrong"},
        "work": {"flops": 1e6, "bytes": 2e6},
    },
    "vllm": {
        "describe": {"kernels": "vllm", "device": {"arch": "sm_90", "cus": 132, "name": "made-up"}},
        "tile_field": 0,
        "space": [",".join(f"{k}={v}" for k, v in triton_config(rows).items()) for rows in (16, 64)],
    },
}
LADDER = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096)
SWEPT = {"named one": NORMS + ODD_NORMS, "vllm one": [experts(tokens) for tokens in LADDER]}

ENTRIES = {"1": triton_config(16), "512": triton_config(128), "64": triton_config(32, num_stages=4)}
SERVER_CONFIGS = {
    "E=8,N=128,device_name=NVIDIA_H200.json": json.dumps(ENTRIES, indent=4) + "\n",
    "N=256,K=512,device_name=AMD_Instinct_MI300X,dtype=fp8_w8a8,block_shape=[128,128].json": json.dumps(
        {"16": triton_config(16, kpack=2, waves_per_eu=0)}, indent=2
    ),
    "E=8,N=128,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128, 128].json": json.dumps(ENTRIES),
}

# In both kernels only the smaller block is right, so no time decides the winner.
SOURCE = """
template <class T, int BLOCK>
__global__ void twice(T* y, const T* x, int count) {
  const int at = blockIdx.x * BLOCK + threadIdx.x;
  if (at < count) y[at] = x[at] * (threadIdx.x < 64 ? 2 : 3);
}
"""
DESCRIPTION = {
    "op": "twice",
    "types": ["f32"],
    "sizes": ["count"],
    "labels": {"mode": ["plain"]},
    "source": "twice.hip",
    "kernel": "twice<T, BLOCK>",
    "parameters": {"BLOCK": [128, 64, 48]},
    "constraints": ["BLOCK % 32 == 0"],
    "grid": "ceil_div(count, BLOCK)",
    "block": "BLOCK",
    "shared_bytes": 0,
    "arguments": [
        {"name": "y", "type": "T", "shape": ["count"], "role": "out"},
        {"name": "x", "type": "T", "shape": ["count"], "fill": {"uniform": [0.5, 1.5]}},
        {"name": "count", "type": "i32", "value": "count"},
    ],
    "reference": {"config": {"BLOCK": 64}},
    "tolerance": {"relative": 1e-6, "absolute": 1e-7},
    "flops": "count",
    "bytes": "2 * count * sizeof(T)",
}
TRITON_KERNEL = """
import tiletune, torch, triton, triton.language as tl

triton.__version__ = "made-up"  # It is part of the build's name.

@tiletune.triton.autotune(
    configs=[triton.Config({"block": block}) for block in (128, 64)],
    key=["count"],
    reference=lambda arguments: {"y": 2 * arguments["x"]},
    tolerance=1e-6,
)
@triton.jit
def twice(y, x, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    factor = tl.where(tl.arange(0, block) < 64, 2, 3)
    tl.store(y + at, factor * tl.load(x + at, at < count), at < count)

def call(count):
    x, y = torch.arange(1.0, count + 1), torch.zeros(count)
    twice[lambda meta: (triton.cdiv(count, meta["block"]),)](y, x, count)
    return {"right": torch.equal(y, 2 * x), "config": twice.best_config.kwargs, "chosen": dict(twice.chosen)}
"""
TEXTS = SERVER_CONFIGS | {
    "twice.hip": SOURCE,
    "twice.json": json.dumps(DESCRIPTION),
    "twice.py": TRITON_KERNEL,
}


def triton_call(counts: list[int], more: str = "", shown: str = "calls") -> Json:
    code = f"import json, tiletune, twice\ncalls = [twice.call(count) for count in {counts}]\n{more}\n"
    env = {"TILETUNE": "$build/tiletune", "TILETUNE_DB": "triton.db", "TRITON_INTERPRET": "1"}
    return {"kind": "python", "code": f"{code}print(json.dumps({shown}))", "env": env, "torch": True}

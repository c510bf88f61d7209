#!/usr/bin/env python3
"""A runner that tunes vLLM's fused MoE kernel. It needs vLLM 0.10 or later, and a GPU.

    python3 examples/runners/vllm_moe_problems.py config.json --tp 4 > problems.txt
    tiletune sweep problems.txt --device all --runner 'python3 examples/runners/vllm_moe.py'
    tiletune export --format vllm --out "$VLLM_TUNED_CONFIG_FOLDER"

See docs/vllm.md.
"""

import contextlib
import functools
import hashlib
import importlib
import inspect
import itertools
import re
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import torch
import triton
from tiletune.runner import Message, config_of, describe_gpu, flags_of, perfconfig_of, serve
from triton.runtime.errors import OutOfResources
from triton_pool import TritonPool
from vllm_moe_problems import LADDER

# vLLM logs to standard output, which is for the replies.
with contextlib.redirect_stdout(sys.stderr):
    import vllm
    from vllm.model_executor.layers.fused_moe import override_config
    from vllm.platforms import current_platform

    # The package has a function of the same name.
    fused_moe = importlib.import_module("vllm.model_executor.layers.fused_moe.fused_moe")

Config = dict[str, int]

FP8 = "fp8_w8a8"
# The largest root-mean-square error, relative to the reference's. The reference does not round activations,
# which costs 8-bit floats about 0.05.
TOLERANCES = {"f16": 0.003, "bf16": 0.015, FP8: 0.08}
# One element may be off by this many tolerances.
OUTLIER = 8
# Twice the largest last-level cache, which is MI300's.
FLUSH_BYTES = 512 << 20
MOST_ACCUMULATORS_PER_THREAD = 128

CUDA_CHOICES = {
    "BLOCK_SIZE_M": (16, 32, 64, 128, 256),
    "BLOCK_SIZE_N": (32, 64, 128, 256),
    "BLOCK_SIZE_K": (64, 128, 256),
    "GROUP_SIZE_M": (1, 16, 32, 64),
    "num_warps": (4, 8),
    "num_stages": (2, 3, 4, 5),
}
ROCM_FP8_CHOICES = {
    "BLOCK_SIZE_M": (16, 32, 64, 128, 256),
    "BLOCK_SIZE_N": (16, 32, 64, 128, 256),
    "BLOCK_SIZE_K": (32, 64, 128, 256),
    "GROUP_SIZE_M": (1, 4, 8, 16, 32),
    "num_warps": (1, 2, 4, 8),
    "num_stages": (2,),
    "waves_per_eu": (0, 1, 2, 4),
}
ROCM_CHOICES = ROCM_FP8_CHOICES | {
    "BLOCK_SIZE_K": (16, 32, 64, 128, 256),
    "matrix_instr_nonkdim": (16, 32),
    "kpack": (1, 2),
}
# What Triton takes for an option that a config leaves out.
CUDA_OPTIONS = {"num_warps": 4, "num_stages": 3}
ROCM_OPTIONS = {"num_warps": 4, "num_stages": 2, "waves_per_eu": 0, "matrix_instr_nonkdim": 0, "kpack": 1}


class Layer(NamedTuple):
    experts: int
    intermediate: int
    hidden: int
    topk: int
    type: str
    block_shape: tuple[int, ...]  # Empty without block scales.

    @property
    def activation_type(self) -> torch.dtype:
        return torch.float16 if self.type == "f16" else torch.bfloat16

    @property
    def weight_bytes(self) -> int:
        return 1 if self.type == FP8 else 2

    @property
    def weight_shapes(self) -> list[tuple[int, int, int]]:
        return [
            (self.experts, 2 * self.intermediate, self.hidden),
            (self.experts, self.hidden, self.intermediate),
        ]


def read_problem(problem: str) -> tuple[Layer, int]:
    """The layer and the token count. ValueError says why the problem is not one for this runner."""
    flags = flags_of(problem)
    if flags.pop("op", "") != "fused_moe":
        raise ValueError("this runner tunes only -op fused_moe")
    sizes = []
    for key in ("M", "E", "N", "hidden", "topk"):
        if not re.fullmatch("[1-9][0-9]*", size := flags.pop(key, "")):
            raise ValueError(f"the problem needs -{key}, a whole number above 0")
        sizes.append(int(size))
    tokens, experts, intermediate, hidden, topk = sizes
    if (kind := flags.pop("t", "")) not in TOLERANCES:
        raise ValueError(f"-t must be one of {', '.join(TOLERANCES)}")
    if topk > experts:
        raise ValueError("-topk is more than -E")
    block_shape: tuple[int, ...] = ()
    if (block := flags.pop("block_shape", None)) is not None:
        if kind != FP8 or not re.fullmatch("[1-9][0-9]*x[1-9][0-9]*", block):
            raise ValueError(f"-block_shape is written as 128x128, and needs -t {FP8}")
        block_shape = tuple(map(int, block.split("x")))
        if hidden % block_shape[1] or intermediate % block_shape[1]:
            raise ValueError(f"with block scales, -hidden and -N must be multiples of {block_shape[1]}")
    if flags:
        raise ValueError(f"this runner does not know -{next(iter(flags))}")
    return Layer(experts, intermediate, hidden, topk, kind, block_shape), tokens


def choices_for(layer: Layer) -> dict[str, tuple[int, ...]]:
    if not current_platform.is_rocm():
        return dict(CUDA_CHOICES)
    return dict(ROCM_FP8_CHOICES if layer.type == FP8 else ROCM_CHOICES)


def present_config(layer: Layer, tokens: int) -> Config:
    """What vLLM launches now: the entry of a file that it finds, or else its default."""
    # Some versions keep an override after an exception.
    with override_config(None):
        config = fused_moe.try_get_optimal_moe_config(
            *layer.weight_shapes,
            layer.topk,
            FP8 if layer.type == FP8 else None,
            tokens,
            block_shape=list(layer.block_shape) or None,
        )
    whole = (ROCM_OPTIONS if current_platform.is_rocm() else CUDA_OPTIONS) | config
    return {name: whole[name] for name in choices_for(layer)}


def is_worth_trying(config: Config, layer: Layer, limits: dict[str, int]) -> bool:
    m, n, k = (config[f"BLOCK_SIZE_{axis}"] for axis in "MNK")
    # A step must stay within one block of scales, and vLLM shortens one that is longer.
    if layer.block_shape and (n % layer.block_shape[0] or k != layer.block_shape[1]):
        return False
    return (
        m * n <= MOST_ACCUMULATORS_PER_THREAD * limits["warpSize"] * config["num_warps"]
        and (m + n) * k * layer.weight_bytes * (config["num_stages"] - 1) <= limits["max_shared_mem"]
        and config.get("matrix_instr_nonkdim", 0) <= min(m, n)
    )


class Weights:
    """One of the layer's two stacks of matrices. Its products have a variance near 1."""

    def __init__(self, layer: Layer, shape: tuple[int, int, int], generator: torch.Generator) -> None:
        experts, rows, columns = shape
        is_fp8 = layer.type == FP8
        self.block = layer.block_shape or (rows, columns)
        blocks = experts, triton.cdiv(rows, self.block[0]), triton.cdiv(columns, self.block[1])
        # Scales that differ show a kernel that takes the wrong one.
        scales = (0.5 + torch.rand(blocks, generator=generator, device=generator.device)) / (
            32 * columns**0.5
        )
        self.scales = scales if is_fp8 else torch.ones_like(scales)
        dtype = current_platform.fp8_dtype() if is_fp8 else layer.activation_type
        self.values = torch.empty(shape, dtype=dtype, device=generator.device)
        for matrix in self.values:
            normal = torch.randn(rows, columns, generator=generator, device=generator.device).clamp(-6, 6)
            matrix.copy_(normal * (32 if is_fp8 else columns**-0.5))

    def exact(self, expert: int) -> torch.Tensor:
        rows, columns = self.values.shape[1:]
        scales = self.scales[expert].repeat_interleave(self.block[0], 0).repeat_interleave(self.block[1], 1)
        return self.values[expert].float() * scales[:rows, :columns]


def seeded_generator(seed: int) -> torch.Generator:
    return torch.Generator(current_platform.device_type).manual_seed(seed)


@functools.lru_cache(maxsize=1)
def weights_of(layer: Layer) -> list[Weights]:
    generator = seeded_generator(0)
    return [Weights(layer, shape, generator) for shape in layer.weight_shapes]


def quantization_arguments(layer: Layer, up: Weights, down: Weights) -> dict[str, Any]:
    if layer.type != FP8:
        return {}
    scales: dict[str, Any]
    if layer.block_shape:
        scales = {"w1_scale": up.scales, "w2_scale": down.scales, "block_shape": list(layer.block_shape)}
    else:
        scales = {"w1_scale": up.scales.flatten(), "w2_scale": down.scales.flatten()}
        scales |= {"a1_scale": up.scales.new_tensor([1 / 32]), "a2_scale": up.scales.new_tensor([1 / 4])}
    if "quant_config" not in inspect.signature(fused_moe.fused_experts).parameters:  # Before vLLM 0.11.
        return {"use_fp8_w8a8": True, **scales}
    config = importlib.import_module("vllm.model_executor.layers.fused_moe.config")
    return {"quant_config": config.fp8_w8a8_moe_quant_config(**scales)}


class Operands:
    def __init__(self, problem: str) -> None:
        layer, tokens = read_problem(problem)
        self.up, self.down = weights_of(layer)
        generator = seeded_generator(tokens)
        normal = functools.partial(torch.randn, generator=generator, device=generator.device)
        self.inputs = normal(tokens, layer.hidden).to(layer.activation_type)
        scores, chosen = normal(tokens, layer.experts).topk(layer.topk)
        self.shares, self.chosen = scores.softmax(-1), chosen.int()
        self.quantization = quantization_arguments(layer, self.up, self.down)
        self.reference = self.exact_result()
        self.flush = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device=generator.device)
        self.present = present_config(layer, tokens)
        self.tolerance = TOLERANCES[layer.type]
        self.verdicts: dict[str, Message] = {}

    def exact_result(self) -> torch.Tensor:
        result = torch.zeros_like(self.inputs, dtype=torch.float32)
        for expert in self.chosen.unique().tolist():
            rows, ranks = torch.where(self.chosen == expert)
            gate, value = (self.inputs[rows].float() @ self.up.exact(expert).T).chunk(2, dim=-1)
            outputs = (torch.nn.functional.silu(gate) * value) @ self.down.exact(expert).T
            result[rows] += outputs * self.shares[rows, ranks, None]
        return result

    def launch(self, config: Config, inputs: torch.Tensor | None = None) -> torch.Tensor:
        with override_config(dict(config)):
            result: torch.Tensor = fused_moe.fused_experts(
                self.inputs if inputs is None else inputs,
                self.up.values,
                self.down.values,
                self.shares,
                self.chosen,
                **self.quantization,
            )
        return result

    def verdict(self, config: Config) -> Message:
        # vLLM's buffers come from PyTorch's cache, and may still hold the last config's right results.
        self.launch(self.present, torch.full_like(self.inputs, torch.nan))
        token_sizes = self.reference.square().mean(-1, keepdim=True).sqrt()
        errors = (self.launch(config).float() - self.reference) / token_sizes
        typical, largest = float(errors.square().mean().sqrt()), float(errors.abs().max())
        if typical <= self.tolerance and largest <= OUTLIER * self.tolerance:
            return {"status": "ok", "error": typical}
        return {"status": "wrong", "reason": f"the relative error is {typical:.3g}, and up to {largest:.3g}"}

    def nanoseconds(self, config: Config, samples: int) -> list[float]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self.launch(config)
        graph.replay()  # The first replay also uploads the graph.
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(samples)]
        for start, stop in events:
            self.flush.zero_()  # It also keeps the GPU busy while Python gets to the replay.
            start.record()
            graph.replay()
            stop.record()
        torch.cuda.synchronize()
        return [1e6 * start.elapsed_time(stop) for start, stop in events]


operands_of = functools.lru_cache(maxsize=1)(Operands)


class Runner:
    """An unhandled exception ends the process. That fails one config, and the sweep goes on."""

    def __init__(self) -> None:
        self.queued: dict[str, list[str]] = {}
        self.pool: TritonPool | None = None

    def describe(self, _: Message) -> Message:
        # Not sooner, since the pool's processes must not inherit the output for replies.
        self.pool = self.pool or TritonPool(fused_moe.fused_moe_kernel)
        source = hashlib.sha256(inspect.getsource(fused_moe.fused_moe_kernel.fn).encode()).hexdigest()[:8]
        # vLLM has names of its own for some devices, and finds a file only by those.
        name = fused_moe.get_config_file_name(1, 1, None).partition("device_name=")[2].removesuffix(".json")
        return {
            "kernels": "vllm",
            "build": f"{vllm.__version__}+{source}+triton-{triton.__version__}",
            "method": "flushed-graph",
            "device": describe_gpu() | {"name": name.replace("_", " ")},
            "awaits": True,
        }

    def space(self, ask: Message) -> Message:
        try:
            layer, tokens = read_problem(ask["problem"])
        except ValueError as cause:
            return {"perfconfigs": [], "reason": str(cause)}
        choices = choices_for(layer)
        limits = triton.runtime.driver.active.utils.get_device_properties(torch.cuda.current_device())
        grid = (dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))
        # With all of vLLM's present configs, every token count of a layer has the same space.
        configs = [present_config(layer, each) for each in (tokens, *LADDER)]
        configs += [config for config in grid if is_worth_trying(config, layer, limits)]
        expert_size = 3 * layer.intermediate * layer.hidden
        experts_used = layer.experts * (1 - (1 - layer.topk / layer.experts) ** tokens)
        return {
            "perfconfigs": list(dict.fromkeys(map(perfconfig_of, configs))),
            "flops": 2 * tokens * layer.topk * expert_size,
            "bytes": round(experts_used * expert_size * layer.weight_bytes) + 4 * tokens * layer.hidden,
        }

    def prepare(self, ask: Message) -> Message:
        operands_of(ask["problem"])
        return {"status": "ok"}

    def compile(self, ask: Message) -> Message:
        """Only notes the configs, since what vLLM compiles depends on operands that may not exist yet."""
        queued, new = self.queued.get(ask["problem"], []), ask["perfconfigs"]
        self.queued[ask["problem"]] = new + queued if ask.get("first") else queued + new
        return {"status": "ok"}

    def wait_for_compiler(self, ask: Message) -> Message:
        pool, operands = self.pool, operands_of(ask["problem"])
        assert pool is not None

        def start(config: Config) -> list[Future[None]]:
            return pool.start(lambda: operands.launch(config), ask["timeout"])

        own = start(operands.present) + start(config_of(ask["perfconfig"]))
        queued = self.queued.get(ask["problem"], [])
        while queued and pool.has_room():
            start(config_of(queued.pop(0)))
        wait(own)
        return {"status": "ok"}

    def measure(self, ask: Message) -> Message:
        operands, perfconfig = operands_of(ask["problem"]), ask["perfconfig"]
        config = config_of(perfconfig)
        try:
            if perfconfig not in operands.verdicts:
                operands.verdicts[perfconfig] = operands.verdict(config)
        except OutOfResources as cause:
            return {"status": "inapplicable", "reason": str(cause)}
        except torch.cuda.OutOfMemoryError:
            raise
        except (triton.TritonError, RuntimeError) as cause:
            # After a fault on the GPU, this process can launch nothing more.
            return {"status": "failed", "reason": str(cause)[-500:], "restart": not gpu_works()}
        verdict = operands.verdicts[perfconfig]
        if verdict["status"] != "ok":
            return verdict
        return verdict | {"nanoseconds": operands.nanoseconds(config, ask["samples"])}


def gpu_works() -> bool:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def unless_out_of_memory(answer: Callable[[Message], Message]) -> Callable[[Message], Message]:
    def guarded(ask: Message) -> Message:
        try:
            return answer(ask)
        except torch.cuda.OutOfMemoryError:
            operands_of.cache_clear()
            weights_of.cache_clear()
            return {"status": "busy", "reason": "the GPU is out of memory"}

    return guarded


def main() -> None:
    runner = Runner()
    on_gpu = {"prepare": runner.prepare, "await": runner.wait_for_compiler, "measure": runner.measure}
    answers = {ask: unless_out_of_memory(answer) for ask, answer in on_gpu.items()}
    serve(describe=runner.describe, space=runner.space, compile=runner.compile, **answers)
    if runner.pool:
        runner.pool.close()


if __name__ == "__main__":
    main()

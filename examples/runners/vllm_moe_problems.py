#!/usr/bin/env python3
"""Prints the problems of a model's expert layer for vllm_moe.py, one for each of vLLM's token counts."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

LADDER = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096)
# Each size's names in a Hugging Face config.json. The first that it has counts.
MODEL_KEYS = {
    "experts": ("num_experts", "n_routed_experts", "num_local_experts"),
    "intermediate": ("moe_intermediate_size", "intermediate_size"),
    "hidden": ("hidden_size",),
    "topk": ("num_experts_per_tok",),
}


def positive(text: Any) -> int:
    if not str(text).isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def read_model(path: Path) -> dict[str, Any]:
    try:
        model = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        is_comment = error.doc.startswith(("#", "//", "/*"), error.pos)
        cause = "JSON allows no comments; remove this one" if is_comment else f"not valid JSON: {error.msg}"
        raise ValueError(f"{path}:{error.lineno}: {cause}") from error
    if not isinstance(model, dict):
        raise ValueError(f"{path} is not a model's config.json")
    model |= model.get("text_config") or {}
    found: dict[str, Any] = {}
    for size, keys in MODEL_KEYS.items():
        found[size] = next((positive(model[key]) for key in keys if model.get(key)), None)
    quantization = model.get("quantization_config") or {}
    if not quantization:
        types = {"bfloat16": "bf16", "float16": "f16"}
        found["type"] = types.get(model.get("dtype") or model.get("torch_dtype") or "bfloat16")
    elif quantization.get("quant_method") == "fp8":
        found["type"] = "fp8_w8a8"
        found["block_shape"] = "x".join(map(str, quantization.get("weight_block_size") or ()))
    return found


def problems(given: argparse.Namespace) -> list[str]:
    layer = read_model(given.model) if given.model else {"type": "bf16"}
    layer |= {name: value for name, value in vars(given).items() if value is not None}
    for name in (*MODEL_KEYS, "type"):
        if not layer.get(name):
            raise ValueError(
                f"give --{name}" + (f": {given.model} does not settle it" if given.model else "")
            )
    for name, ranks in (("experts", given.ep), ("intermediate", given.tp)):
        if layer[name] % ranks:
            raise ValueError(f"{name} is {layer[name]}, which {ranks} ranks cannot share")
    flags = f"-E {layer['experts'] // given.ep} -N {layer['intermediate'] // given.tp}"
    flags += f" -hidden {layer['hidden']} -topk {layer['topk']} -t {layer['type']}"
    if layer.get("block_shape") and layer["type"] == "fp8_w8a8":
        flags += f" -block_shape {layer['block_shape']}"
    elif given.block_shape:
        raise ValueError("--block-shape needs --type fp8_w8a8")
    return [f"-op fused_moe -M {tokens} {flags}" for tokens in given.tokens]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="a Hugging Face config.json; options override it")
    parser.add_argument("--experts", type=positive, help="of the whole layer")
    parser.add_argument("--intermediate", type=positive, help="a whole expert's intermediate size")
    parser.add_argument("--hidden", type=positive)
    parser.add_argument("--topk", type=positive, help="experts for each token")
    parser.add_argument("--type", choices=("bf16", "f16", "fp8_w8a8"))
    parser.add_argument("--block-shape", metavar="128x128", help="of the weights' scales")
    parser.add_argument("--tp", type=positive, default=1, help="ranks that share each expert")
    parser.add_argument("--ep", type=positive, default=1, help="ranks that share out the experts")
    parser.add_argument(
        "--tokens", type=positive, nargs="+", default=LADDER, help="default: vLLM's 18 counts"
    )
    try:
        print("\n".join(problems(parser.parse_args())))
    except (OSError, ValueError, argparse.ArgumentTypeError) as cause:
        sys.exit(f"{parser.prog}: {cause}")


if __name__ == "__main__":
    main()

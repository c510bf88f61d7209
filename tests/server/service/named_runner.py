"""A scripted runner for named problems. Its times are invented. Usage: named_runner.py SPACE BUILD [OPTION]

`norm` is a made-up normalization of `-rows` by `-width`, and `wide` has 864 configs of it. The configs of
`kinds` have values of every kind, and those of `listed` are the same without their names. In `keyed`, a
problem's first key decides its space. `--work` states FLOPs and bytes, and `--only=NAME` lists one operation.
"""

import itertools
import json
import math
import sys
from typing import Any

CUS = 132
KINDS_FIELDS = ["use_tma", "block_m", "acc2", "scale", "shift"]


def grid(**fields: tuple[object, ...]) -> list[str]:
    return [
        ",".join(f"{name}={value}" for name, value in zip(fields, values, strict=True))
        for values in itertools.product(*fields.values())
    ]


def space_of(name: str, flags: dict[str, str]) -> list[str]:
    if name == "norm":
        return grid(
            BLOCK=(256, 512, 1024, 2048, 4096, 8192), ROWS=(1, 2, 8), num_warps=(2, 4, 16), num_stages=(1, 3)
        )
    if name == "wide":
        blocks = (64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384)
        return grid(BLOCK=blocks, ROWS=(1, 2, 4, 8), num_warps=(1, 2, 4, 8, 16, 32), num_stages=(1, 2, 3, 4))
    if name == "keyed":
        return grid(**{f"by_{next(iter(flags))}": (1, 2)})
    kinds = grid(
        use_tma=(False, True),
        block_m=(64, 128),
        acc2=("tl.float16", "tl.float32", None),
        scale=(0.5,),
        shift=(-2,),
    )
    if name == "listed":
        return ["v1:" + ",".join(field.split("=")[1] for field in config.split(",")) for config in kinds]
    return [*kinds, "block_m=32,persistent=true"]


def norm_nanoseconds(rows: int, width: int, config: str) -> float:
    block, rows_each, warps, stages = (int(field.split("=")[1]) for field in config.split(","))
    programs, steps = math.ceil(rows / rows_each), math.ceil(width / block)
    each_thread = block * rows_each / (32 * warps)
    resident = max(1, min(32, 64 // warps, int(2048 / (warps * (24 + min(each_thread * stages, 230))))))
    step = (
        500 / math.sqrt(min(stages, steps)) + 3 * each_thread * max(1, each_thread * stages / 200) + 8 * warps
    )
    latency = math.ceil(programs / (CUS * resident)) * steps * step
    traffic = 4 * rows * width / 2500 * (1 + 0.3 / each_thread)
    return 500 + (latency**4 + traffic**4) ** 0.25


def nanoseconds(name: str, flags: dict[str, str], config: str) -> float:
    if name in ("norm", "wide"):
        return norm_nanoseconds(int(flags["rows"]), int(flags["width"]), config)
    if name == "keyed":
        return 1000 * int(config[-1])
    # The flag `-mode` names the best word, and large problems want TMA.
    values = [field.split("=")[-1] for field in config.removeprefix("v1:").split(",")]
    wanted = [str(int(flags.get("n", 0)) >= 100), "128", flags.get("mode", "tl.float32")]
    return 1000 * 1.3 ** sum(value not in values for value in wanted)


def answer(ask: dict[str, Any], name: str, build: str) -> dict[str, Any]:
    if ask["ask"] == "describe":
        fields = {"fields": KINDS_FIELDS} if name == "listed" else {}
        ops = {
            word.removeprefix("--only="): {"build": build} for word in sys.argv if word.startswith("--only=")
        }
        return {
            "kernels": "mine",
            "build": build,
            "device": {"arch": "gfx942", "cus": CUS},
            "ops": ops,
            **fields,
        }
    words = ask["problem"].split()[2:]
    flags = {key[1:]: value for key, value in zip(words[::2], words[1::2], strict=True)}
    if ask["ask"] == "space":
        work = {"flops": 4_000_000, "bytes": 500_000} if "--work" in sys.argv else {}
        return {"perfconfigs": space_of(name, flags), **work}
    if ask["ask"] == "measure":
        return {"status": "ok", "nanoseconds": [nanoseconds(name, flags, ask["perfconfig"])] * ask["samples"]}
    return {"status": "unknown"}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line), *sys.argv[1:3])), flush=True)

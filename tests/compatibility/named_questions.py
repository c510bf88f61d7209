"""Questions about users' own kernels, on the files of named_files.py."""

from named_files import NORM_CONFIGS, NORMS, ODD_NORMS, SERVER_CONFIGS, experts, norm, triton_call
from python_questions import DESCRIBED, lookups
from question_forms import BY_RUN, CHOICES, MINE, command, get, http, serve, status_of, stored
from session import Json

SERVE_NAMED = [status_of("builds --db named.db"), serve("--db named.db --read-only")]
RUNNER = """
from tiletune.runner import config_of, flags_of, perfconfig_of, serve

def measure(ask):
    config, size = config_of(ask["perfconfig"]), int(flags_of(ask["problem"])["m"])
    assert config["fast"] is True and config["keep"] == 0.5 and config["order"] == "rows"
    print("This must not reach the sweep.")
    return {"status": "ok", "nanoseconds": [1000 + 100 * abs(config["block"] - size)] * ask["samples"]}

rest = {"fast": True, "keep": 0.5, "order": "rows"}
serve(
    describe=lambda ask: {"kernels": "mine", "build": "b", "device": {"arch": "gfx90a", "name": "made-up"}},
    space=lambda ask: {"perfconfigs": [perfconfig_of({"block": block} | rest) for block in (16, 64)]},
    measure=measure,
)
"""
RUNNER_NAMES = """
import json
from tiletune import runner

names = ("flags_of", "perfconfig_of", "config_of", "describe_gpu", "serve")
print(json.dumps({
    "names": {name: described(getattr(runner, name)) for name in names},
    "flags": [runner.flags_of(line) for line in ("-op a -eps -1", "-t f4 -scaledGemm -m 2")],
    "config": {name: repr(value) for name, value in runner.config_of("a=1,b=1e-5,c=false,d=inf").items()},
}))
"""


def named_problems() -> list[Json]:
    lines = [*ODD_NORMS, "-n 007 -op norm -T x -t bf16 -weight 2.5 -perf_priority 1", "-op a_b -tag #1"]
    tune = "sweep --db named.db --runner '$runner named one' --space full --json --problem"
    questions = [command("problems -", stdin="\n".join(lines))]
    for form in ("tsv", "snapshot"):
        questions += [
            command(f"export --db named.db --kernels mine --format {form}"),
            command(f"import named.{form} --db {form}.db --no-train --json"),
            command(f"export --db {form}.db --kernels mine --format {form}"),
        ]
    questions += [
        command("import named.db --db merged.db --no-train --json", mask=("id",)),
        command("best --db merged.db --arch gfx90a --kernels mine --json --problem", NORMS[0]),
        command("list --db named.db --arch gfx90a --kernels mine --op Other.v2"),
        *SERVE_NAMED,
        *map(stored, ("/v1/builds", "/v1/sources", "/v1/sweeps")),
        stored("/v1/winners", limit=10_000),
    ]
    for problem in (*NORMS[::5], *ODD_NORMS):
        questions += [stored(path, **MINE, problem=problem) for path in ("/v1/best", "/v1/measurements")]
    return [
        *questions,
        get("/v1/best", **MINE, problem=norm(16, more="-t bf16")),
        get("/v1/best", CHOICES, **MINE, problem=norm(300, 700)),
        get("/v1/quick-tune", **MINE, problem=NORMS[5], size=3),
        get("/v1/quick-tune", CHOICES, **MINE, op="norm", dtype="f16"),
        get("/v1/explain", **MINE, perfconfig=NORM_CONFIGS[0], problem=NORMS[0]),
        # What a release measured is not measured again.
        command(tune, NORMS[0], mask=BY_RUN),
        command(tune, norm(40), mask=(*BY_RUN, "measurements")),
    ]


def server_configs() -> list[Json]:
    """vLLM's and SGLang's files."""
    first = next(iter(SERVER_CONFIGS))
    layer = {"hidden": 512, "topk": 2}
    questions = []
    for form in ("vllm", "sglang"):
        questions += [
            command(f"export --db named.db --format {form} --out {form}"),
            {"kind": "files", "folder": form},
        ]
    return [
        *questions,
        command("import vllm --db again.db --hidden 512 --topk 2 --no-train --json", output="json lines"),
        command("export --db again.db --format vllm --op block_matmul --device-name Other --out again"),
        {"kind": "files", "folder": "again"},
        *SERVE_NAMED,
        get("/v1/best", arch="sm_90", kernels="vllm", name="made-up", problem=experts(64)),
        get("/v1/export", format="vllm", name="made-up", device_name="Other", **layer),
        serve("--db posted.db --runner '$runner named one'"),
        http("POST", "/v1/results", {"file": first, **layer}, file=first),
        get("/v1/winners", ("measured",)),
    ]


def python() -> list[Json]:
    queries: list[tuple[object, str, Json]] = [
        (problem, "gfx90a", {"kernels": "mine"}) for problem in (*NORMS[::5], *ODD_NORMS, norm(300))
    ]
    queries.append((NORMS[0], "gfx90a", {"kernels": "mine", "candidates": NORM_CONFIGS[1:2]}))
    places = {"PYTHONPATH": "$package", "PYTHONDONTWRITEBYTECODE": "1", "RUNNER": RUNNER}
    sweep = """sweep --db new.db --runner '$python -c "$RUNNER"' --json --problem"""
    return [
        lookups(queries, TILETUNE_DB="named.db"),
        {"kind": "python", "code": DESCRIBED + RUNNER_NAMES},
        command(sweep, norm(60), env=places, mask=(*BY_RUN, "measurements")),
        *SERVE_NAMED,
        lookups(queries, TILETUNE_SERVER="$url"),
    ]


def kernel_sources() -> list[Json]:
    emulated = {"ROCM_PATH": "$build/stand-in-rocm", "HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "-1"}
    problem = "-op twice -t f32 -count 256 -mode plain"
    timed = (*BY_RUN, "measurements", "nanoseconds", "tflops", "gigabytes_per_second", "gain", "build")
    return [
        command(
            "sweep --db source.db --kernel twice.json --space full --no-sustain --json --problem",
            problem,
            env=emulated,
            mask=timed,
        ),
        command("best --db source.db --kernels source --arch gfx942 --json --problem", problem, mask=timed),
        command(
            "compile BLOCK=64 --kernel twice.json --arch gfx942 --json --problem",
            problem,
            env=emulated,
            mask=("compiler", "registers"),
        ),
    ]


def triton() -> list[Json]:
    """The stored key is not tuned again, and a new one is."""
    return [
        triton_call([100, 200], DESCRIBED, "[calls, described(tiletune.triton.autotune)]"),
        command("builds --db triton.db --json", mask=("measurements",)),
    ]

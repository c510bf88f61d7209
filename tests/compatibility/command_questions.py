"""Questions for the commands, the worker among them."""

import re

from question_forms import (
    BY_RUN,
    CPU_GEMM,
    PROSE,
    SPACES,
    command,
    serve,
    status_of,
)
from session import Json, Session
from stored_files import (
    CONV,
    HOST,
    ROCMLIR_GEMMS,
    attention,
    foreign_files,
    gemm,
    output_of,
)

# The sweep's own figures, where the machine's CPU is timed or the search is free to choose.
OUTCOME = (
    "device",
    "perfconfig",
    "nanoseconds",
    "tflops",
    "gain",
    "measurements",
    "tried",
    "wrong",
    "failed",
)
SWEEP_ID = (r"\bs[0-9a-f]{11}\b", "ID")


def commands() -> list[Json]:
    mine = "--db stored.db --arch gfx90a --kernels mine"
    tune = "sweep --db new.db --runner '$runner mine one' --space full --problem"
    here = "sweep --server $url --token-file token --here --runner '$runner mine two' --space full --json"
    one_tile = "v1:1,32,32,64,2,2,16,1,2,1,8,0,0,1,0,0,0,0,0"
    both_ways = [
        (f"best {mine} --problem", gemm(256)),
        (
            "best --db stored.db --arch gfx942:sramecc+:xnack- --kernels rocmlir --max-version 3 --problem",
            gemm(16),
        ),
        (f"list {mine} --size 3 --problem", gemm(256)),
        ("builds --db stored.db",),
        ("forget --list --db stored.db",),
        (f"forget --db stored.db --dry-run --host {HOST}",),
        ("prune --db stored.db --dry-run",),
        ("sweeps --db stored.db",),
        ("train --db stored.db --kernels rocmlir",),
    ]
    questions = [command(*words, *json, scrub=[SPACES]) for words in both_ways for json in ((), ("--json",))]
    first_two_columns = (r"^(\S+) +(-?\d+|value) .*", r"\1 \2")
    for json, build in (("", "a"), ("--json", "b")):
        questions += [
            command(
                f"explain {ROCMLIR_GEMMS[1]} --kernels rocmlir --arch gfx942 --op gemm --dtype f16 {json}",
                scrub=[first_two_columns],
            ),
            command(f"explain {CPU_GEMM} --arch cpu {json} --problem", gemm(16), scrub=[first_two_columns]),
            command(f"report --db stored.db --compare one two {json}", scrub=[SPACES]),
            command(f"report --db stored.db --compare zero one --threshold 10 {json}", scrub=[SPACES]),
            command(
                f"report --db stored.db --arch gfx1100 --kernels rocmlir --folds 0 {json}", scrub=[SPACES]
            ),
            command(f"import - --db new.db --build {build} {json}", stdin=foreign_files()["upstream.tsv"]),
        ]
    return [
        *questions,
        command("--version", scrub=[(r"\d+\.\d+\.\d+", "VERSION")]),
        *map(status_of, ("--help", "help best", "completion bash", "completion zsh", "devices")),
        *map(
            status_of,
            ("", "nonsense", "best", "best --arch cpu --problem nonsense", "import token", "backup token"),
        ),
        command(f"best {mine} --problem", attention(9, dtype="f32")),
        command("export --db stored.db --format tsv --arch gfx1201"),
        command(f"best {mine} --json --candidates - --problem", gemm(256), stdin="v1:16,16,2\nv1:16,32,1\n"),
        command("best --db stored.db --arch MI300X --kernels rocmlir --problem", gemm(16)),
        command("devices --db stored.db --json", mask=("devices", "unusable")),
        command("best --arch gfx90a --kernels mine --problem", gemm(256), env={"TILETUNE_DB": "stored.db"}),
        command(tune, gemm(200), "--json", mask=(*BY_RUN, "measurements")),
        command(tune, gemm(300), scrub=[SPACES]),
        command(tune, gemm(200, dtype="bf16"), "--json", mask=(*BY_RUN, *OUTCOME)),
        command("sweeps --db new.db --json", mask=(*BY_RUN, "measurements")),
        # What a release measured is not measured again.
        command(
            "sweep --db stored.db --runner '$runner gfx942 2+made-up' --space full --json --problem",
            gemm(16),
            mask=BY_RUN,
        ),
        command(
            "sweep --db stored.db --runner '$runner mine two' --stale --space full --json --problem",
            gemm(4096),
            mask=(*BY_RUN, "measurements"),
        ),
        command(
            "sweep --db cpu.db --device cpu --evals 2 --json --problem",
            gemm(8, 8, 8),
            mask=(*BY_RUN, *OUTCOME),
        ),
        command(
            "sweep --db cpu.db --device cpu --json --problem",
            CONV.format(7),
            mask=(*BY_RUN, "device", "error"),
        ),
        command("builds --db stored.db --pin one --kernels mine --json", mask=("measurements",)),
        command("builds --db stored.db --unpin --kernels mine --json", mask=("measurements",)),
        command("prune --db stored.db --keep 1 --kernels mine --json", mask=("bytes_freed",)),
        command(
            f"compile {one_tile} --arch gfx942 --out gemm.co --json --problem",
            gemm(64),
            mask=("compiler", "registers", "shared_bytes", "spilled_bytes"),
        ),
        status_of("tables --out tables --snapshot tiletune.snapshot"),
        status_of("tables --out tables --check"),
        serve("--db stored.db --runner '$runner mine two' --token-file token"),
        command("best --server $url --arch gfx942 --problem", gemm(16)),
        command("best --arch gfx942 --problem", gemm(16), env={"TILETUNE_SERVER": "$url"}),
        command(f"{here} --problem", gemm(400), mask=(*BY_RUN, "sweeps", "measurements")),
        command("best --server $url --arch gfx90a --kernels mine --json --problem", gemm(400)),
        command(f"{here} --misses 2", mask=(*BY_RUN, "sweeps", "measurements")),
        command("best --server $url --arch gfx90a --kernels mine --json --problem", gemm(99)),
        status_of("builds --server $url --unpin"),
        status_of("builds --server $url --unpin --token-file token"),
        command(
            "sweep --server $url --detach --problem",
            gemm(200),
            env={"TILETUNE_TOKEN_FILE": "token"},
            scrub=[SWEEP_ID],
        ),
    ]


def sweeps_by_id(session: Session) -> list[Json]:
    def first_id(database: str) -> str:
        return output_of(session, "sweeps", "--db", database).splitlines()[1].split()[0]

    ended, unfinished = first_id("stored.db"), first_id("interrupted.db")
    return [
        command(f"sweeps {ended} --db stored.db", scrub=[SPACES]),
        command(f"sweeps {ended} --db stored.db --json"),
        command(
            f"sweep --resume {unfinished} --db interrupted.db --runner '$runner mine one' --json",
            mask=("seconds", "measurements"),
        ),
        command(f"sweeps {unfinished} --cancel --db interrupted.db --json", mask=("seconds", "measurements")),
    ]


def flags(session: Session) -> list[Json]:
    """One question for each command, with all the flags that its help lists."""
    names = re.findall(r"^  (\w+)  ", output_of(session, "--help"), re.MULTILINE)
    questions = []
    for name in [*names, "worker", "slurm-task"]:
        text = output_of(session, name, "--help")
        words = [name, *(["a-positional"] if "Positionals:" in text else [])]
        for flag, values in re.findall(r"^  (--[\w-]+)((?: \S+)*)", text, re.MULTILINE):
            # Help text follows two spaces, so only the values' names are matched.
            words += [
                flag,
                *(f"value-of{flag}" for value in values.split() if value not in ("REQUIRED", "...")),
            ]
        questions.append({"kind": "flags", "words": words})
    return questions


def worker() -> list[Json]:
    problem = gemm(8, 8, 8)
    measure = {"ask": "measure", "problem": problem, "perfconfig": CPU_GEMM, "samples": 1}
    asks = [
        {"ask": "describe"},
        {"ask": "space", "problem": problem},
        {"ask": "compile", "problem": problem, "perfconfigs": [CPU_GEMM], "first": True},
        {"ask": "prepare", "problem": problem},
        measure,
        measure | {"perfconfig": CPU_GEMM.removeprefix("v1:"), "cutoff": 1},
        measure | {"perfconfig": CPU_GEMM.replace("v1:0", "v1:2")},
        measure | {"problem": attention(8, 8, 8), "perfconfig": "attn:v1:0,64,128,0,0,62,62,0,0,0,0,0,0,0"},
        {"ask": "space"},
        {"ask": "nonsense"},
    ]
    by_machine = ["cus", "name", "uuid", "target", "build", "nanoseconds", "error"]
    return [{"kind": "worker", "asks": asks, "mask": [*PROSE, *by_machine, "revision", "perfconfigs"]}]

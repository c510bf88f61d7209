"""Questions about workloads: weights, budgets, the files that give them, and filling the compile cache."""

from question_forms import BY_RUN, MINE, command, get, http, serve, status_of
from session import Json, Session
from stored_files import WORKLOAD_FILES, gemm, output_of

# The config that is served before a sweep may be a prediction, which later releases are free to change.
SERVED = ("served_perfconfig", "served_nanoseconds", "nanoseconds_before", "saved")
FRESH = (*BY_RUN, *SERVED, "measurements")


def lists() -> list[Json]:
    line = gemm(16)
    repeated = [f"{line} -weight 2.5", line, f"{gemm(32)} -perf_priority 3", f"{gemm(64)} -weight 0"]
    return [
        *(command(f"problems - --weights {json}", stdin="\n".join(repeated)) for json in ("", "--json")),
        *(
            command(f"problems {name} --weights")
            for name in WORKLOAD_FILES
            if name.startswith(("hip", "tun"))
        ),
        command("problems aiter.csv aiter.log --aiter-table bf16 --weights"),
        command("problems huggingface.dense --weights"),
        command("problems huggingface.dense --weights --tokens 4,512 --context 64 --page-size 0 --dtype f32"),
        command("problems huggingface.experts --weights --tp 2 --tokens 4,512"),
        command("problems huggingface.encoder --weights --tokens 20"),
    ]


def weighted_sweeps(session: Session) -> list[Json]:
    here = "--db weighted.db"
    listed = output_of(session, "sweeps", *here.split()).splitlines()[1:]
    unfinished, ended = (line.split()[0] for line in listed)
    runner = "--runner '$runner mine one'"
    problems = [f"{gemm(200)} -weight 3", f"{gemm(2000)} -weight 0.5"]
    request = {"problems": problems, "space": "full", "budget": 600, **MINE}
    return [
        command(f"sweeps {ended} {here} --json"),
        command(f"sweep --resume {unfinished} {here} {runner} --json", mask=FRESH),
        command(
            f"sweep - --db new.db {runner} --space full --budget 600 --json",
            stdin="\n".join(problems),
            mask=FRESH,
        ),
        serve(f"--db served.db {runner}"),
        http("POST", "/v1/sweeps", mask=BY_RUN, body=request, remember="id"),
        http("GET", "/v1/sweeps/$id", {"results": True}, FRESH, until={"state": "done"}),
        get("/v1/best", **MINE, problem=gemm(200)),
    ]


def compile_cache() -> list[Json]:
    """The second command finds all that the first compiled."""
    line = "compile --arch gfx942 --cache --json --problem"
    place = {"TILETUNE_CACHE": "kernels"}
    return [
        status_of(line, gemm(16, 16, 16), env=place),
        command(line, gemm(16, 16, 16), env=place, mask=("kernels", "compiler", "cache")),
    ]

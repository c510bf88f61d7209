"""Questions about judging lists and training models. No answer depends on what a list or a model chooses."""

from named_files import norm
from question_forms import BY_RUN, CHOICES, MINE, command, get, http, serve, status_of
from session import Json
from stored_files import gemm

BY_SEARCH = (*BY_RUN, "measurements")
# The two configs mirror each other, so a list's figures are the same whichever it puts first.
MIRRORED = f"""# tiletune snapshot v1
series\tmine\tone\tgfx90a\t110\t0\tmade-up\tmade-up\tgemm
config\tv1:16,16,2
config\tv1:16,32,1
problem\t{gemm(8)}\t0=1000\t1=2000
#weight\t3
problem\t{gemm(16)}\t1=1000\t0=2000
#weight\t3
problem\t{gemm(32)}\t0=1000
problem\t{gemm(64)}\t1=1000
"""


def curves() -> list[Json]:
    chosen = (*CHOICES, "spelling", "serves")
    return [
        status_of("import - --db mirrored.db --no-train", stdin=MIRRORED),
        command("report --db mirrored.db --arch gfx90a --kernels mine --folds 0 --json", mask=chosen),
        serve("--db mirrored.db --read-only"),
        get("/v1/efficiency", chosen, **MINE, op="gemm", dtype="f16"),
        command(
            "report --db stored.db --arch sm_80 --build 2+made-up --op gemm --dtype f16 --folds 2 --json",
            mask=("list", "ranked", "first_choice_measured", "default_config"),
        ),
    ]


def training() -> list[Json]:
    here = "--db trained.db"
    runner = "--runner '$runner named one'"
    sweep = {"problems": [norm(300)], "space": "quick", "ranked": 4}
    return [
        status_of(f"import named.snapshot {here} --no-train"),
        # The second training finds that nothing has grown.
        *(command(f"train {here} --if-grown {percent} --json") for percent in (0, 10)),
        command(
            f"sweep {here} {runner} --ranked 4 --json --problem", norm(200), mask=(*BY_SEARCH, "results")
        ),
        serve(f"{here} {runner}"),
        http("POST", "/v1/sweeps", mask=BY_RUN, body=sweep, remember="id"),
        http("GET", "/v1/sweeps/$id", {"results": False}, BY_SEARCH, until={"state": "done"}),
    ]

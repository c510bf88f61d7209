"""Questions about stored data, the routes, the commands, the worker and the Python package."""

import itertools
import re

from question_forms import (
    BY_RUN,
    CHOICES,
    PROSE,
    SERVE_STORED,
    SPACES,
    command,
    get,
    http,
    serve,
    status_of,
    stored,
)
from session import Json, Session
from stored_files import (
    BUILT_IN,
    CONV,
    CONV_GEMM,
    EXPORTS,
    FEW_GEMMS,
    GEMM_GEMM,
    HOST,
    ROCMLIR_GEMMS,
    attention,
    foreign_files,
    gemm,
    output_of,
)

MINE = {"arch": "gfx90a", "kernels": "mine"}
ROCMLIR = {"arch": "gfx942", "kernels": "rocmlir"}
WHOLE_DEVICE = {**ROCMLIR, "cus": 304, "chiplets": 8, "name": "made-up"}
CPU_GEMM = "v1:0,48,64,64,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0"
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


def stored_answers(session: Session) -> list[Json]:
    """Every stored row, and the answers that are looked up and not chosen."""

    def body(path: str, **params: int) -> Json:
        return dict(session.ask_http("GET", path, params)["body"])

    questions = [*SERVE_STORED, *map(stored, ("/v1/misses", "/v1/builds", "/v1/sources", "/v1/sweeps"))]
    questions += [stored(f"/v1/sweeps/{sweep['id']}") for sweep in body("/v1/sweeps")["sweeps"]]
    questions.append(stored("/v1/winners", limit=10_000))
    for winner in body("/v1/winners", limit=10_000)["winners"]:
        query = {"arch": winner["device"]["arch"], "kernels": winner["kernels"], "problem": winner["problem"]}
        questions += [stored("/v1/best", **query), stored("/v1/measurements", **query)]
    for problem in FEW_GEMMS:
        for device in [MINE, ROCMLIR, *({"arch": arch} for arch, _ in BUILT_IN)]:
            questions.append(get("/v1/quick-tune", **device, problem=problem, size=3))
            questions.append(get("/v1/best", **device, problem=problem.replace("f16", "bf16")))
        for build in ("zero", "one", "two", "unknown"):
            query = {**MINE, "problem": problem, "build": build}
            questions += [
                get("/v1/best", CHOICES * (build == "zero"), **query),
                stored("/v1/measurements", **query),
            ]
        for device in (
            {"arch": "gfx942", "cus": 80},
            {**ROCMLIR, "arch": "gfx940"},
            {**MINE, "arch": "gfx908"},
        ):
            questions.append(get("/v1/best", **device, problem=problem))
    problem = gemm(40, 768, 64, "bf16")
    for version in (1, 2, 3, 4):
        questions.append(
            get("/v1/quick-tune", arch="gfx908", kernels="rocmlir", problem=problem, max_version=version)
        )
    for version, problem in itertools.product((1, 2, 3, 4), FEW_GEMMS):
        questions.append(get("/v1/best", **ROCMLIR, problem=problem, max_version=version))
    questions += [
        get("/v1/best", arch="gfx942", problem=p, max_version=1) for p in (*FEW_GEMMS, attention(64))
    ]
    questions += [get("/v1/best", **device, problem=gemm(16), no_splitk=True) for device in (MINE, ROCMLIR)]
    # A choice is free to change, but not where it comes from.
    for question in chosen_answers():
        # For the built-in GPU kernels that may change too, as embedded tables come to answer.
        if "kernels" in question["params"] or question["params"]["arch"] == "cpu":
            questions.append(question | {"mask": [*question["mask"], *CHOICES, "omitted"]})
    return questions


def chosen_answers() -> list[Json]:
    unseen = [
        gemm(48),
        gemm(700, 300, 900),
        gemm(3000, 4096, 256, "bf16"),
        gemm(2, 1024, 1024),
        gemm(90, dtype="f32"),
    ]
    unseen += [attention(100, 500), attention(1500, 4096, dtype="bf16"), gemm(100, dtype="i8")]
    devices: list[Json] = [MINE, {**MINE, "build": "one"}, ROCMLIR, {**ROCMLIR, "arch": "gfx90a"}]
    devices += [{"arch": "gfx950", "kernels": "rocmlir-triton"}, {**ROCMLIR, "arch": "gfx941"}]
    devices += [
        {"arch": arch}
        for arch in ("cpu", "gfx942", "gfx950", "gfx1100", "gfx1201", "sm_80", "sm_89", "sm_90")
    ]
    questions = []
    for device in devices:
        for problem in unseen:
            questions += [
                get("/v1/best", **device, problem=problem),
                get("/v1/quick-tune", **device, problem=problem, size=8),
            ]
        for op, dtype in itertools.product(("gemm", "attention"), ("f16", "bf16")):
            questions.append(get("/v1/quick-tune", **device, op=op, dtype=dtype))
    for op, problem in (("conv", CONV), ("gemm_gemm", GEMM_GEMM), ("conv_gemm", CONV_GEMM)):
        questions.append(get("/v1/quick-tune", **ROCMLIR, problem=problem.format(20)))
        questions.append(get("/v1/quick-tune", **ROCMLIR, op=op, dtype="f16"))
    for device in (MINE, ROCMLIR, {"arch": "gfx942"}):
        for options in ({"no_merge": True}, {"no_splitk": True}, {"max_version": 2}):
            questions.append(get("/v1/quick-tune", **device, problem=unseen[1], **options))
            questions.append(get("/v1/quick-tune", **device, op="gemm", dtype="f16", **options))
        questions.append(get("/v1/quick-tune", **device, op="gemm", dtype="f16", cover=0.9))
    return questions


def predictions() -> list[Json]:
    questions = [*SERVE_STORED, *chosen_answers()]
    for device in (MINE, ROCMLIR, {"arch": "gfx942"}, {"arch": "cpu"}):
        questions += [
            get("/v1/efficiency", **device, op="gemm", dtype="f16"),
            get("/v1/report", **device, folds=0),
        ]
    for options in (
        "",
        "--size 2 --no-merge",
        "--cover 0.9",
        "--no-splitk --max-version 3",
        "--update rocmlir.rocmlir-inc",
    ):
        questions.append(command(f"export --db stored.db --format rocmlir-inc {options}"))
    return [
        *questions,
        command("list --db stored.db --arch gfx942 --op gemm --dtype f16 --size 4"),
        command("report --db stored.db --arch gfx90a --kernels mine --build one --folds 0", scrub=[SPACES]),
        status_of("tables --inc rocmlir.rocmlir-inc --check --db stored.db"),
    ]


def files() -> list[Json]:
    def export(database: str, kernels: str, form: str, options: str = "") -> Json:
        return command(f"export --db {database} --kernels {kernels} --format {form} {options}")

    questions = []
    for kernels, formats in EXPORTS.items():
        for form in (each for each in formats if each != "rocmlir-inc"):
            copy = f"from-{kernels}-{form}.db"
            questions += [
                export("stored.db", kernels, form),
                command(f"import {kernels}.{form} --db {copy} --no-train --json"),
                export(copy, kernels, form),
                command(f"import {kernels}.{form} --db {copy} --no-train --json"),
            ]
    for options in ("--op attention", "--op conv", "--arch gfx90a", "--max-version 2", "--build made-up"):
        questions += [export("stored.db", "rocmlir", form, options) for form in ("tsv", "debug", "migraphx")]
    questions += [
        export("stored.db", "rocmlir", "migraphx", "--arch gfx908 --target-name gfx908:sramecc+:xnack-"),
        export("stored.db", "rocmlir", "rocmlir-inc", "--arch gfx1100"),
        export("stored.db", "rocmlir", "rocmlir-inc", "--arch gfx1100 --update rocmlir.rocmlir-inc"),
        export("stored.db", "mine", "debug", "--build one"),
        status_of("tables --inc rocmlir.rocmlir-inc --check"),
        *(command(f"import {name} --db upstream.db --no-train") for name in foreign_files()),
        *(export("upstream.db", "rocmlir", form) for form in ("tsv", "debug", "migraphx")),
        # The ID of a merge is a hash of the file, which a migration may change.
        command("import stored.db --db merged.db --no-train --json", mask=("id",)),
        command("builds --db merged.db --json"),
        *(export("merged.db", kernels, "snapshot") for kernels in EXPORTS),
        command("backup copy.db --db stored.db"),
        export("copy.db", "mine", "debug"),
    ]
    return questions


def routes() -> list[Json]:
    token = {"Authorization": "Bearer made-up-token-of-some-length"}
    lookup = {**WHOLE_DEVICE, "build": "made-up", "no_merge": True}
    limits = {"max_version": 4, "no_splitk": False}
    lists = {
        **lookup,
        **limits,
        "format": "rocmlir-inc",
        "op": "conv",
    }
    sweep = {"problems": [gemm(200)], "space": "full", "evals": 99, "seed": 1, "timeout": 200, "wait": 0}
    sweep |= dict.fromkeys(("retry_failed", "remeasure", "no_merge", "stale", "cross"), False)
    sweep |= {"shard": "0/1", "device": ["runner:1"], **MINE}

    def write(
        method: str, path: str, params: Json | None = None, mask: tuple[str, ...] = (), **more: object
    ) -> Json:
        return http(method, path, params, mask, headers=token, **more)

    return [
        *SERVE_STORED,
        get("/healthz", ("version",)),
        get("/openapi.json", view="routes"),
        *(
            get(f"/json/{name}.json", view="definitions")
            for name in ("common", "queries", "results", "sweeps", "upkeep")
        ),
        *(get(path, view="nothing") for path in ("/", "/web/main.js", "/web/style.css", "/web/icon.svg")),
        get("/v1/misses", limit=1),
        get("/v1/sources"),
        get("/v1/best", **lookup, **limits, problem=gemm(16)),
        http(
            "POST", "/v1/best", body={**lookup, **limits, "problems": [gemm(16), attention(9, dtype="f32")]}
        ),
        get("/v1/quick-tune", **lookup, **limits, problem=gemm(16), size=2),
        get("/v1/quick-tune", CHOICES, **lookup, op="gemm", dtype="f16", cover=0.9),
        get("/v1/explain", **WHOLE_DEVICE, perfconfig=ROCMLIR_GEMMS[0], problem=gemm(16)),
        get("/v1/explain", arch="cpu", perfconfig=CPU_GEMM, problem=gemm(16)),
        get("/v1/explain", arch="sm_90", perfconfig=CPU_GEMM, problem=gemm(16)),
        get("/v1/explain", **MINE, perfconfig="v1:16,32,1", op="gemm", dtype="f16"),
        get("/v1/winners", search="conv rocmlir -H 14", limit=1),
        get("/v1/measurements", **WHOLE_DEVICE, build="made-up", problem=gemm(16)),
        get("/v1/efficiency", ("entries",), **lookup, op="gemm", dtype="f16"),
        get("/v1/efficiency", arch="gfx1100", kernels="rocmlir", op="gemm", dtype="f32"),
        get("/v1/report", ("held_out", "list"), **lookup, op="conv", dtype="f16", folds=2),
        stored("/v1/report", **MINE, build="one", op="attention", folds=0) | {"mask": ["list"]},
        get("/v1/report", arch="gfx1100", kernels="rocmlir", folds=0),
        get("/v1/sweeps", limit=1),
        get("/v1/builds", kernels="mine"),
        get("/v1/compare", old="one", new="two"),
        get(
            "/v1/compare",
            old="one",
            new="two",
            threshold=50,
            op="gemm",
            **MINE,
            cus=110,
            chiplets=0,
            name="made-up",
        ),
        *(get("/v1/export", format=form, **ROCMLIR, op="conv") for form in ("tsv", "debug", "migraphx")),
        get("/v1/export", format="migraphx", **ROCMLIR, op="conv", target_name="gfx942:xnack+"),
        get("/v1/export", format="snapshot", **MINE, with_earlier_builds=True),
        get("/v1/export", format="tsv", **ROCMLIR, max_version=2, omissions=True),
        get("/v1/export", view="nothing", **lists, size=1),
        get("/v1/export", view="nothing", **lists, cover=0.5),
        http("POST", "/v1/export", {**lists, "size": 1}, file="rocmlir.rocmlir-inc", view="nothing"),
        http(
            "POST",
            "/v1/export",
            {**lists, "file": "a.inc", "cover": 0.5, "omissions": True},
            file="rocmlir.rocmlir-inc",
        ),
        get("/v1/best", arch="cpu"),
        get("/v1/best", arch="cpu", problem=gemm(16), nonsense=1),
        get("/v1/best", arch="cpu", kernels="nobody's", problem=gemm(16)),
        get("/v1/sweeps/s00000000000"),
        get("/v1/nonsense"),
        http("POST", "/v1/best", body="{"),
        http("POST", "/v1/prune", body={}),
        serve("--db stored.db --runner '$runner mine two' --token-file token --log-level debug"),
        http("POST", "/v1/prune", body={}),
        write("POST", "/v1/sweeps", mask=BY_RUN, body=sweep, remember="id"),
        http("GET", "/v1/sweeps/$id", {"results": True}, (*BY_RUN, "measurements"), until={"state": "done"}),
        get("/v1/best", **MINE, problem=gemm(200)),
        get("/v1/devices", ("unusable",), view="attached"),
        get("/metrics", view="metrics"),
        write("POST", "/v1/forget", mask=(*BY_RUN, "host", "measurements"), body={"sweep": "$id"}),
        write("POST", "/v1/sweeps", mask=BY_RUN, body={"misses": 1, "space": "full"}, remember="id"),
        http("GET", "/v1/sweeps/$id", {}, (*BY_RUN, "measurements"), until={"state": "done"}),
        write(
            "POST",
            "/v1/results",
            {"kernels": "rocmlir", "build": "b", "name": "made-up"},
            file="upstream.tsv",
            remember="id",
        ),
        write("POST", "/v1/forget", mask=("first_seen", "host"), body={"import": "$id"}),
        write(
            "POST",
            "/v1/results",
            {"file": "a.tsv", "skip_bad": True},
            ("bad_rows",),
            body=foreign_files()["upstream.tsv"] + "bad\n",
        ),
        write("POST", "/v1/results", body="nonsense"),
        write("POST", "/v1/forget", body={"host": HOST, "dry_run": True}),
        write("POST", "/v1/pin", mask=("measurements",), body={"build": "one", "kernels": "mine"}),
        get("/v1/best", **MINE, problem=gemm(16)),
        write("DELETE", "/v1/pin", {"kernels": "mine"}, ("measurements",)),
        write("POST", "/v1/train", {"kernels": "mine", "no_merge": True, "if_grown": 1000, "largest": 10**6}),
        write("POST", "/v1/prune", body={"keep": 2, "kernels": "mine", "cache_size": 10, "dry_run": True}),
        serve("--db other.db --runner '$runner mine one --hang'"),
        http("POST", "/v1/sweeps", mask=BY_RUN, body={"problems": [gemm(13)]}, remember="id"),
        http("GET", "/v1/sweeps/$id", view="nothing", until={"state": "running"}),
        http("DELETE", "/v1/sweeps/$id", {"results": False}, (*BY_RUN, "activity")),
    ]


def commands() -> list[Json]:
    mine = "--db stored.db --arch gfx90a --kernels mine"
    tune = "sweep --db new.db --runner '$runner mine one' --space full --problem"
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


PYTHON_LOOKUPS = """
import json, warnings, tiletune

ERRORS = LookupError, ValueError, TypeError

def best(problem, arch, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = tiletune.best(problem, arch, **options)
        except ERRORS as error:
            return next(kind.__name__ for kind in ERRORS if isinstance(error, kind))
    perfconfig, match, stale = answer
    assert (perfconfig, match, stale) == (answer.perfconfig, answer.match, answer.stale)
    if match in ("predicted", "default"):
        perfconfig = "chosen"
    warned = any(each.category is tiletune.TiletuneWarning for each in caught)
    return {"perfconfig": perfconfig, "match": match, "stale": stale, "warned": warned}

print(json.dumps([best(problem, arch, **options) for problem, arch, options in QUERIES]))
"""
PYTHON_NAMES = """
import inspect, json, sys, unittest.mock

sys.modules["torch"] = unittest.mock.MagicMock()  # Signatures need no PyTorch.
import tiletune

def described(thing):
    if inspect.isclass(thing):
        return dict.fromkeys(getattr(thing, "_fields", [base.__name__ for base in thing.__mro__]))
    parameters = inspect.signature(thing).parameters.values()
    return {
        p.name: {"position": None if p.kind == p.KEYWORD_ONLY else index}
        | ({} if p.default is p.empty else {"default": repr(p.default)})
        for index, p in enumerate(parameters)
    }

assert tiletune.version()[0].isdigit() and tiletune.plans() == [] and tiletune.clear_plans() is None
print(json.dumps({name: described(getattr(tiletune, name)) for name in tiletune.__all__}))
"""


def python() -> list[Json]:
    def lookups(queries: list[tuple[object, str, Json]], **env: str) -> Json:
        return {"kind": "python", "code": f"QUERIES = {queries!r}\n{PYTHON_LOOKUPS}", "env": env}

    queries: list[tuple[object, str, Json]] = []
    for problem in (
        gemm(256),
        gemm(16, dtype="bf16"),
        gemm(77),
        attention(64),
        CONV.format(14),
        "nonsense",
        7,
    ):
        queries += [(problem, "cpu", {}), (problem, "gfx90a", {"kernels": "mine"})]
        queries += [
            (problem, "gfx942:xnack-", {"kernels": "rocmlir", "cus": cus, "chiplets": 8}) for cus in (304, 80)
        ]
    queries += [(FEW_GEMMS[1], arch, {}) for arch in ("gfx942", "sm_80", "sm_90")]
    return [
        {"kind": "python", "code": PYTHON_NAMES},
        # The library only reads, so it gets the file before any command has migrated it.
        lookups(queries, TILETUNE_DB="stored.db"),
        lookups(queries[:4]),
        lookups(queries[:1], TILETUNE_DB="token"),
        *SERVE_STORED,
        lookups(queries, TILETUNE_SERVER="$url"),
    ]

"""Questions about the data and the files that the release stored."""

import itertools

from question_forms import (
    CHOICES,
    MINE,
    ROCMLIR,
    SERVE_STORED,
    SPACES,
    command,
    get,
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
    attention,
    foreign_files,
    gemm,
)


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
            # These two hold the unknown flag of retuned_file(), and are refused without --carry.
            carry = "--carry newmode" if kernels == "rocmlir" and form in ("tsv", "migraphx") else ""
            imported = command(f"import {kernels}.{form} --db {copy} --no-train --json {carry}")
            questions += [
                export("stored.db", kernels, form),
                imported,
                export(copy, kernels, form),
                imported,
            ]
    for options in ("--op attention", "--op conv", "--arch gfx90a", "--max-version 2", "--build made-up"):
        questions += [export("stored.db", "rocmlir", form, options) for form in ("tsv", "debug", "migraphx")]
    questions += [
        export("stored.db", "rocmlir", "migraphx", "--arch gfx908 --target-name gfx908:sramecc+:xnack-"),
        export("stored.db", "rocmlir", "rocmlir-inc", "--arch gfx1100"),
        export("stored.db", "rocmlir", "rocmlir-inc", "--arch gfx1100 --update rocmlir.rocmlir-inc"),
        export("stored.db", "mine", "debug", "--build one"),
        export("stored.db", "rocmlir", "migraphx", "--arch gfx90a --form by-device"),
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

"""Questions for each of the daemon's routes."""

from question_forms import (
    BY_RUN,
    CHOICES,
    CPU_GEMM,
    MINE,
    ROCMLIR,
    SERVE_STORED,
    get,
    http,
    serve,
    stored,
)
from session import Json
from stored_files import (
    HOST,
    ROCMLIR_GEMMS,
    attention,
    foreign_files,
    gemm,
    retuned_file,
)

WHOLE_DEVICE = {**ROCMLIR, "cus": 304, "chiplets": 8, "name": "made-up"}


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
    sweep |= dict.fromkeys(("retry_failed", "remeasure", "no_merge", "stale", "cross", "no_sustain"), False)
    sweep |= {"shard": "0/1", "device": ["runner:1"], **MINE}
    tuners = [{**MINE, "cus": 110, "chiplets": 0, "name": "made-up", "builds": ["two"]}]
    claim = {"devices": tuners, "limit": 2, "tried": [], "given_up": [], "renewed": [], "retry_failed": False}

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
        get("/v1/misses", search="mine", sort="problem", offset=1),
        get("/v1/winners", search="sm_90 -activation", sort="-nanoseconds", offset=1),
        get("/v1/sources"),
        get("/v1/best", **lookup, **limits, problem=gemm(16)),
        http(
            "POST", "/v1/best", body={**lookup, **limits, "problems": [gemm(16), attention(9, dtype="f32")]}
        ),
        get("/v1/quick-tune", **lookup, **limits, problem=gemm(16), size=2),
        get("/v1/quick-tune", CHOICES, **lookup, op="gemm", dtype="f16", cover=0.9),
        http("POST", "/v1/best", body={**lookup, "problems": [gemm(16)], "candidates": ROCMLIR_GEMMS[1:3]}),
        http(
            "POST",
            "/v1/quick-tune",
            body={**lookup, **limits, "problem": gemm(16), "size": 2, "candidates": ROCMLIR_GEMMS[1:4]},
        ),
        get("/v1/explain", **WHOLE_DEVICE, perfconfig=ROCMLIR_GEMMS[0], problem=gemm(16)),
        get("/v1/explain", arch="cpu", perfconfig=CPU_GEMM, problem=gemm(16)),
        get("/v1/explain", arch="sm_90", perfconfig=CPU_GEMM, problem=gemm(16)),
        get("/v1/explain", **MINE, build="one", perfconfig="v1:16,32,1", op="gemm", dtype="f16"),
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
        get("/v1/export", format="migraphx", **ROCMLIR, op="conv", form="by-device"),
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
        write("POST", "/v1/claims", body=claim),
        write(
            "POST", "/v1/seed", body={"sweep": {"problems": [gemm(16)]}, "devices": tuners}, view="nothing"
        ),
        write("GET", "/v1/backup", view="nothing"),
        write("POST", "/v1/sweeps", mask=BY_RUN, body=sweep, remember="id"),
        http("GET", "/v1/sweeps/$id", {"results": True}, (*BY_RUN, "measurements"), until={"state": "done"}),
        get("/v1/sweeps/$id/problems", (*BY_RUN, "measurements"), outcome="tuned", offset=0, limit=1),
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
        write(
            "POST", "/v1/results", {"replace": True, "carry": "newmode", "skip": "other"}, body=retuned_file()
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

"""Questions about stored weights, times under load and replaced times, on retuned.db and its snapshot."""

from question_forms import BY_RUN, MINE, command, http, serve, status_of, stored
from session import Json, Session
from stored_files import RETUNED, foreign_files, gemm, output_of
from workload_questions import SERVED

LOADED = {**MINE, "arch": "gfx1101"}


def snapshot_of(database: str, kernels: str = "mine") -> Json:
    return command(f"export --db {database} --kernels {kernels} --format snapshot")


def measurements() -> list[Json]:
    queries = [{**LOADED, "problem": problem} for problem in RETUNED] + [{**MINE, "problem": RETUNED[0]}]
    return [stored(path, **query) for query in queries for path in ("/v1/best", "/v1/measurements")]


def exchanges() -> list[Json]:
    """What a tuner elsewhere sends and gets. These go first, before a command can migrate retuned.db."""
    request = {"sweep": {"problems": RETUNED}}
    return [
        serve("--db daemon.db --runner '$runner mine one'"),
        http("POST", "/v1/results", mask=("id",), file="retuned.db"),
        *measurements(),
        *(
            http("POST", "/v1/seed", body=request, headers=headers, view="layout")
            for headers in ({}, {"Tiletune-Schema": "3"}, {"Tiletune-Schema": "4"})
        ),
    ]


def files() -> list[Json]:
    def edited(weight: str) -> Json:
        rows = [
            "# tiletune snapshot v1",
            "series\tmine\tone\tgfx90a\t110\t0\tmade-up\tmade-up\tgemm",
            "config\tv1:16,16,2",
            "config\tv1:16,32,1",
            f"problem\t{gemm(8)}\t0=1050\t1=1000",
            f"#weight\t{weight}",
            "#under_load\t0=1100\t1=1200",
            "#any other line is a comment",
        ]
        return command("import - --db edited.db --no-train --json", stdin="\n".join(rows) + "\n")

    winners = foreign_files()["upstream.tsv"].replace("-k 64\t", "-k 64 -perf_priority 5\t", 1)
    header, *rows = foreign_files()["upstream.debug"].splitlines()[:3]
    debug = f"{header}\tPerfPriority\n" + "".join(f"{row}\t7\n" for row in rows)
    return [
        status_of("builds --db retuned.db"),
        serve("--db retuned.db --read-only"),
        *measurements(),
        snapshot_of("retuned.db"),
        command("import retuned.snapshot --db copy.db --no-train --json"),
        snapshot_of("copy.db"),
        serve("--db copy.db --read-only"),
        *measurements(),
        edited("2.5"),
        edited("4"),
        snapshot_of("edited.db"),
        *(command("import - --db priorities.db --no-train --json", stdin=text) for text in (winners, debug)),
        snapshot_of("priorities.db", "rocmlir"),
    ]


def forgetting(session: Session) -> list[Json]:
    """The overridden weights and the replaced times are still stored, and count again."""
    here = "--db retuned.db"
    listed = output_of(session, "sweeps", *here.split()).splitlines()[1:]
    reweighting, remeasuring, *_ = (line.split()[0] for line in listed)
    sweep = f"sweep - {here} --runner '$runner loaded one' --space full --json"
    return [
        command(f"forget --list {here} --json"),
        *(command(f"forget --sweep {each} {here} --json") for each in (reweighting, remeasuring)),
        snapshot_of("retuned.db"),
        command(sweep, stdin=f"{RETUNED[1]} -weight 6", mask=(*BY_RUN, *SERVED, "savings")),
        snapshot_of("retuned.db"),
    ]

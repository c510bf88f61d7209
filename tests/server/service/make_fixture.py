"""Makes fixtures/schema-N.db.gz with the built program, and records what it answers from that database.

Run it once for each new schema. Only the CPU's times are real: those of `mine` and `rocmlir` are invented.
"""

import gzip
import json
import os
import sqlite3
import sys
import tempfile
import urllib.parse
from contextlib import closing
from pathlib import Path

from harness import HERE, MINE, Daemon, gemm, runner, serving, tiletune, tiletune_json
from tuned import A, B, Tuned

ATTENTION = (
    "-t f16 -transQ false -transK true -transV false -transO false "
    "-g 1 -seq_len_q 32 -seq_len_k 32 -head_dim_qk 32 -head_dim_v 32"
)
OLD_SPELLING = "v2:128,128,8,32,16,16,1,1,1"
FILES = {
    "winners.tsv": "# arch\tnumCUs\ttestVector\tperfConfig (full)\n"
    "gfx90a:sramecc+:xnack-\t110\t"
    f"-m 8 -n 8 -k 8 -g 1 -t f16 -out_datatype f16 -transA 0 -transB 0\t{OLD_SPELLING}\n",
    "all.debug": "DataType\tOutDataType\tChip\tnumCU\tTransA\tTransB\tG\tM\tK\tN\tPerfConfig\tTFlops\n"
    f"f16\tf16\tgfx90a\t110\tFalse\tFalse\t1\t9\t9\t9\t{OLD_SPELLING}\t0.5\n"
    "f16\tf16\tgfx90a\t110\tFalse\tFalse\t1\t9\t9\t9\tv2:64,64,8,32,16,16,1,1,1\t\n",
    "cache.json": json.dumps(
        [
            [{"name": "gpu::mlir_op", "problem": f"gfx90a:sramecc+:xnack-\t110\t{gemm(10)}"}, OLD_SPELLING],
            [{"name": "rocblas", "problem": {"size": 4}}, 7],
        ]
    ),
}


def scripted_sweep(database: str, build: str, sizes: range, space: str = "full") -> str:
    problems = [word for m in sizes for word in ("--problem", gemm(m))]
    return str(
        tiletune_json("sweep", "--db", database, "--runner", runner(build), "--space", space, *problems)["id"]
    )


def fill(database: str) -> None:
    here = ("--db", database)
    tiletune("sweep", *here, "--device", "cpu", "--evals", "4", "--problem", gemm(48), "--problem", ATTENTION)
    scripted_sweep(database, "one", range(1, 25))
    tiletune("train", *here)
    scripted_sweep(database, "two", range(7, 10))
    tiletune("forget", *here, "--sweep", scripted_sweep(database, "three", range(1, 2)))
    scripted_sweep("other.db", "two", range(30, 31), "quick")
    for name, content in FILES.items():
        Path(name).write_text(content)
    tiletune("import", *here, "other.db", *FILES)
    for first in ("failed", 1000):
        Tuned(Path(database)).sweep({A: 2000, B: first}, [64], "--retry-failed", arch="gfx1100", cus=48)
    loaded = Tuned(Path(database))
    loaded.sweep(
        {A: [500e3, 700e3], B: [530e3, 600e3]}, [], "--problem", f"{gemm(65)} -weight 2.5", arch="gfx1101"
    )
    for times in ({A: 100, B: 200}, {A: 300, B: 250}):
        loaded.sweep(times, [66], "--remeasure", arch="gfx1101")
    tiletune("builds", *here, "--pin", "one")
    with serving(Path(database), "--runner", runner("paced")) as daemon:
        daemon.get("/v1/best", **MINE, problem=gemm(99))
        endless = daemon.send("POST", "/v1/sweeps", {"problems": [gemm(1, k=1)]}).json["id"]
        daemon.send("DELETE", f"/v1/sweeps/{endless}")


def targets(daemon: Daemon) -> list[str]:
    found = ["/v1/builds", "/v1/sources", "/v1/misses", "/v1/winners", "/v1/compare?old=one&new=two"]
    found += ["/v1/export?format=migraphx&kernels=rocmlir"]
    found += [f"/v1/sweeps/{sweep['id']}" for sweep in daemon.get("/v1/sweeps").json["sweeps"]]
    for winner in daemon.get("/v1/winners").json["winners"]:
        query = urllib.parse.urlencode(
            {**winner["device"], "kernels": winner["kernels"], "problem": winner["problem"]}
        )
        found += [f"/v1/measurements?{query}", f"/v1/measurements?{query}&build=two"]
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        fill("fixture.db")
        with closing(sqlite3.connect("fixture.db")) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            for [table] in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                print(table, *database.execute(f"SELECT count(*) FROM {table}").fetchone())
        with serving(Path("fixture.db"), "--read-only") as daemon:
            replies = {target: daemon.send("GET", target) for target in targets(daemon)}
        answers = {target: reply.json for target, reply in replies.items() if reply.status == 200}
        stem = HERE / f"fixtures/schema-{version}"
        if stem.with_suffix(".db.gz").exists():
            sys.exit(f"{stem}.db.gz exists, and a released fixture never changes")
        stem.with_suffix(".db.gz").write_bytes(gzip.compress(Path("fixture.db").read_bytes()))
        stem.with_suffix(".answers.json.gz").write_bytes(gzip.compress(json.dumps(answers).encode()))


if __name__ == "__main__":
    main()

"""Backups, seeds and claims over HTTP. The sweep tests have the tuners that use them."""

import gzip
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import (
    HERE,
    MINE,
    PROGRAM,
    Daemon,
    gemm,
    runner,
    serving,
    tiletune,
    tiletune_json,
    wait_until,
)

DEVICE = {**MINE, "cus": 304, "name": "scripted", "builds": ["one"]}


def test_a_backup_from_a_daemon_is_the_whole_database(daemon: Daemon, tmp_path: Path) -> None:
    copy = tmp_path / "copy.db"
    tiletune("backup", "--server", daemon.url, copy)
    assert "exists" in tiletune("backup", "--server", daemon.url, copy, status=2).stderr
    for words in (("export", "--format", "debug"), ("sweeps",)):
        assert tiletune(*words, "--db", copy).stdout == tiletune(*words, "--server", daemon.url).stdout


def test_a_failed_backup_leaves_no_file(daemon: Daemon, tmp_path: Path) -> None:
    assert (
        "no route"
        in tiletune("backup", "--server", f"{daemon.url}/wrong", tmp_path / "a.db", status=1).stderr
    )
    assert (
        "cannot write"
        in tiletune("backup", "--server", daemon.url, tmp_path / "absent/a.db", status=1).stderr
    )
    assert list(tmp_path.iterdir()) == []


def test_a_seed_answers_as_the_daemon_does_and_adds_nothing_to_it(database: Path, tmp_path: Path) -> None:
    seed = tmp_path / "seed.db"
    with serving(database, "--runner", runner("one")) as daemon:
        daemon.sweep([gemm(m) for m in range(1, 18)] + [gemm(1, dtype="f32")])
        assert daemon.send("POST", "/v1/train").status == 200
        request = {"sweep": {"problems": [gemm(99)]}, "devices": [DEVICE]}
        seed.write_bytes(daemon.send("POST", "/v1/seed", request).body)
        with closing(sqlite3.connect(seed)) as opened:
            assert opened.execute("SELECT DISTINCT type FROM problems").fetchall() == [("f16",)]
            assert opened.execute("SELECT count(*) FROM rankers").fetchone()[0] > 0
        for asked in (("--problem", gemm(99)), ("--op", "gemm", "--dtype", "f16")):
            words = ("list", "--arch", "gfx942", "--kernels", "mine", *asked)
            assert tiletune_json(*words, "--db", seed) == tiletune_json(*words, "--server", daemon.url)
        assert daemon.send("POST", "/v1/results", seed.read_bytes()).json["added"] == 0


def rows_of(database: Path, query: str) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(database)) as opened:
        return opened.execute(query).fetchall()


def layout_of(database: Path) -> object:
    """Its tables with their columns, its indexes and triggers, and its versions."""
    return [
        rows_of(database, query)
        for query in (
            "SELECT type, name, sql FROM sqlite_master ORDER BY name",
            "PRAGMA user_version",
            "PRAGMA application_id",
        )
    ]


def test_a_seed_has_the_newest_schema_that_both_sides_read(database: Path, tmp_path: Path) -> None:
    released = tmp_path / "released.db"
    released.write_bytes(gzip.decompress((HERE / "fixtures/schema-3.db.gz").read_bytes()))
    with serving(database, "--runner", runner("one")) as daemon:
        daemon.sweep([f"{gemm(1)} -weight 5", gemm(2)])
        request = {"sweep": {"problems": [gemm(1)]}}

        def seed(schema: str) -> Path:
            path = tmp_path / f"seed{schema}.db"
            headers = {"Tiletune-Schema": schema} if schema else {}
            path.write_bytes(daemon.send("POST", "/v1/seed", request, headers).body)
            return path

        unstated, newest = seed(""), seed("99")
        assert layout_of(unstated) == layout_of(seed("3")) == layout_of(released)
        assert layout_of(newest) == layout_of(database)
        assert rows_of(newest, "SELECT weight FROM weights WHERE weight != 1") == [(5,)]
        times = "SELECT problem, perfconfig, stamp, role, nanoseconds FROM measurements"
        assert rows_of(unstated, times) == rows_of(newest, times) != []

        assert daemon.send("POST", "/v1/results", unstated.read_bytes()).json["added"] == 0
        assert daemon.get("/v1/measurements", **MINE, problem=gemm(1)).json["weight"] == 5
        for schema in ("2", "newest"):
            reply = daemon.send("POST", "/v1/seed", request, {"Tiletune-Schema": schema})
            assert (reply.status, "Tiletune-Schema" in reply.json["detail"]) == (400, True)


def test_claims_go_to_unclaimed_misses_first(database: Path) -> None:
    with serving(database, "--device", "none") as daemon:
        for m in range(1, 5):
            daemon.send("POST", "/v1/best", {**MINE, "problems": [gemm(m)] * (10 - m)})

        def claim(**fields: object) -> list[int]:
            reply = daemon.send("POST", "/v1/claims", {"devices": [DEVICE], "limit": 9, **fields})
            return [int(problem.split(" -m ")[1].split()[0]) for problem in reply.json["problems"]]

        assert [claim() for _ in range(4)] == [[1, 2], [3], [4], [4, 3]]
        assert claim(devices=[DEVICE | {"name": "another model"}] * 3) == [1, 2, 3]
        assert claim(devices=[DEVICE | {"kernels": "other"}]) == []
        assert claim(tried=[gemm(1), gemm(2)], given_up=[gemm(1)], limit=0) == []
        assert claim() == [2]
        assert claim(devices=[DEVICE | {"builds": ["two"]}], limit=1) == [1]
        assert claim(devices=[DEVICE | {"builds": ["two"]}], limit=1, renewed=[gemm(2)]) == [3]


def test_a_tuner_renews_its_claim(database: Path, tmp_path: Path) -> None:
    endless = gemm(1, k=1)
    with serving(database, "--device", "none") as daemon:
        daemon.send("POST", "/v1/best", {**MINE, "problems": [endless, endless, gemm(2)]})

        def claim(**fields: object) -> object:
            return daemon.send("POST", "/v1/claims", {"devices": [DEVICE], **fields}).json["problems"]

        def wait_for_claims(count: int) -> None:
            metric = 'tiletune_http_requests_total{method="POST",route="/v1/claims",status="200"}'
            wait_until(lambda: daemon.metric(metric) >= count)

        options = ("--here", "--misses=1", "--timeout=3600", "--runner", runner("one"))
        environment = os.environ | {"TMPDIR": str(tmp_path), "TILETUNE_LOCK_DIR": str(tmp_path)}
        with subprocess.Popen([PROGRAM, "sweep", "--server", daemon.url, *options], env=environment) as tuner:
            try:
                wait_for_claims(1)
                claim(limit=0, tried=[endless])  # This ends the tuner's claim, as a lapse would.
                wait_for_claims(3)
                assert claim(limit=1) == [gemm(2)]
            finally:
                tuner.terminate()


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/v1/claims", {"limit": 1}, "devices"),
        ("/v1/claims", {"devices": [DEVICE]}, "limit"),
        ("/v1/claims", {"devices": [DEVICE], "limit": -1}, "limit"),
        ("/v1/claims", {"devices": [DEVICE], "limit": 1, "tried": [7]}, "tried"),
        ("/v1/claims", {"devices": [{"cus": 1}], "limit": 1}, "arch"),
        ("/v1/claims", {"devices": [DEVICE | {"runner": "true"}], "limit": 1}, "runner"),
        ("/v1/seed", {}, "sweep"),
        ("/v1/seed", {"sweep": {"problems": ["nonsense"]}}, "nonsense"),
        ("/v1/seed", {"sweep": {"stale": True}, "devices": "gfx942"}, "devices"),
        ("/v1/seed", {"sweep": {"stale": True}, "device": []}, "device"),
    ],
)
def test_a_bad_request_names_its_field(daemon: Daemon, path: str, body: object, cause: str) -> None:
    reply = daemon.send("POST", path, body)
    assert (reply.status, cause in reply.json["detail"]) == (400, True), reply.body

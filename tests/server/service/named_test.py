"""Named problems, and configs with values of any kind, from a sweep to every kind of answer."""

import subprocess
from pathlib import Path

import pytest
from harness import MINE, PROGRAM, gemm, runner, serving, tiletune, tiletune_json, wait_until
from named import ASK_MINE, LARGE_FIELDS, LARGE_WINNER, SMALL_WINNER, best, named_runner, sweep, with_types

SMALL = "-op scan -n 0 -t f16"
LARGE = "-op scan -n 4096 -t f16"


def test_a_list_is_read_back_as_it_was_printed(tmp_path: Path) -> None:
    lines = tmp_path / "lines.txt"
    lines.write_text("-n 8 -op a -weight 3 # note\n-op a -n 8\n-op a -N 8 -z 1,\n-op b\n-op a -v x.mlir\n")
    expected = "-op a -n 8\n-op a -N 8 -z 1,\n-op b\n-op a -v x.mlir\n"
    assert tiletune("problems", lines).stdout == expected
    lines.write_text(expected)
    assert tiletune("problems", lines, "--carry", "z").stdout == expected


def test_gemm_lines_with_an_op_flag_can_still_be_skipped_or_carried(tmp_path: Path) -> None:
    lines = tmp_path / "lines.txt"
    lines.write_text(f"{gemm(4)} -op add\n")
    assert tiletune("problems", lines, "--skip", "op").stdout == f"{gemm(4)}\n"
    assert tiletune("problems", lines, "--carry", "op").stdout == f"{gemm(4)} -x-op add\n"


@pytest.mark.parametrize("space", ["kinds", "listed"])
def test_every_reply_has_the_values_with_their_kinds(database: Path, space: str) -> None:
    [result] = sweep(database, [LARGE], space)["results"]
    winner = result["perfconfig"]
    assert winner == {"kinds": LARGE_WINNER, "listed": "v1:True,128,tl.float32,0.5,-2"}[space]
    explained = tiletune_json("explain", "--db", database, *ASK_MINE, "--op", "scan", winner)
    assert [(field["name"], field["value"]) for field in explained["fields"]] == list(LARGE_FIELDS.items())
    with serving(database, "--device", "none") as daemon:
        configs = [
            result["config"],
            explained["config"],
            daemon.get("/v1/best", **MINE, problem=LARGE).json["config"],
            daemon.get("/v1/quick-tune", **MINE, op="scan").json["configs"][0],
            daemon.get("/v1/winners").json["winners"][0]["config"],
            daemon.get("/v1/measurements", **MINE, problem=LARGE).json["configs"][0]["config"],
            daemon.get("/v1/efficiency", **MINE, op="scan", dtype="f16").json["entries"][0]["config"],
        ]
    assert list(map(with_types, configs)) == [with_types(LARGE_FIELDS)] * len(configs)


def test_only_the_very_problem_is_exact(database: Path) -> None:
    sweep(database, [SMALL, LARGE, "-op scan -n 4096 -t fp8", "-op scan -n 4096"])
    for problem, match in (
        ("-t f16 -n 4096 -op scan -weight 2", "exact"),
        ("-op scan -n 4096 -t fp8", "exact"),
        ("-op scan -n 4096", "exact"),
        ("-op scan -n 4096 -t bf16", "merged"),
        ("-op scan -n 4096 -t fp16", "predicted"),
        ("-op scan -n 4096 -t f64", "predicted"),
        ("-op scan -n 4000 -t f16", "predicted"),
        ("-op scan -n 4096 -t f16 -mode x", "predicted"),
    ):
        answer = best(database, problem)
        assert (answer["match"], answer["perfconfig"]) == (match, LARGE_WINNER), problem
    assert best(database, "-op scan -n 2 -t f16")["perfconfig"] == SMALL_WINNER
    assert best(database, "-op scan -N 4096 -t f16")["match"] == "predicted"
    for problem in ("-op Scan -n 4096 -t f16", "-op scan -n 4096 -t e4m3fnuz"):
        refused = tiletune("best", "--db", database, *ASK_MINE, f"--problem={problem}", status=1)
        assert "has no usable" in refused.stderr


def test_problems_with_other_keys_do_not_rule_out_a_prediction(database: Path) -> None:
    sweep(database, ["-op f -a 8", "-op f -a 16", "-op f -b 64", "-op f -b 4096 -c 1"], "keyed")
    for problem, winner in (("-a 64", "by_a=1"), ("-a 100000", "by_a=1"), ("-b 8", "by_b=1")):
        assert best(database, f"-op f {problem}")["perfconfig"] == winner


def test_a_list_needs_a_type_only_where_there_are_several(database: Path) -> None:
    def first(*options: str) -> str:
        return tiletune("list", "--db", database, *ASK_MINE, "--op", "scan", *options).stdout.split()[0]

    sweep(database, ["-op scan -n 1 -t i64"])
    assert first() == first("--dtype", "i64") == first("--dtype", "other") == SMALL_WINNER
    sweep(database, [LARGE])
    assert first("--dtype", "f16") == first("--dtype", "f16", "--cover", "0.9") == LARGE_WINNER
    refused = tiletune("list", "--db", database, *ASK_MINE, "--op", "scan", status=2)
    assert "scan has a list for each of f16, other" in refused.stderr


def test_a_mistyped_operation_is_still_refused(database: Path) -> None:
    sweep(database, [LARGE])
    for command in (
        ("list", "--arch", "sm_90"),
        ("report", "--arch", "gfx942"),
        ("export", "--format", "snapshot"),
    ):
        refused = tiletune(*command, "--db", database, "--op", "gemmm", status=2)
        assert "'gemmm' is not an operation" in refused.stderr
    assert [each["op"] for each in tiletune_json("builds", "--db", database)["builds"]] == ["scan"]


def test_rates_are_shown_only_where_the_runner_states_the_work(database: Path, tmp_path: Path) -> None:
    def rates(path: Path) -> set[tuple[float | None, float | None]]:
        with serving(path, "--device", "none") as daemon:
            replies = [
                daemon.get("/v1/best", **MINE, problem=LARGE).json,
                daemon.get("/v1/winners", sort="-tflops").json["winners"][0],
                daemon.get("/v1/measurements", **MINE, problem=LARGE).json["configs"][0],
            ]
        return {(reply["tflops"], reply.get("gigabytes_per_second")) for reply in replies}

    def printed(*options: str) -> str:
        swept = tiletune(
            "sweep",
            "--db",
            database,
            "--runner",
            named_runner("kinds", "one", *options),
            f"--problem={LARGE}",
        )
        return swept.stdout + tiletune("best", "--db", database, *ASK_MINE, f"--problem={LARGE}").stderr

    assert "/s" not in printed()
    assert rates(database) == {(None, None)}
    text = printed("--work")
    assert "4.000" in text and "500.0" in text and "4 TFLOP/s, 500 GB/s" in text
    tiletune("import", database, "--db", tmp_path / "merged.db")
    assert rates(database) == rates(tmp_path / "merged.db") == {(4, 500)}


def test_each_name_and_each_kernel_keeps_its_own_build(database: Path) -> None:
    sweep(database, [LARGE], "kinds", "first")
    sweep(database, ["-op other -n 1"], "kinds", "unrelated")
    assert not best(database, LARGE)["stale"]
    sweep(database, [LARGE], "keyed", "second")
    sweep(database, [SMALL], "kinds", "first")
    for build, problem, winner, stale in (
        ("first", LARGE, LARGE_WINNER, False),
        ("first", SMALL, SMALL_WINNER, False),
        ("second", LARGE, "by_n=1", False),
        ("unseen", LARGE, "by_n=1", True),
    ):
        answer = best(database, problem, "--build", build)
        assert (answer["perfconfig"], answer["match"], answer["stale"]) == (winner, "exact", stale)


def test_stale_problems_are_rechecked(database: Path) -> None:
    sweep(database, [SMALL, LARGE])
    done = tiletune_json("sweep", "--db", database, "--stale", "--runner", named_runner("kinds", "two"))
    assert {each["problem"]: each["how"] for each in done["results"]} == {
        SMALL: "rechecked",
        LARGE: "rechecked",
    }
    tiletune("report", "--db", database, "--op", "scan", "--compare", "one", "two")


def test_a_runner_that_lists_its_operations_is_given_no_others(database: Path) -> None:
    sweep(database, [LARGE, "-op other -n 1"])
    with serving(database, "--runner", named_runner("kinds", "two", "--only=scan")) as daemon:
        for problem in (SMALL, "-op other -n 2"):
            assert daemon.get("/v1/best", **MINE, problem=problem).json["match"] == "predicted"
        for options, problem in ((["--stale"], LARGE), (["--misses", "5"], SMALL)):
            done = tiletune_json("sweep", "--server", daemon.url, *options)
            assert [each["problem"] for each in done["results"]] == [problem]
        assert not daemon.get("/v1/best", **MINE, problem="-op other -n 1").json["stale"]


def test_a_snapshot_holds_them_and_other_formats_say_that_they_cannot(database: Path, tmp_path: Path) -> None:
    odd = '-op scan -n 4096 -shape (4,8) -v "#%=[],'
    sweep(database, [odd], "listed")
    snapshot = tmp_path / "all.snapshot"
    snapshot.write_text(tiletune("export", "--db", database, "--format", "snapshot").stdout)
    tiletune("import", snapshot, "--db", tmp_path / "copy.db")
    assert best(tmp_path / "copy.db", odd) == best(database, odd)

    others = ("debug", "migraphx", "migraphx-sqlite", "rocmlir-inc")
    for name in others:
        refused = tiletune("export", "--db", database, "--format", name, status=2)
        assert "cannot hold named problems" in refused.stderr
    tiletune("sweep", "--db", database, "--runner", runner("one"), "--evals", "2", "--problem", gemm(1))
    for name in others:
        done = subprocess.run(
            [PROGRAM, "export", "--db", database, "--format", name], capture_output=True, check=True
        )
        assert b"left out scan" in done.stderr
        assert done.stdout and b"scan" not in done.stdout


def test_a_tsv_holds_their_winners_and_times_beside_gemms(database: Path, tmp_path: Path) -> None:
    problems = [SMALL, LARGE, '-op Scan -n 4096 -Mode Fast -shape (4,8) -v "#%=[],']
    sweep(database, problems)
    tiletune("sweep", "--db", database, "--runner", runner("one"), "--evals", "2", "--problem", gemm(1))
    exported = tiletune("export", "--db", database, "--format", "tsv")
    assert exported.stderr == ""
    assert f"\t'{LARGE}\t{LARGE_WINNER}\t" in exported.stdout, "a spreadsheet must take it as text"
    table, copy = tmp_path / "winners.tsv", tmp_path / "copy.db"
    table.write_text(exported.stdout)
    assert tiletune("import", table, "--db", copy).stderr == ""
    for problem in (*problems, gemm(1)):
        original, imported = best(database, problem), best(copy, problem)
        assert (imported["match"], imported["perfconfig"]) == ("exact", original["perfconfig"])
        assert imported["nanoseconds"] == pytest.approx(original["nanoseconds"])
    assert tiletune("export", "--db", copy, "--format", "tsv").stdout == exported.stdout


def test_a_tsv_row_of_one_needs_a_kernel_set_and_takes_no_rate(database: Path, tmp_path: Path) -> None:
    table = tmp_path / "winners.tsv"
    rows = f"arch\ttestVector\tperfConfig\t{{}}\ngfx942\t{LARGE}\t{LARGE_WINNER}\t12.5\n"
    table.write_text(rows.format("TFlops"))
    arguments = ("import", table, "--db", database)
    assert "in a nanoseconds column" in tiletune(*arguments, "--kernels=mine", status=2).stderr
    table.write_text(rows.format("nanoseconds"))
    assert "needs its kernel set" in tiletune(*arguments, status=2).stderr
    tiletune(*arguments, "--kernels=mine")
    assert best(database, LARGE)["nanoseconds"] == 12.5


def test_a_tuner_elsewhere_takes_the_misses(database: Path) -> None:
    with serving(database, "--device", "none") as daemon:
        assert daemon.get("/v1/best", **MINE, problem=LARGE).status == 404
        wait_until(lambda: daemon.get("/v1/misses").json["total"] == 1)
        tiletune(
            "sweep",
            "--server",
            daemon.url,
            "--here",
            "--misses",
            "5",
            "--runner",
            named_runner("kinds", "one", "--work"),
        )
        answer = daemon.get("/v1/best", **MINE, problem=LARGE).json
        assert (answer["perfconfig"], answer["match"], answer["tflops"]) == (LARGE_WINNER, "exact", 4)
        again = tiletune_json(
            "sweep", "--server", daemon.url, "--here", "--runner", named_runner(), f"--problem={LARGE}"
        )
        assert again["results"][0]["how"] == "stored"

"""Weights that last, and times under load: in lists, merges, snapshots and imports."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from harness import MINE, gemm, serving, tiletune, tiletune_json
from tuned import A, B, C, Tuned

# A wins all problems but two.
TABLE = {A: {"1": 400, "2": 400, "*": 100}, B: {"1": 100, "*": 400}, C: {"2": 100, "*": 400}}
LOADED = {A: [500e3, 750e3], B: [530e3, 600e3], C: [560e3, 560e3]}


def weighted(weights: dict[int, float]) -> list[str]:
    return [word for m, weight in weights.items() for word in ("--problem", f"{gemm(m)} -weight {weight}")]


def weigh(tuned: Tuned, weights: dict[int, float], *options: str) -> Any:
    return tuned.sweep(TABLE, [], *weighted(weights), *options)


def snapshot_of(tuned: Tuned) -> str:
    return tiletune("export", "--format", "snapshot", "--db", tuned.path).stdout


def weights_in(tuned: Tuned) -> dict[int, float]:
    """Those that are not 1, by -m."""
    return {
        int(above.split(" -m ")[1].split()[0]): float(line.split("\t")[1])
        for above, line in itertools.pairwise(snapshot_of(tuned).splitlines())
        if line.startswith("#weight")
    }


def imported(tuned: Tuned, text: str) -> Any:
    file = tuned.path.with_suffix(".txt")
    file.write_text(text)
    return tuned.run("import", file)


def test_a_weighted_sweep_sets_what_it_names_and_others_leave_it(tuned: Tuned) -> None:
    weigh(tuned, {1: 4, 2: 0, 3: 0.5})
    tuned.sweep(TABLE, [1, 2, 3], build="2")
    assert weights_in(tuned) == {1: 4, 2: 0, 3: 0.5}
    later = tuned.sweep(TABLE, [], *weighted({1: 1, 2: 7}), build="2")
    assert later["measurements"] == 0
    tuned.run("prune", "--keep", "1")
    assert weights_in(tuned) == {2: 7, 3: 0.5}


def test_forgetting_a_sweep_restores_the_weights_before_it_for_good(tuned: Tuned, shard: Tuned) -> None:
    weigh(tuned, {1: 4})
    later = weigh(tuned, {1: 9})["id"]
    shard.merge(tuned)
    tuned.run("forget", "--sweep", later)
    tuned.merge(shard)
    shard.merge(tuned)
    assert weights_in(tuned) == weights_in(shard) == {1: 4}


def test_the_later_weight_stands_whatever_the_clocks_and_the_order_of_merges(tmp_path: Path) -> None:
    first, second, apart = (Tuned(tmp_path / f"{name}.db") for name in ("first", "second", "apart"))
    weigh(first, {1: 9, 2: 2})
    first.shift_clock(400)
    second.merge(first)
    weigh(second, {1: 3})
    weigh(apart, {3: 5, 4: 6}, "--shard", "0/2")
    weigh(apart, {3: 5, 4: 6}, "--shard", "1/2")
    for number, order in enumerate(((first, second, apart), (apart, second, first))):
        merged = Tuned(tmp_path / f"{number}.db")
        merged.merge(*order)
        assert weights_in(merged) == {1: 3, 2: 2, 3: 5, 4: 6}


def test_a_daemons_lists_follow_the_weights_that_a_tuner_sends(tuned: Tuned) -> None:
    tuned.sweep(TABLE, range(1, 6))
    tuned.shift_clock(400)
    with serving(tuned.path, "--device", "none") as daemon:

        def listed() -> list[str]:
            return list(daemon.get("/v1/quick-tune", **MINE, op="gemm", dtype="f16").json["perfconfigs"])

        assert listed() == [A, B, C]
        for weights, expected in (({2: 1e9}, [C, A, B]), ({1: 2, 2: 0, 3: 0, 4: 0, 5: 0}, [B, A, C])):
            here = ("--server", daemon.url, "--here", "--runner", tuned.runner(TABLE))
            assert tiletune_json("sweep", *here, *weighted(weights))["measurements"] == 0
            assert listed() == expected
        assert daemon.get("/v1/measurements", **MINE, problem=gemm(1)).json["weight"] == 2


def test_a_cover_is_ordered_by_weight(tuned: Tuned) -> None:
    weigh(tuned, {1: 0, 2: 3, 3: 1, 4: 1})
    assert tuned.ask("list", "--op", "gemm", "--dtype", "f16", "--cover", "0.9")["perfconfigs"] == [C, A, B]


def test_a_changed_weight_outdates_the_training(tuned: Tuned, shard: Tuned) -> None:
    def ranker_after_import() -> Any:
        tuned.run("import", shard.path)
        with closing(sqlite3.connect(tuned.path)) as database:
            return database.execute("SELECT max(id) FROM rankers").fetchone()[0]

    shard.sweep(TABLE, range(1, 25))
    first = ranker_after_import()
    assert (tuned.listed()[0], ranker_after_import()) == (A, first)
    weigh(shard, {2: 1000})
    tuned.merge(shard)
    assert tuned.listed()[0] == C
    weigh(shard, {2: 2000})
    second = ranker_after_import()
    assert first < second == ranker_after_import()
    weigh(tuned, {2: 3000})
    assert second < ranker_after_import()


def test_times_under_load_decide_speeds_and_survive_merges_and_snapshots(tuned: Tuned, shard: Tuned) -> None:
    tuned.sweep(LOADED, [], *weighted({1: 2.5}))
    snapshot = snapshot_of(tuned)
    assert snapshot.endswith(
        "\t0=530000\t2=500000\t1=560000\n#weight\t2.5\n#under_load\t0=600000\t2=750000\n"
    )
    merged = Tuned(tuned.path.with_name("merged.db"))
    merged.merge(tuned)
    imported(shard, snapshot)
    assert snapshot_of(merged) == snapshot_of(shard) == snapshot
    with serving(shard.path, "--read-only") as daemon:
        configs = daemon.get("/v1/measurements", **MINE, problem=gemm(1)).json["configs"]
    shown = [(each["perfconfig"], each["nanoseconds_under_load"], each["relative_speed"]) for each in configs]
    assert shown == [(B, 600e3, 1), (A, 750e3, 0.8), (C, None, 0.8)]


HEAD = f"# tiletune snapshot v1\nseries\tmine\t1\tgfx942\t304\t0\t\t\tgemm\nconfig\t{A}\nconfig\t{B}\n"
FIRST = f"problem\t{gemm(1)}\t0=100\n"
SECOND = f"problem\t{gemm(2)}\t0=100\n"


def test_a_snapshot_with_weights_sets_those_of_all_its_problems(tuned: Tuned) -> None:
    first = imported(tuned, f"{HEAD}{FIRST}#weight 4\n{SECOND}")
    imported(tuned, f"{HEAD}{FIRST}#weight is no matter here\n{SECOND}")
    assert weights_in(tuned) == {1: 4}
    # As a spreadsheet saves it.
    edited = imported(
        tuned, HEAD.replace("304", "304.0") + f'{FIRST}\t\t\n{SECOND}"#weight"\t"1E+06"\t\t\r\n'
    )
    assert weights_in(tuned) == {2: 1e6}
    assert (edited["id"], edited["added"], edited["reweighted"]) == (first["id"], 0, 2)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (f"#weight\t4\n{FIRST}", "5: #weight must follow its problem's line"),
        (f"{FIRST}#weight\t-1\n", "6: the weight must be a number from 0"),
        (f"{FIRST}#weight\n", "6: #weight needs one number"),
        (f"{FIRST}#under_load\t1=120\n", "6: '1=120' is not the time of a config that has a time"),
    ],
)
def test_a_bad_weight_or_time_under_load_is_named(tuned: Tuned, lines: str, cause: str) -> None:
    file = tuned.path.with_suffix(".txt")
    file.write_text(HEAD + lines)
    assert cause in tiletune("import", file, "--db", tuned.path, status=2).stderr


def test_priorities_in_rocmlirs_results_become_weights(tuned: Tuned) -> None:
    config = "v2:128,128,8,32,16,16,1,1,1"
    tuned.import_winners({f"{gemm(1)} -perf_priority 3": config, gemm(2): config})
    columns = (
        "DataType\tOutDataType\tChip\tnumCU\tTransA\tTransB\tG\tM\tK\tN\tPerfConfig\tTFlops\tPerfPriority\n"
    )
    row = f"f16\tf16\tgfx942\t304\tFalse\tFalse\t1\t{{}}\t64\t64\t{config}\t1.5\t{{}}\n".format
    imported(tuned, columns + row(3, "5.0") + row(4, ""))
    assert weights_in(tuned) == {1: 3, 3: 5}

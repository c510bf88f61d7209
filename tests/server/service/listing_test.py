"""Searching, sorting and paging /v1/winners and /v1/misses."""

import random
from pathlib import Path
from typing import Any

import pytest
from harness import MINE, Daemon, gemm, runner, serving
from tuned import A, B, Tuned

ROCMLIR_GEMM = "v2:128,128,8,32,16,16,1,1,1"


def size_of(row: Any) -> int:
    words = row["problem"].split()
    return int(words[words.index("-m") + 1])


def sizes(daemon: Daemon, what: str, **params: object) -> list[int]:
    return [size_of(row) for row in daemon.get(f"/v1/{what}", **params).json[what]]


def test_the_newest_are_those_measured_last_on_any_device(tuned: Tuned) -> None:
    tuned.sweep({A: 100}, [1])
    tuned.sweep({A: 100}, [2], cus=228)
    tuned.sweep({A: 100}, [3])
    tuned.import_winners({gemm(4): ROCMLIR_GEMM})
    tuned.sweep({A: "wrong"}, [5], build="1", cus=110, status=1)
    with serving(tuned.path) as daemon:
        assert sizes(daemon, "winners", sort="-measured") == [5, 4, 3, 2, 1]
        tuned.sweep({A: 100}, [1], "--remeasure")
        assert sizes(daemon, "winners", sort="-measured") == [1, 5, 4, 3, 2]
        assert sizes(daemon, "winners", sort="measured", limit=2) == [2, 3]


def test_pages_hold_every_result_once_in_the_order_of_what_they_show(tuned: Tuned) -> None:
    generator = random.Random(1)
    all_sizes = generator.sample(range(1, 2000), 12)
    for build, part in (("1", all_sizes), ("2", all_sizes[:4])):
        tuned.sweep({A: {str(m): generator.choice([100, 200, 900]) for m in part}}, part, build=build)
    tuned.sweep({B: "wrong"}, [5000], build="2", status=1)
    with serving(tuned.path) as daemon:
        for column in ("problem", "nanoseconds", "tflops"):
            for sign in ("", "-"):
                pages = [
                    daemon.get("/v1/winners", sort=sign + column, offset=offset, limit=5).json
                    for offset in (0, 5, 10, 15)
                ]
                assert [(len(page["winners"]), page["total"]) for page in pages] == [
                    (length, 13) for length in (5, 5, 3, 0)
                ]
                rows = [row for page in pages for row in page["winners"]]
                assert sorted(map(size_of, rows)) == sorted([*all_sizes, 5000])
                values = [size_of(row) if column == "problem" else row[column] for row in rows]
                if column != "problem":
                    assert values.pop() is None
                assert values == sorted(values, reverse=sign == "-")


def test_every_problem_is_found_by_its_own_text(tuned: Tuned) -> None:
    attention = "-t f16 -g 1 -seq_len_q 8 -seq_len_k 8 -head_dim_qk 64 -head_dim_v 64 -causal true"
    lines = {
        gemm(64): ROCMLIR_GEMM,
        gemm(640): ROCMLIR_GEMM,
        f"{gemm(8)} -inputFusions=add,mul -outputFusions=relu": ROCMLIR_GEMM,
        attention: "attn:v1:32,32,32,8,32,32,4,1",
    }
    tuned.import_winners(lines)
    with serving(tuned.path) as daemon:
        problems = [row["problem"] for row in daemon.get("/v1/winners").json["winners"]]
        assert len(problems) == len(lines)
        for problem in problems:
            found = daemon.get("/v1/winners", search=problem).json["winners"]
            assert [row["problem"] for row in found] == [problem]
        for search in ("-m 64", "-M=64", "-transB -m 64"):
            assert sizes(daemon, "winners", search=search) == [64]


def test_misses_are_searched_sorted_and_paged(database: Path) -> None:
    with serving(database, "--runner", runner("one")) as daemon:
        daemon.sweep([gemm(1)])
        for m in (64, 64, 64, 9, 128, 128):
            daemon.get("/v1/best", **MINE, problem=gemm(m))
        daemon.get("/v1/best", arch="sm_90", problem=gemm(7))
        assert sizes(daemon, "misses") == sizes(daemon, "misses", sort="-count") == [64, 128, 7, 9]
        assert sizes(daemon, "misses", sort="-last_asked") == [7, 128, 9, 64]
        assert sizes(daemon, "misses", sort="problem", offset=1, limit=2) == [9, 64]
        assert sizes(daemon, "misses", sort="-device", limit=1) == [7]
        reply = daemon.get("/v1/misses", search="sm_90").json
        assert (reply["total"], reply["tunable"], reply["misses"][0]["devices"]) == (1, 3, [])
        attached = daemon.get("/v1/devices").json["devices"][0]["id"]
        assert daemon.get("/v1/misses").json["misses"][0]["devices"] == [attached]


@pytest.mark.parametrize("route", ["/v1/winners", "/v1/misses"])
def test_a_bad_order_or_page_is_refused_by_name(daemon: Daemon, route: str) -> None:
    for name, value in (("sort", "speed"), ("sort", "-"), ("offset", "-1")):
        reply = daemon.get(route, **{name: value})
        assert (reply.status, reply.json["detail"].split(":")[0]) == (400, name)

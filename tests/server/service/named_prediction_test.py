"""Prediction for named problems from few of them. The times come from named_runner.py's made-up costs."""

import itertools
import random
import statistics
from pathlib import Path

from harness import MINE, serving, tiletune_json
from named import ASK_MINE, sweep
from named_runner import norm_nanoseconds, space_of


def first_configs(database: Path, problems: list[str]) -> list[str]:
    with serving(database, "--device", "none") as daemon:
        results = daemon.send("POST", "/v1/best", {**MINE, "problems": problems}).json["results"]
    assert {result["match"] for result in results} == {"predicted"}
    return [result["perfconfig"] for result in results]


def test_25_sizes_of_a_norm_predict_for_others(database: Path) -> None:
    swept = itertools.product((8, 128, 1024, 4096, 32768), (256, 1024, 3072, 8192, 16384))
    sweep(database, (f"-op norm -rows {rows} -t bf16 -width {width}" for rows, width in swept), "norm")
    draw = random.Random(1)
    unseen = [(int(2 ** draw.uniform(3, 15)) | 1, 64 * int(2 ** draw.uniform(2, 8)) + 64) for _ in range(100)]
    firsts = first_configs(
        database, [f"-op norm -rows {rows} -t bf16 -width {width}" for rows, width in unseen]
    )
    efficiencies = [
        min(norm_nanoseconds(*size, config) for config in space_of("norm", {}))
        / norm_nanoseconds(*size, first)
        for size, first in zip(unseen, firsts, strict=True)
    ]
    # Without the model, the nearest problems' winners fall short of this.
    assert statistics.geometric_mean(efficiencies) >= 0.98

    [report] = tiletune_json("report", "--db", database, *ASK_MINE, "--op", "norm", "--folds", "2")["reports"]
    assert report["groups"][0]["held_out"]["folds"] == 2


def test_the_model_learns_words_and_booleans_across_sets_of_keys(database: Path) -> None:
    # The problems nearest to those that are asked for have the other mode.
    problems = [f"-op scan -mode tl.float16 -n {n}" for n in (1, 2, 3, 4, 200, 201, 202, 203)]
    problems += [f"-op scan -mode None -n {n}" for n in (40, 41, 42, 43, 9000, 9001, 9002, 9003)]
    problems += [f"-op scan -a 7 -n {n}" for n in (1, 2, 3, 4, 300, 400, 500, 600)]
    sweep(database, problems)
    asked = ["-op scan -mode tl.float16 -n 9000", "-op scan -mode None -n 2", "-op scan -a 9 -n 700"]
    assert first_configs(database, asked) == [
        f"use_tma={tma},block_m=128,acc2={word},scale=0.5,shift=-2"
        for tma, word in ((True, "tl.float16"), (False, None), (True, "tl.float32"))
    ]

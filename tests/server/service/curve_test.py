"""A list's efficiency, as /v1/efficiency, `report` and `tables` give it."""

import random
import re
from pathlib import Path

import pytest
from harness import MINE, gemm, serving, tiletune
from tuned import A, B, C, Tuned

HINT = "`sweep --space quick` on the same problems"
FIGURES = r"\d\.\d{3} \(\d\.\d\d\) \d+%"


def sparse_snapshot(
    path: Path, method: str = "cold", seed: int = 1, scale: int = 1, problems: int = 48
) -> Path:
    """Made-up times of 9 out of 40 configs on each problem, and one failure. Weights are 0 to 4."""
    chance = random.Random(seed)
    lines = ["# tiletune snapshot v1", f"series\tmine\t1\tgfx942\t304\t8\tmade-up\t{method}\tgemm"]
    lines += [f"config\tv1:{16 + config},1" for config in range(40)]
    for index in range(problems):
        failing, *timed = chance.sample(range(40), 10)
        times = sorted(scale * chance.randrange(1000, 2000) for _ in timed)
        results = [f"{config}={time}" for config, time in zip(timed, times, strict=True)]
        problem = gemm(1 + index, k=64 << index % 4, dtype="f16" if index % 3 else "bf16")
        lines.append(
            "\t".join(["problem", problem + " -bias true" * (index > 39), *results, f"{failing}=failed"])
        )
        lines.append(f"#weight\t{index % 5}")
        if index % 2:
            lines.append(f"#under_load\t{timed[0]}={2 * times[0]}\t{timed[1]}={2.1 * times[1]}")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize(("merge", "types", "problems"), [(True, "f16+bf16", 48), (False, "bf16", 16)])
def test_the_route_and_the_report_agree(
    tuned: Tuned, tmp_path: Path, merge: bool, types: str, problems: int
) -> None:
    tuned.run("import", sparse_snapshot(tmp_path / "sparse.snapshot"))
    with serving(tuned.path) as daemon:
        asked = {**MINE, "op": "gemm", "dtype": "bf16", "no_merge": not merge}
        reply = daemon.get("/v1/efficiency", **asked).json
        (group,) = daemon.get("/v1/report", **asked, folds=0).json["reports"][0]["groups"]
    assert (group["types"], group["problems"], reply["problems"]) == (types, problems, problems)
    assert len(group["list"]) > 4
    for entry, reported in zip(reply["entries"], group["list"], strict=True):
        assert entry["perfconfig"] == reported["perfconfig"]
        assert 0 < entry["measured"] < 1
        assert reported["up_to_here"] == pytest.approx(
            {"mean": entry["efficiency"]} | {key: entry[key] for key in ("problems", "worst", "measured")}
        )


def test_tables_prints_the_reports_figures(tuned: Tuned, tmp_path: Path) -> None:
    tuned.run("import", sparse_snapshot(tmp_path / "sparse.snapshot"))
    report = tiletune("report", "--db", tuned.path, "--arch=gfx942", "--folds=2").stdout
    tables = tiletune("tables", "--db", tuned.path, "--kernels=mine", "--out", tmp_path / "tables").stdout
    held_out, listed = report.split("list so far")
    so_far = re.findall(FIGURES, listed)
    (row,) = (line for line in tables.splitlines() if "f16+bf16.table" in line)
    assert re.findall(FIGURES, row) == [so_far[3], so_far[7], so_far[-1]]
    assert len(set(so_far)) > 8
    assert HINT in report
    assert HINT in tables
    assert re.findall(r"\((\d+) problems\):", held_out) == ["48", "40", "8"]
    assert "passes over unmeasured configs" in held_out


def test_a_stored_weight_counts(tuned: Tuned) -> None:
    table = {A: {"1": 100, "2": 400}, B: {"1": 200, "2": 100}}
    problems = [f"--problem={gemm(1)} -weight 9", f"--problem={gemm(2)}"]
    tuned.sweep(table, [], *problems)
    with serving(tuned.path) as daemon:
        first = daemon.get("/v1/efficiency", **MINE, op="gemm", dtype="f16").json["entries"][0]
    assert (first["perfconfig"], first["efficiency"]) == (A, pytest.approx(0.25**0.1))


def test_a_quick_sweep_completes_the_measured_share(tuned: Tuned) -> None:
    def shares() -> list[float]:
        with serving(tuned.path) as daemon:
            entries = daemon.get("/v1/efficiency", **MINE, op="gemm", dtype="f16").json["entries"]
        (group,) = tuned.ask("report", "--folds=0")["reports"][0]["groups"]
        assert [one["up_to_here"]["measured"] for one in group["list"]] == [
            one["measured"] for one in entries
        ]
        return [entry["measured"] for entry in entries]

    # C is outside the space of all but -m 2, and B is not timed on -m 3 at first.
    table = {A: 300, B: {"2": 200, "*": 100}, C: {"2": 100}}
    tuned.sweep(table, [1, 2])
    tuned.sweep(table, [3], "--space=full", "--evals=1")
    assert min(shares()) < 1
    tuned.sweep(table, [1, 2, 3], "--space=quick")
    assert C in tuned.listed()
    assert set(shares()) == {1}
    assert HINT not in tiletune("report", "--db", tuned.path, "--arch=gfx942").stdout


def test_the_gate_counts_its_findings_and_keeps_timing_methods_apart(tmp_path: Path) -> None:
    def regenerate(snapshot: Path, status: int) -> str:
        return tiletune("tables", "--out", tmp_path / "tables", "--snapshot", snapshot, status=status).stdout

    file = tmp_path / "sparse.snapshot"
    regenerate(sparse_snapshot(file, problems=56), 0)
    printed = regenerate(sparse_snapshot(file, seed=2, scale=3), 1)
    counts = re.findall(r"^\S+f16\+bf16\.table +(\d+) +([a-z].*?) *$", printed, re.MULTILINE)
    assert ("48", "the winner is slower") in counts
    assert len(counts) > 1
    assert sum(int(count) for count, _ in counts) == printed.count("f16+bf16.table: ")

    printed = regenerate(sparse_snapshot(file, method="warm", scale=3, problems=56), 0)
    assert printed.count("were not compared where the timing method changed from 'cold' to 'warm'") == 1
    assert "the winner is" not in printed

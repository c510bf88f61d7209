"""Automatic configs, as the commands show them."""

import json
from pathlib import Path

import pytest
from harness import tiletune, tiletune_json

H100 = "--arch=sm_90", "--cus=132"
LONG_K = "-t bf16 -transB true -g 1 -m 128 -n 512 -k 32768"
AUTOMATIC = "v1:2,64,64,128,1,0,0,0,6,0,32,0,0,0,1,1,0,0,2"
UNSPLIT = "v1:2,128,128,64,2,0,0,0,6,1,8,0,0,0,1,1,2,0,2"


def is_automatic(config):
    return any(config.get(name) == 0 for name in ("split_k", "split_kv", "cluster", "cluster_m", "cluster_n"))


def test_explain_names_the_plain_config(database: Path) -> None:
    ask = *H100, "--db", database, "--problem", LONG_K
    settled = tiletune_json("explain", AUTOMATIC, *ask)["settled"]
    assert f"It settles to {settled}\n" in tiletune("explain", AUTOMATIC, *ask).stdout
    plain = tiletune_json("explain", settled, *ask)
    assert plain["config"]["split_k"] == 132 // 16
    assert "settled" not in plain


@pytest.mark.parametrize("op", ["gemm", "attention"])
def test_a_limited_caller_gets_a_whole_list_of_plain_configs(database: Path, op: str) -> None:
    def listed(*options):
        return tiletune_json("list", *H100, "--db", database, f"--op={op}", "--dtype=bf16", *options)[
            "configs"
        ]

    assert any(map(is_automatic, listed()))
    for option, splits in (("--max-version=2", True), ("--no-splitk", False)):
        configs = listed(option)
        assert len(configs) >= 20
        assert not any(map(is_automatic, configs)), json.dumps(configs)
        assert any(config.get("split_k", config.get("split_kv", 1)) > 1 for config in configs) == splits


def test_an_imported_automatic_winner_counts_as_one_that_splits(database: Path, tmp_path: Path) -> None:
    lines = (
        "# tiletune snapshot v1",
        "series\ttiletune\tmade-up\tsm_90\t132\t1\tmade up\tmade-up\tgemm",
        f"config\t{AUTOMATIC}",
        f"config\t{UNSPLIT}",
        f"problem\t{LONG_K}\t0=10\t1=90",
    )
    (tmp_path / "snapshot").write_text("\n".join(lines) + "\n")
    tiletune("import", tmp_path / "snapshot", "--db", database)
    ask = "best", *H100, "--db", database, "--problem", LONG_K
    assert tiletune_json(*ask)["perfconfig"] == AUTOMATIC
    assert tiletune_json(*ask, "--no-splitk")["perfconfig"] == UNSPLIT

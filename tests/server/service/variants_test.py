"""Variants of gemm and attention in queries, lists and files."""

from pathlib import Path
from typing import Any

import pytest
from harness import gemm, serving, tiletune, tiletune_json
from tuned import A, B, C, Tuned

EPILOGUES = ("-bias true -activation gelu_tanh", "-activation silu -gated true", "-residual true")


def linear(m: int, n: int = 4096, k: int = 4096, types: str = "bf16 -out_datatype bf16", g: int = 1) -> str:
    return f"-t {types} -transA false -transB true -g {g} -m {m} -n {n} -k {k}"


def import_results(
    database: Path,
    results: dict[str, list[str]],
    kernels: str = "mine",
    device: str = "gfx942\t304\t8\tMI300X",
    op: str = "gemm",
) -> None:
    """Each problem's configs come in order, and each is 20% slower than the one before."""
    configs = sorted({config for each in results.values() for config in each})
    lines = ["# tiletune snapshot v1", f"series\t{kernels}\t1\t{device}\tcold\t{op}"]
    lines += [f"config\t{config}" for config in configs]
    for problem, order in results.items():
        times = (f"{configs.index(config)}={1000 + 200 * place}" for place, config in enumerate(order))
        lines.append("\t".join(["problem", problem, *times]))
    snapshot = database.with_suffix(".snapshot")
    snapshot.write_text("\n".join(lines) + "\n")
    tiletune("import", "--db", database, snapshot)


def test_a_variant_takes_its_plain_forms_order_before_a_nearer_variants(tuned: Tuned) -> None:
    fp8, i8 = "e4m3fnuz -out_datatype bf16", "i8 -out_datatype i32"
    lenders = {
        **{f"{linear(512)} {flags}": linear(512) for flags in EPILOGUES},
        f"{linear(512, types='f16 -out_datatype f16')} -bias true": linear(512),
        f"{linear(1021)} -groups 8": linear(128, g=8),
        f"{linear(512, types=fp8)} -scales block": linear(512, types=fp8),
        f"{linear(1024, types=fp8)} -scales block -groups 8": linear(128, types=fp8, g=8),
        f"{linear(512, types='i8 -out_datatype f16')} -scales row": linear(512, types=i8),
    }
    near = {variant.replace("-k 4096", "-k 4160"): [A, B, C] for variant in lenders}
    import_results(tuned.path, {plain: [C, A, B] for plain in lenders.values()} | near)
    for variant in lenders:
        reply = tuned.ask("list", "--problem", variant)
        assert (reply["perfconfigs"], reply["match"], reply["applies"]) == ([C, A, B], "predicted", "unknown")
    measured = next(iter(near))
    assert tuned.ask("best", "--problem", measured)["perfconfig"] == A
    assert tuned.ask("best", "--problem", next(iter(lenders)))["nanoseconds"] is None


def test_a_variant_is_swept_and_answered_apart_from_its_plain_form(database: Path) -> None:
    plain = gemm(24)
    variants = [f"{plain} {flags}" for flags in (*EPILOGUES, "-groups 3")]
    with serving(database, "--device", "cpu") as daemon:

        def matches() -> list[str]:
            reply = daemon.send("POST", "/v1/best", {"arch": "cpu", "problems": [plain, *variants]})
            return [each["match"] for each in reply.json["results"]]

        tiletune("sweep", "--server", daemon.url, "--evals", "4", "--problem", plain)
        assert matches() == ["exact", *["predicted"] * 4]
        assert set(variants) <= {miss["problem"] for miss in daemon.get("/v1/misses").json["misses"]}
        tiletune("sweep", "--server", daemon.url, "--evals", "4", *(f"--problem={each}" for each in variants))
        assert matches() == ["exact"] * 5
        assert {each["problem"] for each in daemon.get("/v1/winners").json["winners"]} == {plain, *variants}
        reply = daemon.get("/v1/best", arch="cpu", problem=f"{plain} -gated true".replace("-n 64", "-n 63"))
        assert (reply.status, "-gated true needs an even -n" in reply.json["detail"]) == (400, True)
        snapshot = database.with_suffix(".snapshot")
        snapshot.write_bytes(daemon.get("/v1/export", format="snapshot").body)
    assert set(tiletune("problems", snapshot).stdout.splitlines()) == {plain, *variants}


@pytest.mark.parametrize("kernels", ["mine", "rocmlir"])
def test_exports_never_pass_a_variant_off_as_plain(tmp_path: Path, kernels: str) -> None:
    own, other = (f"v3:{tile},64,4,32,32,4,1,1,2,1,1" for tile in (64, 128))
    plain = {linear(512): [own]}
    variants = [
        *(f"{linear(512)} {flags}" for flags in (*EPILOGUES, "-groups 8")),
        f"{linear(512, types='e4m3fnuz -out_datatype bf16')} -scales block",
        f"{linear(512, types='i8 -out_datatype f16')} -scales row",
    ]
    import_results(tmp_path / "plain.db", plain, kernels)
    import_results(tmp_path / "all.db", plain | {each: [other, own] for each in variants}, kernels)

    def export(name: str, *options: str) -> Any:
        return tiletune("export", "--db", tmp_path / f"{name}.db", "--kernels", kernels, "--format", *options)

    lacking = [["debug"], ["migraphx"], ["rocmlir-inc"], ["rocmlir-inc", "--cover", "0.9"]]
    for options in [*lacking, ["tsv"]] if kernels == "rocmlir" else lacking:
        without, done = export("plain", *options), export("all", *options)
        assert (done.stdout, without.stderr) == (without.stdout, "")
        assert ":64,64," in done.stdout
        assert f"left out 6 problems with flags that {options[0]} cannot hold" in done.stderr
    with serving(tmp_path / "all.db", "--read-only") as daemon:
        (tmp_path / "cache.db").write_bytes(daemon.get("/v1/export", format="migraphx-sqlite").body)
        assert (
            daemon.get("/v1/export", format="migraphx-sqlite", omissions="true").json["variants_left_out"]
            == 6
        )
    assert tiletune("problems", tmp_path / "cache.db").stdout.splitlines() == list(plain)

    for name in ["snapshot"] if kernels == "rocmlir" else ["snapshot", "tsv"]:
        done = export("all", name)
        (tmp_path / name).write_text(done.stdout)
        tiletune("import", "--db", tmp_path / f"{name}.db", tmp_path / name)
        assert (export(name, name).stdout.count(" -m 512 "), done.stderr) == (7, "")
        for variant in variants:
            options = ("--db", tmp_path / f"{name}.db", "--kernels", kernels, "--arch", "gfx942")
            best = tiletune_json("best", *options, "--problem", variant)
            assert (best["match"], ":128,64," in best["perfconfig"]) == ("exact", True), best


ATTENTION = (
    "-t bf16 -transQ false -transK true -transV false -transO false -causal true -g 3 -seq_len_q 24 "
    "-seq_len_k 24 -head_dim_qk 32 -head_dim_v 32"
)
ATTENTION_FORMS = ("-packed true", "-page_size 16", "-kv_datatype e4m3", "-softcap true", "-sinks true",
                   "-shared_kv true", "-mask true")  # fmt: skip


def test_every_form_of_attention_is_swept_and_answered_apart(database: Path) -> None:
    variants = [f"{ATTENTION} {flags}" for flags in ATTENTION_FORMS]
    with serving(database, "--device", "cpu") as daemon:

        def matches() -> set[str]:
            reply = daemon.send("POST", "/v1/best", {"arch": "cpu", "problems": variants})
            return {each["match"] for each in reply.json["results"]}

        tiletune("sweep", "--server", daemon.url, "--evals", "2", "--problem", ATTENTION)
        assert matches() == {"predicted"}
        tiletune("sweep", "--server", daemon.url, "--evals", "2", *(f"--problem={each}" for each in variants))
        assert matches() == {"exact"}


def test_exports_leave_out_the_forms_of_attention(tmp_path: Path) -> None:
    own, other = (f"attn:v2:{tile},64,64,4,32,32,4,1,1,2,1" for tile in (64, 128))
    variants = {f"{ATTENTION} {flags}": [other, own] for flags in ATTENTION_FORMS}
    import_results(tmp_path / "plain.db", {ATTENTION: [own]}, "rocmlir", op="attention")
    import_results(tmp_path / "all.db", {ATTENTION: [own]} | variants, "rocmlir", op="attention")
    for name in ("tsv", "debug", "migraphx", "rocmlir-inc"):
        without, done = (
            tiletune("export", "--db", tmp_path / file, "--kernels", "rocmlir", "--format", name)
            for file in ("plain.db", "all.db")
        )
        assert (done.stdout, own in done.stdout) == (without.stdout, True)
        assert f"left out 7 problems with flags that {name} cannot hold" in done.stderr

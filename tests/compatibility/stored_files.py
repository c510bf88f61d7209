"""Has a release write the files that a user would keep: databases, exports and an unfinished sweep.

Every time in them is made up, and the devices are named so.
"""

import gzip
import io
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import named_files
from session import HERE, Json, Session, new_session

HOST = "made-up-host"
SHAPES = [
    (m, n, k) for m in (16, 64, 256, 1024, 4096) for n, k in ((64, 512), (512, 64), (1024, 1024), (4096, 256))
]
CONV = "convfp16 -F 1 -f GNC01 -I NGC01 -O NGC01 -n 2 -c 64 -H {0} -W {0} -k 32 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1"
GEMM_GEMM = "-t f16 -transA false -transB true -transC false -transO false -g 1 -m {} -n 64 -k 32 -gemmO 128"
CONV_GEMM = (
    "-t f16 -f GNC01 -I NGC01 -transC false -transO false -n 2 -c 8 -H {0} -W {0} -k 16 -y 1 -x 1 -gemmO 32"
)
ROCMLIR_GEMMS = [
    "64,64,2,32,32,4,1,1",
    "v2:128,128,8,32,16,16,1,1,1",
    "v2:32,64,8,32,16,8,4,1,1",
    "v3:256,128,4,64,32,8,1,2,2,1,1",
    "v3:16,32,4,16,16,8,1,1,2,1,1",
    "v4:128,256,4,64,128,32,8,1,2,1,2,4,1,1",
]
ROCMLIR_FUSED = ["attn:v1:32,32,32,8,32,16,8,1", "attn:v3:128,128,64,8,32,64,16,4,1,2,2,2,1"]
TRITON_GEMMS = ["gemm:v1:16,16,64,1,1,4,0,1,3,0,8", "gemm:mPerBlock=256,useFastAtomics=0"]
ONNX_MODELS = ["bert_plain.onnx", "operators.onnx", "quantized.onnx", "sized.onnx"]
WORKLOAD_FILES = [
    *(f"huggingface.{kind}" for kind in ("dense", "experts", "encoder")),
    *("tunableop.csv", "hipblaslt.csv", "hipblaslt.log", "aiter.csv", "aiter.log"),
]
SAVE_MODEL = """
import tiletune, torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 8))
torch.save(tiletune.accelerate(model, unmeasured=True), "accelerated.pt")
"""
EXPORTS = {
    "tiletune": ["tsv", "debug", "snapshot"],
    "rocmlir": ["tsv", "debug", "snapshot", "migraphx", "rocmlir-inc"],
    "rocmlir-triton": ["tsv", "debug", "snapshot", "migraphx"],
    "mine": ["tsv", "debug", "snapshot"],
}


def gemm(m: int, n: int = 64, k: int = 512, dtype: str = "f16", more: str = "") -> str:
    return f"-t {dtype} -transA false -transB true -g 1 -m {m} -n {n} -k {k} {more}".strip()


def attention(q: int, k: int = 256, dim: int = 64, dtype: str = "f16", more: str = "") -> str:
    layout = "-transQ false -transK true -transV false -transO false"
    sizes = f"-g 2 -seq_len_q {q} -seq_len_k {k} -head_dim_qk {dim} -head_dim_v {dim}"
    return f"-t {dtype} {layout} {sizes} {more}".strip()


MANY_GEMMS = [gemm(*shape) for shape in SHAPES]
FEW_GEMMS = MANY_GEMMS[::5]
# The first two have leaders that are near enough to race under load.
RETUNED = [gemm(1024), gemm(64, 1024, 1024), gemm(32)]
MANY_ATTENTIONS = [attention(q, k) for q in (1, 64, 512, 2048) for k in (77, 256, 1024, 4096)]
GEMM_VARIANTS = [
    gemm(128, more="-bias true -activation gelu -residual true"),
    gemm(128, more="-activation silu -gated true -groups 4"),
    gemm(128, 256, dtype="e4m3", more="-out_datatype bf16 -scales block"),
    gemm(128, dtype="i8", more="-scales row"),
]
LATENT = (
    "-t bf16 -page_size 64 -shared_kv true -g 2 -seq_len_q 1 -seq_len_k 4096 -num_heads_q 128"
    " -head_dim_qk 576 -head_dim_v 512"
)
SERVING_AND_FUSED = [
    attention(512, 512, 128, more="-packed true -causal true -softcap true -sinks true"),
    attention(1, 4096, 128, more="-page_size 16 -kv_datatype e4m3 -num_heads_q 4"),
    attention(128, more="-mask true"),
    LATENT,
    GEMM_GEMM.format(64),
]
# The arch and CUs of a device, and its problems. Sixteen of a kind give a model; fewer leave near shapes.
BUILT_IN = {
    ("cpu", 4): [
        *FEW_GEMMS,
        gemm(48, dtype="f32"),
        attention(32),
        attention(128, more="-causal true"),
        *SERVING_AND_FUSED,
    ],
    ("gfx942", 304): [
        *MANY_GEMMS,
        gemm(128, dtype="fp8"),
        gemm(128, dtype="i8"),
        *MANY_ATTENTIONS,
        *SERVING_AND_FUSED,
    ],
    ("gfx1100", 48): [*FEW_GEMMS, attention(64)],
    ("sm_80", 108): [*FEW_GEMMS, attention(64), *GEMM_VARIANTS[:2], GEMM_VARIANTS[3]],
    ("sm_90", 132): [
        *MANY_GEMMS,
        gemm(128, dtype="e4m3", more="-scales row"),
        attention(512, dim=128),
        *GEMM_VARIANTS[:3],
        *SERVING_AND_FUSED,
    ],
}
FUSED_GEMMS = [
    gemm(96, dtype="f32", more="-inputFusions=add,mul -outputFusions=relu"),
    gemm(96, dtype="i8", more="-supportsSplitK false"),
    gemm(96, dtype="f4E2M1FN", more="-scaledGemm -scale_a_dtype f8E8M0FNU -scale_b_dtype f32"),
    gemm(96, dtype="fp8_bf8", more="-transO true"),
]
ROCMLIR = {
    **dict.fromkeys([*MANY_GEMMS, *FUSED_GEMMS, CONV.format(14), CONV.format(112)], ROCMLIR_GEMMS),
    **dict.fromkeys([GEMM_GEMM.format(64), GEMM_GEMM.format(2048), CONV_GEMM.format(14)], ROCMLIR_FUSED),
    attention(64): ROCMLIR_FUSED,
    attention(64, dtype="i8", more="-with-attn-bias true -num_dequant_inputs 2"): ROCMLIR_FUSED,
}


def output_of(session: Session, *words: str, stdin: str = "") -> str:
    done = session.run([session.program, *words], stdin)
    if done.returncode != 0:
        raise RuntimeError(f"{words}: {done.stdout}{done.stderr}")
    return done.stdout


def canonical(session: Session, problem: str) -> str:
    return output_of(session, "problems", "-", stdin=problem).strip()


def made_up_setups(session: Session) -> Json:
    def describe(kernels: str, arch: str, cus: int) -> Json:
        return {"kernels": kernels, "device": {"arch": arch, "cus": cus, "name": "made-up"}}

    worker = json.loads(output_of(session, "worker", "--device", "cpu", stdin='{"ask": "describe"}\n'))
    fields = {"ops": {op: {"fields": each["fields"]} for op, each in worker["ops"].items()}}
    setups = {}
    for (arch, cus), problems in BUILT_IN.items():
        spaces = {}
        for problem in problems:
            listed = output_of(session, "list", "--arch", arch, "--no-merge", "--problem", problem).split()
            spaces[canonical(session, problem)] = listed[::5]
        setups[arch] = {
            "describe": describe("tiletune", arch, cus) | fields,
            "tile_field": 1,
            "spaces": spaces,
        }
    spaces = {canonical(session, p): s for p, s in ROCMLIR.items()}
    setups["rocmlir"] = {"describe": describe("rocmlir", "gfx942", 304), "tile_field": 0, "spaces": spaces}
    setups["rocmlir"]["describe"]["device"] |= {"chiplets": 8, "target": "gfx942:sramecc+:xnack-"}
    setups["mine"] = {
        "describe": describe("mine", "gfx90a", 110) | {"fields": ["block_m", "block_n", "split_k"]},
        "tile_field": 0,
        "space": [f"v1:{m},{n},{1 + (m == n)}" for m in (16, 64, 256) for n in (16, 32, 64, 256)],
        "faults": {"v1:256,256,2": "failed", "v1:16,256,1": "inapplicable", "v1:256,16,1": "wrong"},
    }
    setups["loaded"] = {
        "describe": describe("mine", "gfx1101", 60) | {"sustains": True},
        "tile_field": 0,
        "space": setups["mine"]["space"],
    }
    return setups | named_files.SETUPS


def foreign_files() -> dict[str, str]:
    """As rocMLIR and MIGraphX write them, with old spellings."""
    problem = "-t f16 -out_datatype f16 -transA false -transB true -g 1 -m {} -n 768 -k 64".format
    target = "gfx90a:sramecc+:xnack-"
    winners = [f"{target}\t110\t{problem(32 << i)}\t{c}\t{1 + i}.5\n" for i, c in enumerate(ROCMLIR_GEMMS)]
    columns = "DataType\tOutDataType\tChip\tnumCU\tTransA\tTransB\tG\tM\tK\tN\tPerfConfig\tTFlops\n"
    row = "{0}\t{0}\t{1}\tFalse\tTrue\t1\t{2}\t64\t768\t{3}\t{4}\n".format
    debug = [row("bf16", "gfx908\t120", 40, c, i or "") for i, c in enumerate(ROCMLIR_GEMMS)]
    debug += [
        row("f32", "gfx1100\t48", 40, "v2:64,32,32,8,2,2,1", 1),
        row("f16", "gfx1100\t48", 40, ROCMLIR_GEMMS[1], 2),
    ]
    triton = [
        row("f16", "gfx950\t256", m, c, 1 + i * m / 64) for m in (8, 512) for i, c in enumerate(TRITON_GEMMS)
    ]
    cache = [
        [{"name": "gpu::mlir_op", "problem": f"{target}\t110\t{problem(10)}"}, ROCMLIR_GEMMS[1]],
        [{"name": "rocblas", "problem": {"size": 4}}, 7],
    ]
    return {
        "upstream.tsv": "# arch\tnumCUs\ttestVector\tperfConfig (full)\tTFlops\n" + "".join(winners),
        "upstream.debug": columns + "".join(debug),
        "upstream-triton.debug": columns + "".join(triton),
        "upstream.json": json.dumps(cache),
    }


def retuned_file() -> str:
    """A slower winner for a problem of upstream.tsv, and a problem with a flag that no release knows."""
    row = "gfx90a:sramecc+:xnack-\t110\t-t f16 -transB true -g 1 -m 64 -n 768 -k 64{}\t{}\t0.5\n".format
    header = foreign_files()["upstream.tsv"].splitlines(keepends=True)[0]
    return header + row("", ROCMLIR_GEMMS[2]) + row(" -new_mode 2", ROCMLIR_GEMMS[3])


def fill_database(session: Session) -> None:
    here = ("--db", "stored.db")

    def sweep(runner: str, problems: list[str], *more: str) -> str:
        words = ["sweep", "-", *here, "--runner", f"$runner {runner}", "--space", "full", "--json", *more]
        reply = json.loads(output_of(session, *words, stdin="\n".join(problems)))
        assert all(result["state"] == "done" for result in reply["results"]), reply
        return str(reply["id"])

    for (arch, _), problems in BUILT_IN.items():
        sweep(f"{arch} 2+made-up", problems)
    sweep("sm_80 2+made-up-later", FEW_GEMMS[:1])
    sweep("rocmlir made-up", list(ROCMLIR))
    sweep("mine zero", FEW_GEMMS[:2])
    sweep("mine one", [*MANY_GEMMS, gemm(16, dtype="bf16"), attention(64), CONV.format(14)])
    sweep("mine two", MANY_GEMMS[:1] + MANY_GEMMS[4:5] + MANY_GEMMS[8:9])
    sweep("loaded one", MANY_GEMMS[::3])
    output_of(session, "forget", *here, "--sweep", sweep("mine retracted", FEW_GEMMS[:1]))
    output_of(session, "import", *here, "--name", "made-up", *foreign_files())
    replacing = ("--name", "made-up", "--replace", "--carry", "newmode")
    output_of(session, "import", "-", *here, *replacing, stdin=retuned_file())
    output_of(session, "builds", *here, "--pin", "made-up", "--kernels", "rocmlir")
    output_of(session, "train", *here)
    session.ask_serve([*here, "--runner", "$runner mine two"])
    for m in (99, 99, 98):
        session.ask_http("GET", "/v1/best", {"arch": "gfx90a", "kernels": "mine", "problem": gemm(m)})
    session.stop_daemon()


def fill_named_database(session: Session) -> None:
    here = ("--db", "named.db")
    for runner, problems in named_files.SWEPT.items():
        words = ["sweep", "-", *here, "--runner", f"$runner {runner}", "--space", "full"]
        output_of(session, *words, stdin="\n".join(problems))
    output_of(session, "import", *here, *named_files.SERVER_CONFIGS)
    output_of(session, "train", *here)
    for form in ("tsv", "snapshot"):
        exported = output_of(session, "export", *here, "--kernels", "mine", "--format", form)
        (session.folder / f"named.{form}").write_text(exported)
    tuned = session.ask(named_files.triton_call([100]))
    assert isinstance(tuned, list), tuned


def interrupt_sweep(session: Session, database: str, first: str) -> None:
    session.ask_serve(["--db", database, "--runner", "$runner mine one --hang"])
    request = {"problems": [first, gemm(13)], "space": "full"}
    session.ask_http("POST", "/v1/sweeps", body=request, remember="id")
    session.ask_http("GET", "/v1/sweeps/$id", until={"done": 1})
    session.stop_daemon()


def fill_weighted_database(session: Session) -> None:
    words = ["sweep", "-", "--db", "weighted.db", "--runner", "$runner mine one", "--budget", "600"]
    output_of(session, *words, "--space", "full", stdin=f"{gemm(64)} -weight 32\n{gemm(512)} -weight 0.5")
    interrupt_sweep(session, "weighted.db", f"{gemm(4096)} -weight 2.5")


def fill_retuned_database(session: Session) -> None:
    """It has overridden weights, times under load, and times that replace earlier ones."""
    here = ("--db", "retuned.db")

    def sweep(runner: str, problems: list[str], *more: str) -> None:
        words = ["sweep", "-", *here, "--runner", f"$runner {runner}", "--space", "full", *more]
        output_of(session, *words, stdin="\n".join(problems))

    first, second, third = RETUNED
    sweep("loaded one", [f"{first} -weight 8", f"{second} -weight 0", third])
    sweep("mine one", [first])
    sweep("mine one --drifted", [first], "--remeasure")
    sweep("loaded one", [f"{first} -weight 0.25", f"{third} -weight 3"])  # This measures nothing.
    exported = output_of(session, "export", *here, "--kernels", "mine", "--format", "snapshot")
    (session.folder / "retuned.snapshot").write_text(exported)


def replace_host(database: Path) -> None:
    """This is the only edit to what the release wrote."""
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        for table in ("origins", "retractions"):
            connection.execute(f"UPDATE {table} SET host = ? WHERE host != ''", [HOST])
        connection.execute("VACUUM")


def write_archive(program: Path, source: Path, archive: Path) -> None:
    with new_session(program) as session:
        folder = session.folder
        shutil.copy(HERE / "made_up_runner.py", folder / "runner.py")
        for sample in ONNX_MODELS + WORKLOAD_FILES:
            shutil.copy(next((source / "tests").rglob(sample)), folder)
        if complaint := session.ask_python(SAVE_MODEL, torch=True):
            raise RuntimeError(complaint)
        texts = {
            "setups.json": json.dumps(made_up_setups(session)),
            "token": "made-up-token-of-some-length\n",
        }
        for name, text in (texts | foreign_files() | named_files.TEXTS).items():
            (folder / name).write_text(text)
        names = [path.name for path in folder.iterdir() if path.is_file()]
        fill_database(session)
        interrupt_sweep(session, "interrupted.db", gemm(4096))
        fill_weighted_database(session)
        fill_named_database(session)
        fill_retuned_database(session)
        names += ["named.tsv", "named.snapshot", "retuned.snapshot"]
        for database in ("stored.db", "interrupted.db", "weighted.db", "named.db", "retuned.db", "triton.db"):
            replace_host(folder / database)
            names.append(database)
        for kernels, formats in EXPORTS.items():
            for form in formats:
                words = ["export", "--db", "stored.db", "--kernels", kernels, "--format", form]
                names.append(f"{kernels}.{form}")
                (folder / names[-1]).write_text(output_of(session, *words))
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for name in sorted(names):
                content = (folder / name).read_bytes()
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        archive.write_bytes(gzip.compress(packed.getvalue(), mtime=0))

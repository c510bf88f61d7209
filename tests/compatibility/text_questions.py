"""Questions about the text of problems and perfconfigs, the built-in spaces and the embedded tables."""

import gzip
import itertools
import random
from pathlib import Path

from question_forms import SERVE_EMPTY, command, get, http, status_of
from session import Json, Session
from stored_files import (
    GEMM_VARIANTS,
    LATENT,
    ROCMLIR_FUSED,
    ROCMLIR_GEMMS,
    SERVING_AND_FUSED,
    attention,
    gemm,
    output_of,
)

ARCHES = [
    "cpu",
    "sm_80",
    "sm_89",
    "sm_90",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1030",
    "gfx1100",
    "gfx1201",
]
GEMM = "-g 2 -m 3 -n 5 -k 7"
ATTENTION = "-g 2 -seq_len_q 3 -seq_len_k 5 -head_dim_qk 8 -head_dim_v 16"
CONV_SIZES = "-n 2 -c 8 -H 7 -W 9 -k 4 -y 3 -x 1"
LAYOUTS = "-f GNC01 -I NGC01 -O NGC01"
TYPES = "f32 f16 bf16 i8 e4m3 e5m2 e4m3fnuz e5m2fnuz fp8 bf8 f4E2M1FN fp32 fp16 bfp16 int8 f4 fp4 F16"
MLIR_TYPES = "f8E4M3FN f8E5M2 f8E4M3FNUZ f8E5M2FNUZ"
PAIRS = "fp8_bf8 bf8_fp8 fp8_fp8 e4m3_e5m2 f16_f16"
FUSIONS = [
    "-inputFusions=add,mul",
    "-outputFusions=ReLU",
    "-supportsSplitK false",
    "-supportsSplitK true",
    "-supportsSplitK 0 -outputFusions tosa.add,relu -inputFusions mul_2",
    "-perf_config v2:1,2,3",
]
WHOLE = [
    f"-t f16 {GEMM}",
    f"-t f16 {ATTENTION}",
    f"convfp16 {LAYOUTS} {CONV_SIZES}",
    f"-t f16 {GEMM} -gemmO 11",
    f"-t f16 -f GNC01 -I NGC01 {CONV_SIZES} -gemmO 11",
]
OPEN = [GEMM, ATTENTION, CONV_SIZES, f"{GEMM} -gemmO 11", f"{CONV_SIZES} -gemmO 11", f"{GEMM} -scaledGemm"]


def with_each(base: str, *flags: str) -> list[str]:
    return [f"{base} {each}" for each in flags]


def accepted_lines() -> list[str]:
    floats = f"{TYPES} {MLIR_TYPES}".split()
    on = "{} true".format
    return [
        *WHOLE,
        *(f"{line} {fusion}" for line in WHOLE for fusion in FUSIONS),
        *(f"-t {dtype} {GEMM}" for dtype in floats + PAIRS.split()),
        *(f"-t {dtype} {ATTENTION}" for dtype in floats),
        *(f"-t {dtype} {GEMM} -gemmO 11" for dtype in ("f32", "bf16", "i8", "fp8")),
        *with_each(
            WHOLE[0], *map(on, ("-transA", "-transB", "-transO")), "-transA 1 -transB=0", "-out_datatype f32"
        ),
        *with_each(f"-t i8 {GEMM}", "-out_datatype i8", "-out_datatype i32"),
        *with_each(
            f"-t fp8 {GEMM}", "-fast_accum true", "-scales row", "-scales tensor", "-out_datatype fp8"
        ),
        f"-t e4m3 {GEMM} -scales ROW -fast_accum 1 -out_datatype bf16",
        *with_each(
            f"-t f4 {GEMM} -scaledGemm",
            "",
            "false",
            "true -transScaleA true",
            "-transScaleB true -scale_a_dtype f8E8M0FNU",
            "-scale_b_dtype f8E8M0FNU -transO true -outputFusions relu",
        ),
        "-K=7 -N=5 -M=3 -G=2 -T=BF16 -TRANSB=TRUE",
        "-t f32 -g 2147483647 -m 2147483647 -n 1 -k 007 # a comment",
        f"-t f32 {GEMM} -m 3",
        *with_each(
            WHOLE[1],
            *map(on, ("-transQ", "-transV", "-transO", "-causal", "-return_lse", "-with-attn-scale")),
            *map(on, ("-with-attn-bias", "-with-attn-bias true -transBias", "-share-attn-scale-bias")),
            "-transK false",
            "-causal true -causal_align bottom",
            "-causal_align bottom",
            "-sliding_window_size 4",
            "-sliding_window_size 0",
            "-sliding_window_size 4 -causal_align bottom",
            "-return_lse true -split_kv 4",
            "-num_heads_q 8 -num_heads_kv 2",
            "-num_heads_q 3 -num_heads_kv 2",
            "-num_dequant_inputs 2",
            "-current_seq_len 3,4",
            "-out_datatype f32",
            "-causal 1 -causal_align bottom -sliding_window_size 9 -with-attn-bias 1 -transBias 1"
            " -return_lse 1 -split_kv 2 -num_dequant_inputs 1 -share-attn-scale-bias 1"
            " -inputFusions a -out_datatype bf16",
        ),
        *(
            f"conv{word} {LAYOUTS} {CONV_SIZES}"
            for word in ("", "bfp16", "int8", "fp8", "fp8_bf8", "e4m3", "f16")
        ),
        *with_each(WHOLE[2], "-F 1", "-F 2", "-F 4", "-m conv -t 1", "-p 1 -q 2 -u 3 -v 4 -l 5 -j 6 -g 2"),
        *(f"conv -f {f} -I {i} -O {o} {CONV_SIZES}" for f, i, o in (("kcyx", "nchw", "nkhw"), ("NHWC",) * 3)),
        *with_each(WHOLE[3], *map(on, ("-transA", "-transB", "-transC", "-transO"))),
        *with_each(WHOLE[4], *map(on, ("-transC", "-transO")), "-p 1 -q 2 -u 3 -v 4 -l 5 -j 6 -g 2"),
        *with_each(WHOLE[0], "-x-New_Mode 2 -x-also", "-perf_priority 1"),
        *with_each(WHOLE[1], "-sliding_window_look_back 3", "-last_valid_kv_index 3,4"),
        *with_each(
            "-t f16 -g 1 -m 3 -n 6 -k 7",
            *map(on, ("-bias", "-gated", "-residual")),
            *(f"-activation {name}" for name in ("relu", "gelu", "gelu_tanh", "silu")),
            "-groups 3",
            "-groups 3 -residual 1 -gated 1 -activation SILU -bias 1 -out_datatype f32",
            "-bias false -gated false -residual false",
        ),
        f"-t e4m3 {GEMM} -scales block",
        *with_each(f"-t i8 {GEMM}", "-scales row", "-scales row -out_datatype bf16 -bias true"),
        *with_each(
            WHOLE[1],
            *map(on, ("-packed", "-softcap", "-sinks", "-mask")),
            "-page_size 16",
            "-kv_datatype e4m3",
            "-kv_datatype f16 -packed false -softcap false",
            "-packed true -causal true -causal_align bottom",
            "-sinks 1 -softcap 1 -kv_datatype e5m2 -page_size 64 -packed 1 -causal 1 -sliding_window_size 4",
        ),
        LATENT,
        *(line.replace("-g 2 ", "") for line in (WHOLE[0], WHOLE[1], WHOLE[3])),
    ]


# Some of these are only incomplete, so a list takes them.
REFUSED_LINES = [
    *OPEN,
    *with_each(
        WHOLE[0], "-m 4", "-transA maybe", "-transA", "-nonsense 1", "-causal true", "-transQ true", "-H 7"
    ),
    *with_each(WHOLE[0], "-fast_accum true", "-scales row", "-scales column", "-transScaleA true", "extra"),
    *with_each(WHOLE[0], "-scale_a_dtype f32", "-inputFusions a+b", "-num_dequant_inputs 1", "-seq_len_k 4"),
    *(f"-t f16 -g 1 -n 1 -k 1 -m {m}" for m in ("0", "-1", "1.5", "2147483648", "x")),
    *(f"-t {dtype} {GEMM}" for dtype in ("f17", "i32", "f8E8M0FNU", "f16_f32")),
    *with_each(WHOLE[1], "-split_kv 2", "-transBias true", "-causal_align left", "-m 4", "-num_heads_q 0"),
    *with_each(WHOLE[2], "-F 3", "-m pool", "-t f16", "-N 2", "-gemmO 4", "-u 0"),
    f"-t fp8_bf8 {ATTENTION}",
    f"conv -f XYZ -I NCHW -O NCHW {CONV_SIZES}",
    f"convfp16 {GEMM} -gemmO 4",
    "-t f16 -g 1 -m 1 -n 1",
    "-t f16 -seq_len_q 4",
    "kernel.mlir",
    "gemm",
]


def problems() -> list[Json]:
    def listed(lines: list[str], *more: str) -> Json:
        return command("problems -", *more, stdin="".join(line + "\n" for line in lines))

    lines = accepted_lines()
    # Behind a compiler's key, a line is read as a query is. Repeats are dropped, so each line is asked alone.
    questions = [listed([f"gfx942:xnack-\t304\t{line.split('#')[0]}", line]) for line in lines]
    questions += [listed([line]) for line in (*OPEN, f"{GEMM} -fast_accum true", f"{CONV_SIZES} -F 2")]
    variants = with_each("-g 1 -m 3 -n 6 -k 7", "-bias true", "-groups 3", "-scales row", "-scales block")
    questions += [listed([line]) for line in variants]
    questions += [listed([line]) for line in with_each(ATTENTION, "-packed true", "-kv_datatype e4m3")]
    fixed = [f"{GEMM} -transA 0 -transB 0", f"{ATTENTION} -transQ 0 -transK 1 -transV 0 -transO 0"]
    fixed += [
        f"{fixed[0]} -scaledGemm",
        f"{LAYOUTS} {CONV_SIZES}",
        f"{fixed[0]} -transC 0 -transO 0 -gemmO 4",
    ]
    more_arches = ["gfx940", "gfx1101", "gfx1200", "gfx942:sramecc+:xnack-"]
    questions += [listed(fixed, "--arch", arch) for arch in ARCHES + more_arches]
    return [
        *questions,
        listed(["# a comment", "", f'"{WHOLE[0]}",,', WHOLE[0], f"gfx950 256 8 {WHOLE[1]}"], "--json"),
        command("problems bert_plain.onnx --dim batch=2 --dim sequence=16"),
        command("problems operators.onnx quantized.onnx sized.onnx --dim batch=2 --dim heads=3"),
        command("problems upstream.tsv upstream.debug upstream.json rocmlir.snapshot rocmlir.debug"),
    ]


def refusals() -> list[Json]:
    questions = [*SERVE_EMPTY]
    for line in REFUSED_LINES:
        questions += [get("/v1/best", arch="gfx942", problem=line), status_of("problems -", stdin=line)]
    declined = [*WHOLE[2:], *with_each(WHOLE[0], "-transO true", "-scaledGemm", "-outputFusions relu")]
    declined += [attention(8, dim=1024), f"{WHOLE[1]} -num_heads_q 3 -num_heads_kv 2", f"-t f4 {GEMM}"]
    questions += [get("/v1/best", arch="gfx942", problem=line) for line in declined]
    questions += [get("/v1/best", arch=arch, problem=WHOLE[0]) for arch in ("sm_35", "gfx803", "")]
    bad = [
        "",
        "v99:1,2,3",
        "v1:1,2,3",
        "v1:" + "1," * 19 + "1",
        "v1:-1" + ",1" * 18,
        "v1:1048577" + ",1" * 18,
    ]
    bad += ["attn:v1:1,2", "gemm:nonsense=1", "v2:64,64,8,128,16,16,1,1,1", "words"]
    for kernels, config in itertools.product(("tiletune", "rocmlir", "rocmlir-triton"), bad):
        questions.append(explain(config, kernels, "gfx942", "gemm", "f16"))
    return questions


def explain(config: str, kernels: str, arch: str, op: str, dtype: str) -> Json:
    return get("/v1/explain", perfconfig=config, kernels=kernels, arch=arch, op=op, dtype=dtype)


def perfconfigs() -> list[Json]:
    def counting(prefix: str, count: int) -> str:
        """Every field has another value, so a swap shows."""
        return prefix + ",".join(str(256 - 8 * index) for index in range(count))

    def versions(prefix: str, counts: tuple[int, ...]) -> list[str]:
        return [counting(f"{prefix}v{version}:", count) for version, count in enumerate(counts, 1)]

    rows = []
    for arch, op in itertools.product(("gfx90a", "gfx942", "gfx1100", "gfx1201"), ("gemm", "conv")):
        rows += [(c, "rocmlir", arch, op, "f16") for c in ROCMLIR_GEMMS + versions("", (8, 9, 11, 14))]
    for arch, dtype in (("gfx1100", "f32"), ("gfx1030", "f16"), ("gfx906", "i8"), ("gfx1201", "fp8")):
        rows += [(c, "rocmlir", arch, "gemm", dtype) for c in [counting("", 6), *versions("", (6, 7, 9))]]
    for arch, op in itertools.product(("gfx942", "gfx1100"), ("attention", "gemm_gemm", "conv_gemm")):
        rows += [(c, "rocmlir", arch, op, "f16") for c in ROCMLIR_FUSED + versions("attn:", (8, 11, 13))]
    for op in ("gemm", "conv", "attention", "gemm_gemm"):
        prefix, more = ("gemm:", ()) if op in ("gemm", "conv") else ("attn:", (19,))
        named = [prefix, f"{prefix}kpack=2,numWaves=8", f"{prefix}useFastAtomics=1"]
        rows += [
            (c, "rocmlir-triton", "gfx950", op, "f16")
            for c in versions(prefix, (11, 17, 16, 17, 18, *more)) + named
        ]
    for config in ("v1:64,64,32", "64,32", "BLOCK_M=64 warps=4", "v9:1,-2", "words"):
        rows += [(config, "mine", "gfx942", op, "f16") for op in ("gemm", "conv")]
    built_in = [
        ("cpu", "0,192,256,128,6,2,0,0,0,0,0,0,0,0,0,0,0,0,0", "0,64,128,0,0,62,62,0,0,0,0,0,0,0"),
        ("gfx942", "1,128,64,32,2,2,16,1,2,1,8,1,2,1,0,0,0,0,0", "1,128,128,0,8,16016,16016,1,1,0,0,0,0,0"),
        ("sm_90", "2,64,64,128,2,0,0,3,6,1,32,0,0,0,1,4,2,0,2", "2,128,128,0,2,0,0,2,1,0,0,1,1,1"),
        # These can run nowhere, but they can be stored.
        ("sm_90", ",".join(map(str, range(2, 21))), ",".join(map(str, range(2, 16)))),
        ("gfx942", ",".join(map(str, range(7, 26))), ",".join(map(str, range(7, 21)))),
    ]
    for arch, of_gemm, of_attention in built_in:
        rows += [(prefix + of_gemm, "tiletune", arch, "gemm", "f16") for prefix in ("v1:", "")]
        rows += [
            (prefix + of_attention, "tiletune", arch, "attention", "f16") for prefix in ("attn:v1:", "attn:")
        ]
    questions = [*SERVE_EMPTY, *(explain(*row) for row in rows)]
    # A family may gain fields, so their list may grow. `config` has their names and values.
    counts = {"gemm": (6, 14, 15, 11), "attention": (6, 11, 11, 7, 5), "gemm_gemm": (6, 12)}
    for op, of_families in counts.items():
        prefix = "v2" if op == "gemm" else "attn:v2"
        for family, count in enumerate(of_families):
            question = explain(counting(f"{prefix}:{family},", count - 1), "tiletune", "gfx942", op, "f16")
            questions.append(question | {"mask": [*question["mask"], "fields"]})
    return questions


def space_problems() -> list[str]:
    turned = "-t {} -transA {} -transB {} -g {} -m {} -n {} -k {}".format
    heads = "-num_heads_q 32 -num_heads_kv 8"
    return [
        *(gemm(4096, 4096, 4096, dtype) for dtype in ("f16", "bf16", "f32", "i8", "fp8")),
        *(gemm(16, 4096, 14336, dtype) for dtype in ("f16", "i8", "fp8")),
        gemm(512, 1024, 1024, "fp8_bf8", "-out_datatype bf16 -scales row -fast_accum true"),
        gemm(512, 1024, 1024, "e5m2fnuz"),
        turned("f16", "true", "false", 1, 1024, 768, 3072),
        turned("bf16", "false", "false", 1, 127, 41, 43),
        turned("f32", "true", "true", 24, 384, 384, 64),
        turned("f16", "false", "false", 1, 1, 256, 32768),
        *(attention(4096, 4096, 128, dtype, f"{heads} -causal true") for dtype in ("f16", "bf16", "fp8")),
        *(attention(384, 384, 64, dtype) for dtype in ("f16", "f32", "i8")),
        attention(1, 8192, 128, "f16", heads),
        attention(1024, 77, 40, "f16", "-with-attn-bias true -with-attn-scale true"),
        attention(2048, 2048, 256, "f16", "-sliding_window_size 256 -return_lse true"),
        "-t f16 -transQ true -transK false -transV true -transO true -g 3 -seq_len_q 100 -seq_len_k 300"
        " -head_dim_qk 192 -head_dim_v 128",
    ]


def spaces() -> list[Json]:
    questions = [*SERVE_EMPTY]
    for arch in ARCHES:
        for op, dtype in itertools.product(("gemm", "attention"), ("f16", "f32", "i8", "fp8")):
            questions.append(get("/v1/quick-tune", arch=arch, op=op, dtype=dtype, no_merge=True))
    devices = [{"arch": arch} for arch in ARCHES]
    questions += [{"kind": "space", "params": d | {"problem": p}} for d in devices for p in space_problems()]
    # The device's size orders a space too.
    for device in ({"arch": "gfx942", "cus": "80", "chiplets": "4"}, {"arch": "sm_90", "cus": "114"}):
        questions += [{"kind": "space", "params": device | {"problem": p}} for p in space_problems()[::5]]
    others = (
        "gfx900 gfx906 gfx90c gfx940 gfx941 gfx1010 gfx1031 gfx1032 gfx1036 gfx1101 gfx1102 gfx1103 gfx1150"
    )
    others += " gfx1151 gfx1200 sm_75 sm_86 sm_87 sm_100 sm_103 sm_120 sm_121"
    questions += [
        http("POST", "/v1/best", body={"arch": a, "problems": space_problems()[::2]}) for a in others.split()
    ]
    asks = [{"ask": "describe"}, *({"ask": "space", "problem": problem} for problem in space_problems())]
    return [*questions, {"kind": "worker", "asks": asks, "mask": ["device", "build", "reason"]}]


def applicability(session: Session) -> list[Json]:
    """Configs from one arch and problem, tried on it and on others, and with one field changed."""
    draw = random.Random(0)
    questions = []
    for arch, problem in itertools.product(ARCHES, space_problems()):
        configs = output_of(session, "list", "--arch", arch, "--size", "10000", "--problem", problem).split()
        kin = [each for each in space_problems() if ("-seq" in each) == ("-seq" in problem)]
        tries = [(arch, problem, draw.choice(configs)), (draw.choice(ARCHES), problem, draw.choice(configs))]
        tries += [(arch, draw.choice(kin), draw.choice(configs)) for _ in range(2)]
        for _ in range(4):
            fields = draw.choice(configs).split(",")
            index = draw.randrange(1, len(fields))
            fields[index] = str(draw.choice([0, 1, int(fields[index]) + 1, 2 * int(fields[index])]))
            tries.append((arch, problem, ",".join(fields)))
        questions += [
            get("/v1/explain", view="applies", arch=a, problem=p, perfconfig=c) for a, p, c in tries
        ]
    for arch, problem in itertools.product(("cpu", "gfx942", "sm_90"), GEMM_VARIANTS + SERVING_AND_FUSED):
        configs = output_of(session, "list", "--arch", arch, "--size", "10000", "--problem", problem).split()
        questions += [
            get("/v1/explain", view="applies", arch=arch, problem=problem, perfconfig=config)
            for config in configs[:: len(configs) // 4 + 1]
        ]
    return questions


def tables(source: Path) -> list[Json]:
    draw = random.Random(0)
    snapshot = gzip.decompress(next((source / "db").rglob("sm_90.snapshot.gz")).read_bytes()).decode()
    measured = [line.split("\t")[1] for line in snapshot.splitlines() if line.startswith("problem\t")][::8]
    twins = [problem.replace("bf16", "f16") for problem in measured if "-t bf16" in problem][::4]
    suites = sorted((source / "scripts/bench/suites").glob("*.txt"))
    unseen = [line for path in suites for line in path.read_text().splitlines() if line.startswith("-")]
    for _ in range(60):
        m, n, k = (round(2 ** draw.uniform(0, 11)) * draw.choice((1, 8, 8)) for _ in range(3))
        unseen.append(gemm(m, n, k, draw.choice(("f16", "bf16", "f32", "i8", "e4m3"))))
        unseen.append(attention(m, n, draw.choice((64, 80, 128, 256)), draw.choice(("f16", "bf16", "e4m3"))))
    questions = [*SERVE_EMPTY]
    questions += [get("/v1/best", arch="sm_90", problem=each) for each in measured + twins + unseen]
    questions += [
        get("/v1/quick-tune", view="digest", arch="sm_90", problem=p) for p in measured[::4] + unseen
    ]
    types = ("f16", "bf16", "f32", "i8", "e4m3", "e5m2")
    for options in ({}, {"cus": 114}, {"no_merge": True}, {"no_splitk": True}, {"build": "1+older"}):
        for op, dtype in itertools.product(("gemm", "attention"), types):
            questions.append(get("/v1/quick-tune", arch="sm_90", op=op, dtype=dtype, **options))
        questions += [get("/v1/best", arch="sm_90", problem=p, **options) for p in twins[::5] + unseen[::20]]
    return questions

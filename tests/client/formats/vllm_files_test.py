"""Import and export of vLLM's and SGLang's config files, through the commands. Every time is made up."""

import gzip
import http.server
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SAMPLES = HERE.parents[3] / "shared/data/serving/vllm"
LADDER = [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096]
H100 = "NVIDIA H100 80GB HBM3"
STEM = "E=8,N=512,device_name=NVIDIA_H100_80GB_HBM3"
NAME = f"{STEM}.json"
DOWN = f"{STEM}_down.json"


def tuned(tiles: dict[int, int], **more: object) -> str:
    """As vLLM's tuner writes it."""
    body = {tokens: {"BLOCK_SIZE_M": m, "BLOCK_SIZE_N": 128, **more} for tokens, m in tiles.items()}
    return json.dumps(body, indent=4) + "\n"


def layer(*token_counts: int, flags: str = "-hidden 1024 -topk 2 -t bf16") -> list[str]:
    return [f"-op fused_moe -E 8 -N 512 -M {tokens} {flags}" for tokens in token_counts]


def contents(folder: Path) -> dict[str, str]:
    return {path.name: path.read_bytes().decode() for path in folder.glob("*")}


class Commands(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def tiletune(self, *words: str | Path, status: int = 0, stdin: str = "") -> str:
        done = subprocess.run(
            [os.environ["TILETUNE"], *words],
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=self.folder,
            env=os.environ | {"TILETUNE_DB": "tuning.db", "TILETUNE_LOCK_DIR": str(self.folder)},
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def write(self, files: dict[str, str], folder: str = "in") -> str:
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.folder / folder / name).write_bytes(text.encode())
        return folder

    def sweep(self, problems: list[str], *runner: str) -> None:
        command = shlex.join(
            [sys.executable, str(HERE / "fixtures/moe_runner.py"), *(runner or ("vllm", "sm_90", H100))]
        )
        self.tiletune("sweep", "-", "--space", "full", "--runner", command, stdin="\n".join(problems))

    def export(self, consumer: str = "vllm", *options: str, status: int = 0) -> dict[str, str]:
        """The files. What the command printed is in `said`."""
        out = Path(tempfile.mkdtemp(dir=self.folder)) / "out"
        self.said = self.tiletune("export", "--format", consumer, "--out", out, *options, status=status)
        return contents(out)

    def column(self, text: str, key: str = "BLOCK_SIZE_M") -> dict[int, Any]:
        return {int(tokens): config[key] for tokens, config in json.loads(text).items()}


class RoundTrips(Commands):
    def test_the_samples(self) -> None:
        if not SAMPLES.exists():
            self.skipTest("no shared data")
        self.tiletune("import", SAMPLES)
        self.assertEqual(self.export(), contents(SAMPLES))

    def test_every_kind_of_name_and_layout(self) -> None:
        usual = tuned({1: 16, 64: 32})
        vllm = {
            NAME: usual,
            f"{STEM},dtype=float32.json": tuned({512: 64, 8: 16, 9000: 128}, num_ctas=2, LATER_KEY=0),
            f"{STEM},dtype=fp8_w8a8,block_shape=[128,64].json": json.dumps(json.loads(usual), indent=2),
            f"{STEM},dtype=int4_w4a16.json": json.dumps(
                {"triton_version": "3.5.0", **json.loads(usual)}, indent=4
            ),
            "E=8,N=512,device_name=AMD_Radeon_Graphics.json": tuned({1: 16}, waves_per_eu=0),
            "N=512,K=64,device_name=NVIDIA_A100-SXM4-80GB,dtype=int8_w8a8,block_shape=[128,128].json": usual,
        }
        sglang = {
            NAME: tuned({1: 64}),
            DOWN: tuned({1: 64}, USE_TMA=True),
            f"{STEM},dtype=fp8_w8a8,block_shape=[128, 128].json": usual,
            f"{STEM},dtype=fp8_w8a8,per_channel_quant=True.json": usual,
            f"{STEM},dtype=fp8_w8a8,per_channel_quant=True_down.json": tuned({1: 16, 64: 32}, USE_TMA=False),
        }
        gemm = {"N=512,K=7168,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128, 128].json": usual}
        self.write(vllm | gemm | {"README": "Not a config file.", "other.json": "{}"})
        self.write(sglang, "in/configs/triton_3_4_0")
        self.tiletune("import", "in")
        self.assertEqual(self.export("vllm"), vllm)
        self.assertEqual(self.export("sglang"), sglang | gemm)
        self.assertNotIn("tiletune:", self.said)

    def test_an_entry_answers_without_a_time(self) -> None:
        self.tiletune("import", self.write({NAME: tuned({1: 16, 64: 32})}), "--hidden", "1024", "--topk", "2")
        query = ("best", "--kernels", "vllm", "--arch", "sm_90", "--name", H100, "--json", "--problem")
        answer = json.loads(self.tiletune(*query, *layer(64)))
        self.assertEqual(
            (answer["match"], answer["config"]), ("exact", {"BLOCK_SIZE_M": 32, "BLOCK_SIZE_N": 128})
        )
        self.assertIsNone(answer.get("nanoseconds"))

    def test_each_of_sglangs_folders_is_a_build(self) -> None:
        old, new = {NAME: tuned({1: 16, 2: 16})}, {NAME: tuned({1: 32})}
        self.write(old, "configs/triton_3_2_0")
        self.write(new, "configs/triton_3_4_0")
        self.tiletune("import", "configs")
        self.assertEqual(self.export("sglang"), new)
        self.assertEqual(self.export("sglang", "--build", "triton_3_2_0"), old)

    def test_a_retuned_file_replaces_the_first(self) -> None:
        retuned = {NAME: tuned({64: 64, 1: 32})}
        self.tiletune("import", self.write({NAME: tuned({1: 16, 64: 32})}))
        self.assertIn("--replace", self.tiletune("import", self.write(retuned)))
        self.tiletune("import", "in", "--replace")
        self.assertEqual(self.export(), retuned)

    def test_resaved_files_are_the_same_import(self) -> None:
        text = tuned({1: 16, 64: 32})
        self.tiletune("import", self.write({NAME: text}))
        (self.folder / NAME).write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
        (self.folder / f"{NAME}.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
        self.assertEqual(self.tiletune("import", NAME, f"{NAME}.gz").count("0 added, 2 already stored"), 2)

    def test_the_other_consumer_gets_its_own_name_and_keys(self) -> None:
        body = {"triton_version": "3.5.0", **json.loads(tuned({1: 16}, SPLIT_K=1))}
        self.tiletune("import", self.write({f"{STEM},block_shape=[128,128].json": json.dumps(body)}))
        self.assertEqual(self.export("sglang"), {f"{STEM},block_shape=[128, 128].json": tuned({1: 16})})
        self.assertIn("left out 'SPLIT_K'", self.said)
        self.assertIn("from the kernel set 'vllm'", self.said)


class MeasuredResults(Commands):
    def test_the_ladder_is_filled_by_prediction(self) -> None:
        self.sweep(layer(8, 64, 1024, 5000))
        tiles = self.column(self.export()[NAME])
        self.assertEqual(list(tiles), [*LADDER, 5000])
        self.assertEqual(
            [tiles[tokens] for tokens in (1, 8, 48, 64, 96, 512, 4096)], [16, 16, 64, 64, 64, 256, 256]
        )
        predicted = "1, 2, 4, 16, 24, 32, 48, 96, 128, 256, 512, 1536, 2048, 3072, 4096"
        self.assertIn(f"4 measured, 15 predicted (M = {predicted})", self.said)
        self.assertNotIn("tiletune:", self.said)

    def test_a_prediction_has_run_on_its_own_layer(self) -> None:
        self.sweep(
            layer(1) + [f"-op fused_moe -E 9 -N 512 -M {m} -hidden 256 -topk 2 -t bf16" for m in LADDER]
        )
        files = self.export()
        self.assertEqual(set(self.column(files[NAME], "BLOCK_SIZE_N").values()), {64})
        self.assertEqual(set(self.column(files[NAME.replace("E=8", "E=9")], "BLOCK_SIZE_N").values()), {256})
        self.assertIn(f"{NAME}: nothing was tuned near M = 24, 32, 48,", self.said)

    def test_an_imported_file_fills_in_what_is_neither_measured_nor_wrong(self) -> None:
        body = json.loads(tuned({1: 128, 2: 128, 8192: 128})) | {
            "4": {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 32}
        }
        self.tiletune("import", self.write({NAME: json.dumps(body)}))
        self.sweep(layer(1))
        columns = self.column(self.export()[NAME], "BLOCK_SIZE_N")
        self.assertEqual([columns[tokens] for tokens in (1, 2, 4, 8192)], [64, 128, 64, 128])
        self.assertIn("2 imported (M = 2, 8192), 1 measured", self.said)

    def test_a_file_for_another_hidden_size_does_not_fill_in(self) -> None:
        self.tiletune("import", self.write({NAME: tuned({2: 128})}), "--hidden", "4096")
        self.sweep(layer(1))
        self.assertEqual(self.column(self.export()[NAME])[2], 16)

    def test_f16_and_bf16_share_a_file(self) -> None:
        self.sweep(layer(1) + layer(256, flags="-hidden 1024 -topk 2 -t f16"))
        self.assertEqual(list(self.export()), [NAME])
        self.assertIn("2 measured", self.said)

    def test_layers_that_share_a_name_are_refused_until_one_is_chosen(self) -> None:
        other = "-hidden 256 -topk 2 -t "
        self.sweep(layer(1) + layer(1, flags=other + "bf16") + layer(1, flags=other + "fp8_w8a8"))
        self.assertEqual(list(self.export(status=2)), [f"{STEM},dtype=fp8_w8a8.json"])
        self.assertIn("one with -hidden 1024 and one with -hidden 256", self.said)
        self.assertEqual(self.column(self.export("vllm", "--hidden", "256")[NAME], "BLOCK_SIZE_N")[1], 256)
        self.assertEqual(self.column(self.export("vllm", "--hidden", "1024")[NAME], "BLOCK_SIZE_N")[1], 64)
        self.assertEqual(self.export("vllm", "--topk", "3", status=1), {})

    def test_devices_that_share_a_name_are_refused_until_one_is_chosen(self) -> None:
        self.sweep(layer(1))
        self.sweep(layer(1), "vllm", "gfx942", "MI300X")
        self.assertEqual(len(self.export()), 2)
        self.assertEqual(self.export("vllm", "--device-name", "Any GPU", status=2), {})
        self.assertIn("choose one with --arch", self.said)
        files = self.export("vllm", "--device-name", "Any GPU", "--arch", "gfx942")
        self.assertEqual(list(files), ["E=8,N=512,device_name=Any_GPU.json"])

    def test_only_keys_that_the_consumer_takes_are_written(self) -> None:
        more = "num_warps=4,kpack=2,USE_TMA=True,mode=fast"
        self.sweep(layer(1), "vllm", "sm_90", H100, more)
        self.sweep(layer(1), "vllm", "gfx942", "MI300X", more)
        keys = {name: list(json.loads(text)["1"])[2:] for name, text in self.export().items()}
        self.assertEqual(
            keys, {NAME: ["num_warps"], "E=8,N=512,device_name=MI300X.json": ["num_warps", "kpack"]}
        )
        self.assertIn("left out 'mode', which vllm does not take", self.said)

    def test_a_down_file_takes_the_main_files_block_size(self) -> None:
        self.sweep(
            layer(1, 64) + layer(1, 64, flags="-hidden 1024 -topk 2 -t bf16 -down true"),
            "sglang",
            "sm_90",
            H100,
        )
        files = self.export("sglang")
        self.assertEqual(self.column(files[DOWN]), self.column(files[NAME]))
        self.assertEqual(set(self.column(files[DOWN]).values()), {16, 64})
        self.assertEqual(list(self.export("vllm", status=2)), [NAME])
        self.assertIn("only SGLang's files for experts have -down", self.said)

    def test_a_down_file_that_disagrees_is_refused(self) -> None:
        # They agree at every key, but change their size at different token counts.
        files = {NAME: tuned({1: 16, 100: 64}), DOWN: tuned({1: 16, 60: 64, 100: 64})}
        self.tiletune("import", self.write(files), "--kernels", "sglang")
        self.assertEqual(list(self.export("sglang", status=2)), [NAME])
        self.assertIn("at 31 tokens its BLOCK_SIZE_M is 64, and the main file's is 16", self.said)


class BadInput(Commands):
    def test_bad_names(self) -> None:
        for name, cause in (
            ("moe.json", "it must keep one such as"),
            ("E=8,device_name=X.json", "where ',N=' belongs"),
            ("E=08,N=1,device_name=X.json", "E must be a size, not '08'"),
            ("E=8,N=1,device_name=.json", "the device has no name"),
            (f"{STEM} (1).json", "has a space"),
            (f"{STEM},dtype=bf16.json", "no program looks for dtype=bf16"),
            (f"{STEM},block_shape=[128].json", "block_shape must be a size"),
            (f"{STEM},block_shape=[128,128.json", "no closing bracket"),
            (f"{STEM},H=4096.json", "unknown part ',H=4096'"),
            ("N=1,K=1,device_name=X.json", "where ',dtype=' belongs"),
        ):
            with self.subTest(name):
                self.write({name: tuned({1: 16})})
                self.assertIn(cause, self.tiletune("import", f"in/{name}", status=2))
        self.assertIn("only its name says", self.tiletune("import", "-", stdin=tuned({1: 16}), status=2))

    def test_bad_contents(self) -> None:
        good = '{"1": {"BLOCK_SIZE_M": 16},\n'
        for text, cause in (
            ("", "not valid JSON"),
            (good, ":2: not valid JSON"),
            ("16", "must be an object"),
            ("{}", "has no configs"),
            (good + '"2": ' + "[" * 100_000, "nested too deeply"),
            (good + " " * 300_000, "at most 262144 bytes"),
            (good + '"1": {}}', "the key '1' is given twice"),
            (good + '"01": {"BLOCK_SIZE_M": 16}}', "token count is given twice"),
            (good + '"many": {}}', ":2: entry 'many': its key is not a token count"),
            (good + '"2": 16}', "must be an object of launch parameters"),
            (good + '"2": {"num_warps": 4}}', "has no BLOCK_SIZE_M"),
            (good + '"2": {"BLOCK_SIZE_M": 0}}', "BLOCK_SIZE_M must be a whole number from 1"),
            (good + '"2": {"BLOCK_SIZE_M": 16.5}}', "not '16.5'"),
            (good + '"2": {"BLOCK_SIZE_M": 16, "num_warps": "4"}}', "num_warps must be a whole number"),
            (good + '"2": {"BLOCK_SIZE_M": 16, "a=1,b": 4}}', "is not a parameter's name"),
        ):
            with self.subTest(text[:80]):
                self.assertIn(cause, self.tiletune("import", self.write({NAME: text}), status=2))
        self.assertIn(
            "no measurements", self.tiletune("export", "--format", "vllm", "--out", "out", status=1)
        )
        self.assertIn("1 added, 1 bad", self.tiletune("import", "in", "--skip-bad"))

    def test_misused_options(self) -> None:
        self.assertIn("without config files", self.tiletune("import", self.write({}, "empty"), status=2))
        self.tiletune("import", self.write({NAME: tuned({1: 16})}))
        for options, cause in (
            ("vllm", "name their folder with --out"),
            ("tsv --out out", "only vllm and sglang write a folder"),
            ("tsv --hidden 4", "only vllm and sglang take it"),
            ("vllm --out out --max-version 2", "holds every config"),
            ("vllm --out out --topk 0", "topk"),
        ):
            self.assertIn(cause, self.tiletune("export", "--format", *options.split(), status=2))

    def test_no_text_leads_out_of_the_folder(self) -> None:
        self.sweep(layer(1), "vllm", "sm_90", "../../up")
        for flags in ("-t ../x", "-t f16 -block_shape 1x/../2", "-t f16 -down ../x"):
            self.sweep(layer(1, flags=flags), "vllm", "sm_90", "../../up")
        self.assertEqual(list(self.export(status=2)), ["E=8,N=512,device_name=.._.._up.json"])
        self.assertEqual(self.said.count("not written"), 3)
        for device in ("a\\b", "a,dtype=b", "x" * 300):
            self.assertEqual(self.export("vllm", "--device-name", device, status=2), {})
        self.assertEqual(len(list(self.folder.rglob("*.json"))), 1)

    def test_nor_does_a_daemons_reply(self) -> None:
        class Daemon(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                file = {"name": f"../{NAME}", "text": "{}", "entries": []}
                body = json.dumps({"files": [file], "refusals": [], "warnings": []}).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        with http.server.HTTPServer(("127.0.0.1", 0), Daemon) as daemon:
            threading.Thread(target=daemon.handle_request, daemon=True).start()
            self.export("vllm", "--server", f"http://127.0.0.1:{daemon.server_port}", status=1)
        self.assertIn("is no config file's name", self.said)
        self.assertEqual(list(self.folder.rglob("*.json")), [])

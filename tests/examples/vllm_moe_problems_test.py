"""examples/runners/vllm_moe_problems.py, as a user runs it."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT.parent / "shared/data/serving/hf"
MIXTRAL = {"num_local_experts": 8, "intermediate_size": 14336, "hidden_size": 4096, "num_experts_per_tok": 2}


def run(*words: str | Path, model: object = None) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(model if isinstance(model, str) else json.dumps(model))
        file.flush()
        command = [sys.executable, ROOT / "examples/runners/vllm_moe_problems.py"]
        return subprocess.run(
            [*command, *[file.name] * (model is not None), *words], capture_output=True, text=True
        )


class Problems(unittest.TestCase):
    def test_options_give_the_whole_ladder(self) -> None:
        lines = run(
            "--experts=8", "--intermediate=64", "--hidden=32", "--topk=2", "--ep=2"
        ).stdout.splitlines()
        self.assertEqual(len(lines), 18)
        self.assertEqual(lines[-1], "-op fused_moe -M 4096 -E 4 -N 64 -hidden 32 -topk 2 -t bf16")

    def test_a_model_gives_its_layer(self) -> None:
        done = run("--tp=2", "--tokens=7", model={"text_config": MIXTRAL | {"torch_dtype": "float16"}})
        self.assertEqual(done.stdout, "-op fused_moe -M 7 -E 8 -N 7168 -hidden 4096 -topk 2 -t f16\n")

    def test_what_is_missing_or_does_not_fit_is_named(self) -> None:
        for done, cause in (
            (run("--experts=8"), "give --intermediate"),
            (run("--tp=3", model=MIXTRAL), "3 ranks cannot share"),
            (run(model=MIXTRAL | {"quantization_config": {"quant_method": "awq"}}), "give --type"),
            (run(model=MIXTRAL | {"hidden_size": "wide"}), "'wide' is not a whole number"),
            (run("--block-shape=128x128", model=MIXTRAL), "needs --type fp8_w8a8"),
            (run(model=[]), "is not a model's config.json"),
            (run(model="\n// Mine\n{}"), ":2: JSON allows no comments"),
            (run(model="{"), ":1: not valid JSON"),
        ):
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertIn(cause, done.stderr)

    def test_real_models(self) -> None:
        if not MODELS.exists():
            self.skipTest("no shared data")
        self.assertEqual(
            run(MODELS / "deepseek-ai--DeepSeek-V3_config.json", "--tp=8", "--tokens=1").stdout,
            "-op fused_moe -M 1 -E 256 -N 256 -hidden 7168 -topk 8 -t fp8_w8a8 -block_shape 128x128\n",
        )
        self.assertIn("-E 128 -N 768 -hidden 2048", run(MODELS / "Qwen--Qwen3-30B-A3B_config.json").stdout)
        self.assertIn("give --experts", run(MODELS / "meta-llama--Meta-Llama-3.1-8B_config.json").stderr)

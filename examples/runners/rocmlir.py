#!/usr/bin/env python3
"""A runner around rocMLIR's rocmlir-gen and rocmlir-tuning-driver, for gemm and attention.

    tiletune sweep problems.txt --device all \\
        --runner 'python3 examples/runners/rocmlir.py ~/rocMLIR/build --arch gfx942 --cus 304'

Its flags were checked against rocMLIR's source. It is tested against stand-ins for those tools, and has not
run with the real ones or on an AMD GPU.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import re
import subprocess
from pathlib import Path

from runner import Message, flags_of, serve

# How the flags start that rocmlir-gen does not know: tiletune's own, and the fusions of the compiler's keys.
FOREIGN_FLAGS: tuple[str, ...] = (
    "fast_accum",
    "scales",
    "causal_align",
    "x-",
    "inputFusions",
    "outputFusions",
)
FOREIGN_FLAGS += ("bias", "activation", "gated", "residual", "groups")
CHECK_ON_GPU = ("-pv_with_gpu", "--verifier-keep-perf-config=false")
# The CPU adds in another order, so rocMLIR's own tuner allows it this much more error.
CHECK_ON_CPU = ("-pv", "-relDiff_threshold=0.0001", "-RMS_threshold=0.15")
# The generated test prints three verdicts, on the RMS, the absolute and the relative error.
PASSED = re.compile(r"\[1\s*1\s*1\]")
VERDICT = re.compile(r"\[[01]\s*[01]\s*[01]\]")


class ToolFailed(Exception):
    pass


def run(command: list[str | Path], given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        last_words = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        raise ToolFailed(f"{Path(command[0]).name}: {last_words}")
    return done.stdout


class Rocmlir:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.tools: Path = options.folder / "bin"
        self.llvm: Path = options.folder / "external/llvm-project/llvm"
        self.is_right = functools.cache(self.verify)

    @functools.cached_property
    def times_by_budget(self) -> bool:
        """Newer drivers launch a kernel for --rep milliseconds, and ignore --num-iterations."""
        command: list[str | Path] = [self.tools / "rocmlir-tuning-driver", "--help"]
        usage = subprocess.run(command, input=b"", capture_output=True, check=False).stdout
        return re.search(rb"-rep\b", usage) is not None

    def generate(self, problem: str, *more: str) -> str:
        flags = flags_of(problem)
        command: list[str | Path] = [self.tools / "rocmlir-gen", "--arch", self.options.arch]
        command += ["--num_cu", str(self.options.cus)]
        if self.options.chiplets:
            command += ["--num_chiplets", str(self.options.chiplets)]
        command += ["-operation", "attention" if "seq_len_q" in flags else "gemm"]
        # The key's flag is no option of rocmlir-gen.
        if flags.pop("supportsSplitK", "true") == "false":
            command.append("-disable-split-k-for-tuning")
        # LLVM's tools read a boolean only after an equals sign.
        command += [f"-{name}={value}" if value else f"-{name}" for name, value in flags.items()]
        return run([*command, *more])

    def verify(self, problem: str, perfconfig: str) -> bool:
        # rocmlir-gen has no reference attention for the GPU.
        on_gpu = self.options.verify == "gpu" and "seq_len_q" not in flags_of(problem)
        check = CHECK_ON_GPU if on_gpu else CHECK_ON_CPU
        test = self.generate(problem, *check, "-print-verify-results=summary", f"--perf_config={perfconfig}")
        libraries = [
            self.llvm / "lib/libmlir_rocm_runtime.so",
            self.options.folder / "lib/libconv-validation-wrappers.so",
            self.llvm / "lib/libmlir_runner_utils.so",
            self.llvm / "lib/libmlir_c_runner_utils.so",
        ]
        shared = "--shared-libs=" + ",".join(map(str, libraries))
        compiled = run([self.tools / "rocmlir-driver", "-c"], test)
        verdict = run([self.llvm / "bin/mlir-runner", "-O2", shared, "--entry-point-result=void"], compiled)
        verdicts = VERDICT.findall(verdict)
        if not verdicts:
            raise ToolFailed("mlir-runner printed no verdict")
        return all(PASSED.match(each) for each in verdicts)

    def describe(self, _: Message) -> Message:
        options = self.options
        build = (
            options.build
            or hashlib.sha256((self.tools / "rocmlir-tuning-driver").read_bytes()).hexdigest()[:12]
        )
        device = {
            "arch": options.arch,
            "cus": options.cus,
            "chiplets": options.chiplets,
            "name": options.name,
        }
        method = "tuning-driver-budget-median" if self.times_by_budget else "tuning-driver-median"
        return {"kernels": "rocmlir", "build": build, "method": method, "device": device}

    def space(self, ask: Message) -> Message:
        flags = flags_of(ask["problem"])
        is_foreign = any(name.startswith(FOREIGN_FLAGS) for name in flags)
        if is_foreign or not ("seq_len_q" in flags or "out_datatype" in flags):
            return {"perfconfigs": [], "reason": "this runner takes rocMLIR's gemm and attention"}
        try:
            # The quick list goes first, as the default and as the first configs of a quick sweep.
            kinds = ("quick", self.options.tuning_space)
            lists = [self.generate(ask["problem"], f"--emit-tuning-space={kind}").split() for kind in kinds]
        except ToolFailed as failure:
            return {"status": "failed", "reason": str(failure)}
        return {"perfconfigs": list(dict.fromkeys(lists[0] + lists[1]))}

    def measure(self, ask: Message) -> Message:
        problem, perfconfig = ask["problem"], ask["perfconfig"]
        driver: list[str | Path] = [self.tools / "rocmlir-tuning-driver", f"--benchmark-config={perfconfig}"]
        driver += ["--use-median", "--sleep-us=100"]
        if not self.times_by_budget:
            driver += [f"--num-iterations={max(10, ask['samples'])}", "--warmup-iterations=1"]
        try:
            # The line is the perfconfig, perhaps some statistics, and the time, with tabs between them.
            time = run(driver, self.generate(problem)).strip().split("\t")[-1]
            if time == "N/A":
                return {"status": "inapplicable", "reason": "rocmlir-tuning-driver says so"}
            if not self.is_right(problem, perfconfig):
                return {"status": "wrong", "reason": "it fails the test that rocmlir-gen generates"}
            return {"status": "ok", "nanoseconds": [float(time)]}
        except (ToolFailed, ValueError) as failure:
            is_out_of_memory = "out of memory" in str(failure).lower()
            return {"status": "busy" if is_out_of_memory else "failed", "reason": str(failure)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="rocMLIR's build folder")
    parser.add_argument("--arch", required=True, help="such as gfx942")
    parser.add_argument("--cus", type=int, required=True, help="the GPU's compute units")
    parser.add_argument("--chiplets", type=int, default=0, help="only if rocmlir-gen has --num_chiplets")
    parser.add_argument("--name", default="", help="the GPU's model")
    parser.add_argument("--build", help="such as rocMLIR's commit (default: a hash of the tuning driver)")
    parser.add_argument("--tuning-space", choices=["quick", "full", "exhaustive"], default="full")
    parser.add_argument(
        "--verify", choices=["gpu", "cpu"], default="gpu", help="where a gemm's reference runs"
    )
    rocmlir = Rocmlir(parser.parse_args())
    serve(describe=rocmlir.describe, space=rocmlir.space, measure=rocmlir.measure)


if __name__ == "__main__":
    main()

"""Builds tiletune's wheel with CMake (PEP 517).

It needs no other Python package, so `pip install` works on machines without a package index. The setting
`build-dir` names a build folder to use again: pip install --config-settings build-dir=$PWD/build .

This wheel uses the system's libraries. portable.py builds one that carries them.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Settings = dict[str, str] | None


def version() -> str:
    return str(re.findall(r"project\(tiletune VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


def _metadata() -> str:
    return (
        f"Metadata-Version: 2.1\nName: tiletune\nVersion: {version()}\nLicense: MIT\n"
        "Summary: Autotuned gemm and attention kernels, and the service that tunes them\n"
        "Requires-Python: >=3.10\n"
    )


def install(build: Path, prefix: Path) -> None:
    if not (build / "CMakeCache.txt").exists():
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DTILETUNE_TESTS=OFF", "-DCMAKE_INSTALL_LIBDIR=lib"]
        if (
            not shutil.which("cmake")
            or subprocess.run(["cmake", "-S", ROOT, "-B", build, *options]).returncode
        ):
            raise SystemExit(
                "A system package is missing. `scripts/setup build` in a clone installs them all."
            )
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    targets = ["tiletune_cli", "tiletune_shared", "tiletune-onnx"]
    subprocess.run(["cmake", "--build", build, "--parallel", jobs, "--target", *targets], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", prefix, "--strip"], check=True)


def contents(prefix: Path) -> dict[str, Path]:
    """The program, its module and the CMake package keep their places, under the environment's prefix."""
    name = f"tiletune-{version()}"
    package = prefix / "lib/python3/dist-packages"
    files = {str(path.relative_to(package)): path for path in package.rglob("*") if path.is_file()}
    files["tiletune/libtiletune.so"] = next(prefix.rglob("libtiletune.so")).resolve()
    files[f"{name}.data/scripts/tiletune"] = prefix / "bin/tiletune"
    for path in prefix.rglob("*"):
        place = path.relative_to(prefix)
        if (
            path.is_file()
            and not {"bin", "python3", "systemd"} & set(place.parts)
            and path.name != "libtiletune.so"
        ):
            files[f"{name}.data/data/{place}"] = path
    files[f"{name}.dist-info/LICENSE"] = ROOT / "LICENSE"
    return files


def _record(wheel: zipfile.ZipFile) -> str:
    lines = []
    for entry in wheel.infolist():
        digest = base64.urlsafe_b64encode(hashlib.sha256(wheel.read(entry)).digest()).rstrip(b"=").decode()
        lines.append(f"{entry.filename},sha256={digest},{entry.file_size}\n")
    return "".join(lines)


def write_wheel(folder: Path, platform: str, files: dict[str, Path]) -> Path:
    name = f"tiletune-{version()}"
    tag = f"py3-none-{platform}"
    path = folder / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for place, source in sorted(files.items()):
            wheel.write(source, place)
        wheel.writestr(f"{name}.dist-info/METADATA", _metadata())
        wheel.writestr(
            f"{name}.dist-info/WHEEL",
            f"Wheel-Version: 1.0\nGenerator: tiletune\nRoot-Is-Purelib: false\nTag: {tag}\n",
        )
        wheel.writestr(f"{name}.dist-info/RECORD", _record(wheel) + f"{name}.dist-info/RECORD,,\n")
    return path


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / "prefix"
        install(Path((config_settings or {}).get("build-dir", Path(scratch) / "build")), prefix)
        return write_wheel(Path(wheel_directory), platform, contents(prefix)).name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    name = f"tiletune-{version()}"
    path = Path(sdist_directory) / f"{name}.tar.gz"
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True, text=True)
    with tarfile.open(path, "w:gz") as archive, tempfile.TemporaryDirectory() as scratch:
        for file in filter(None, tracked.stdout.split("\0")):
            archive.add(ROOT / file, f"{name}/{file}")
        (Path(scratch) / "PKG-INFO").write_text(_metadata())
        archive.add(Path(scratch) / "PKG-INFO", f"{name}/PKG-INFO")
    return path.name

"""The .deb, the wheels and the tarball, used from outside the checkout.

With TILETUNE_DEEP=1, pip also builds the last commit from its git URL, which takes minutes. The Python script
runs a kernel if TILETUNE_TORCH_PYTHON names a Python with PyTorch, or if this one has it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, HERE, MINE, ROOT, gemm, is_sanitized, runner, serving, tiletune

pytestmark = pytest.mark.skipif(is_sanitized(), reason="a sanitizer's build is not for installing")

PROBLEM = gemm(48, dtype="f32")
TORCH_PYTHON = os.environ.get("TILETUNE_TORCH_PYTHON", sys.executable)
SCRIPT = """
import torch, tiletune
product = tiletune.gemm(torch.full((48, 64), 2.0), torch.full((64, 64), 3.0))
[plan] = tiletune.plans()
print(plan.match, plan.perfconfig, int(product[-1, -1]))
"""


# What a distribution must bring.
SYSTEM_LIBRARIES = r"ld-linux.*|lib(c|m|pthread|stdc\+\+|gcc_s)\.so.*"


def run(*words: str | Path, **environment: str) -> str:
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_installation(prefix: Path, packages: Path, work: Path) -> None:
    program = prefix / "bin/tiletune"
    model = ROOT / "tests/db/formats/fixtures/bert_plain.onnx"
    assert (
        "-seq_len_q"
        in tiletune("problems", model, "--dim", "batch=1", "--dim", "sequence=8", program=program).stdout
    )
    with serving(work / "test.db", "--device", "cpu", command=(program,)) as daemon:
        tiletune("sweep", "--server", daemon.url, "--evals", "3", "--problem", PROBLEM, program=program)
        expected = [
            "exact",
            daemon.get("/v1/best", arch="cpu", problem=PROBLEM).json["perfconfig"],
            str(2 * 3 * 64),
        ]
        run(
            "cmake",
            "-S",
            HERE / "fixtures/consumer",
            "-B",
            work / "consumer",
            f"-DCMAKE_PREFIX_PATH={prefix}",
        )
        run("cmake", "--build", work / "consumer")
        assert run(work / "consumer/consumer", TILETUNE_SERVER=daemon.url).split() == expected

        places = {"PYTHONPATH": str(packages), "TILETUNE_SERVER": daemon.url}
        version = run(
            sys.executable, "-c", "import tiletune; print('tiletune', tiletune.version())", **places
        )
        assert version == tiletune("--version", program=program).stdout
        if subprocess.run([TORCH_PYTHON, "-c", "import torch"], capture_output=True).returncode != 0:
            pytest.skip("all passed but the last step, which needs PyTorch; run scripts/fetch-pytorch")
        assert run(TORCH_PYTHON, "-c", SCRIPT, **places).split() == expected


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_debian_package(tmp_path: Path) -> None:
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("tiletune_*.deb")
    assert "libsqlite3" in run("dpkg-deb", "--field", package, "Depends")
    assert "libmuparser" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    assert (prefix / "lib/systemd/system/tiletune.service").exists()
    check_installation(prefix, prefix / "lib/python3/dist-packages", tmp_path)


def test_python_finds_a_library_that_was_installed_in_another_folder(tmp_path: Path) -> None:
    """A build is configured as Debian's /usr or Fedora would be, and takes this one's binaries."""
    build = tmp_path / "build"
    folder = "lib/x86_64-linux-gnu"
    run("cmake", "-S", ROOT, "-B", build, "-DTILETUNE_TESTS=OFF", f"-DCMAKE_INSTALL_LIBDIR={folder}")
    for binary in (BUILD / "tiletune", BUILD / "tiletune-onnx.so", *BUILD.glob("libtiletune.so*")):
        shutil.copy(binary, build, follow_symlinks=False)
    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "my tools")
    script = "import tiletune; tiletune.version(); print(open('/proc/self/maps').read())"
    packages = str(prefix / "lib/python3/dist-packages")
    maps = run(sys.executable, "-c", script, PYTHONPATH=packages, TILETUNE_LIBRARY="")
    assert f"{prefix.resolve()}/{folder}/libtiletune.so.0" in maps


@pytest.mark.parametrize("source", ["build folder", "git URL"])
def test_the_wheel(tmp_path: Path, source: str) -> None:
    if source == "git URL" and not os.environ.get("TILETUNE_DEEP"):
        pytest.skip("it builds everything again; set TILETUNE_DEEP=1")
    prefix = tmp_path / "environment"
    run(sys.executable, "-m", "venv", prefix)
    wanted = (
        [f"git+{ROOT.as_uri()}"]
        if source == "git URL"
        else [f"--config-settings=build-dir={BUILD}", str(ROOT)]
    )
    run(prefix / "bin/pip", "install", "--no-index", "--no-cache-dir", *wanted)
    check_installation(prefix, next(prefix.glob("lib/python*/site-packages")), tmp_path)


def libraries_of(process: int) -> set[Path]:
    return set(
        map(Path, re.findall(r" (/.*\.so[.\d]*)$", Path(f"/proc/{process}/maps").read_text(), re.MULTILINE))
    )


def check_that_it_carries_its_libraries(prefix: Path, packages: Path, work: Path) -> None:
    def foreign(libraries: set[Path]) -> list[Path]:
        outside = [path for path in libraries if not path.is_relative_to(prefix)]
        return [path for path in outside if not re.fullmatch(SYSTEM_LIBRARIES, path.name)]

    with serving(
        work / "carried.db", "--runner", runner("one"), command=(prefix / "bin/tiletune",)
    ) as daemon:
        daemon.sweep([gemm(m) for m in range(1, 17)])
        assert daemon.send("POST", "/v1/train").status == 200
        assert daemon.get("/v1/quick-tune", **MINE, op="gemm", dtype="f16", cover=0.8).status == 200
        loaded = libraries_of(daemon.process.pid)
    # Covers are solved in a child process, so the dynamic loader is asked what one opens.
    trace = work / "loader"
    cover = ("list", "--db", work / "carried.db", "--kernels", "mine", "--arch", "gfx942", "--op", "gemm")
    run(
        prefix / "bin/tiletune",
        *cover,
        "--dtype",
        "f16",
        "--cover",
        "0.8",
        LD_DEBUG="libs",
        LD_DEBUG_OUTPUT=str(trace),
    )
    for log in work.glob("loader.*"):
        loaded |= {
            Path(path).resolve() for path in re.findall(r"calling init: (/\S+\.so\S*)", log.read_text())
        }
    assert {"libxgboost", "libCbcSolver"} <= {path.name.split(".")[0] for path in loaded}
    assert [path for path in foreign(loaded) if not re.match("lib(cuda|amdhip)", path.name)] == []

    for binary in (next(prefix.rglob("tiletune-onnx.so")), *prefix.rglob("libtiletune.so")):
        needed = re.findall(r"=> (\S+)", run("ldd", binary.resolve()))
        assert foreign({Path(path).resolve() for path in needed}) == []
    # Python's own modules must go on using the system's libraries.
    versions = "import ssl, sqlite3; print(open('/proc/self/maps').read())"
    maps = run(
        sys.executable, "-c", f"import tiletune; tiletune.version(); {versions}", PYTHONPATH=str(packages)
    )
    for stem in ("libssl", "libsqlite3"):
        assert f"/{stem}.so" in maps and f"/{stem}-" in maps
    assert (prefix / "share/doc/tiletune/licences/libsqlite3-0.txt").read_text()


@pytest.fixture(scope="module")
def portable(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-B", ROOT / "packaging/portable.py", "--build", BUILD, "--out", folder)
    return folder


def test_the_portable_wheel(tmp_path: Path, portable: Path) -> None:
    prefix = tmp_path / "environment"
    run(sys.executable, "-m", "venv", prefix)
    [wheel] = portable.glob("tiletune-*-manylinux_2_*.whl")
    run(prefix / "bin/pip", "install", "--no-index", "--no-cache-dir", wheel)
    packages = next(prefix.glob("lib/python*/site-packages"))
    check_that_it_carries_its_libraries(prefix, packages, tmp_path)
    check_installation(prefix, packages, tmp_path)


def test_the_tarball(tmp_path: Path, portable: Path) -> None:
    [archive] = portable.glob("tiletune-*.tar.gz")
    run("tar", "-xf", archive, "-C", tmp_path)
    prefix = tmp_path / archive.name.removesuffix(".tar.gz")
    check_that_it_carries_its_libraries(prefix, prefix / "lib/python3/dist-packages", tmp_path)

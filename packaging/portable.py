#!/usr/bin/env python3
"""Builds a wheel and a tarball that carry their libraries, and so run on other distributions.

It needs patchelf, and Debian or Ubuntu, whose packages give the libraries' licences.
"""

import argparse
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from wheel_backend import ROOT, contents, install, version, write_wheel

# Every distribution has these, and the GPU drivers need the system's own.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s))\.so")
# The program loads these by name, when it trains a model or finds an exact cover.
LOADED_LATER = ("libxgboost.so", "libCbcSolver.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binary: Path) -> dict[str, Path]:
    """What the binary needs, directly or not, by the names that the loader looks for."""
    found = dict(re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", output_of("ldd", binary), re.MULTILINE))
    if absent := [name for name, path in found.items() if path == "not found"]:
        sys.exit(f"{binary} needs {', '.join(absent)}; run `scripts/setup build`")
    return {name: Path(path).resolve() for name, path in found.items() if not SYSTEM_LIBRARIES.match(name)}


def private_name(name: str, library: Path) -> str:
    """A process has one library of each name. Under the usual one, ours would replace Python's own libssl."""
    return name.replace(".so", f"-{hashlib.sha256(library.read_bytes()).hexdigest()[:8]}.so", 1)


def relink(binary: Path, names: dict[str, str], folder: str) -> None:
    for needed in output_of("patchelf", "--print-needed", binary).split():
        if needed in names:
            output_of("patchelf", "--replace-needed", needed, names[needed], binary)
    output_of("patchelf", "--set-rpath", folder, binary)


def copy_licence(library: Path, folder: Path) -> None:
    # dpkg may know the file under /lib or under /usr/lib.
    package = output_of("dpkg-query", "--search", "*" + str(library).removeprefix("/usr")).split(":")[0]
    folder.mkdir(exist_ok=True)
    shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")


def carry_libraries(prefix: Path) -> None:
    """Copies the libraries into the installation, beside the ONNX module, and makes it use them."""
    program = prefix / "bin/tiletune"
    library = next(prefix.rglob("libtiletune.so")).resolve()
    module = next(prefix.rglob("tiletune-onnx.so"))
    folder = module.parent

    later = {name: Path(output_of("cc", f"-print-file-name={name}").strip()) for name in LOADED_LATER}
    sources: dict[str, Path] = {}
    for binary in (program, library, module, *later.values()):
        sources |= libraries_of(binary)
    names = {name: private_name(name, source) for name, source in sources.items()}
    for name, source in (sources | later).items():
        copy = folder / names.get(name, output_of("patchelf", "--print-soname", source).strip())
        shutil.copyfile(source, copy)
        output_of("patchelf", "--set-soname", copy.name, copy)
        relink(copy, names, "$ORIGIN")
        copy_licence(source.resolve(), prefix / "share/doc/tiletune/licences")
    relink(module, names, "$ORIGIN")
    relink(library, names, "$ORIGIN/tiletune:$ORIGIN/libraries")  # In the prefix, and in the wheel's package.
    relink(program, names, f"$ORIGIN/../{folder.relative_to(prefix)}")


def oldest_glibc(prefix: Path) -> int:
    """The minor version of the oldest glibc that has all the symbols."""
    binaries = [prefix / "bin/tiletune", *prefix.rglob("*.so*")]
    versions = output_of("readelf", "--version-info", *binaries)
    return max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", versions)))


def build_wheel(prefix: Path, out: Path) -> Path:
    """The package gets copies of its own, since only pip knows the way from there to the prefix."""
    files = contents(prefix)
    for name, library in libraries_of(files["tiletune/libtiletune.so"]).items():
        files[f"tiletune/libraries/{name}"] = library
    return write_wheel(out, f"manylinux_2_{oldest_glibc(prefix)}_{platform.machine()}", files)


def build_tarball(prefix: Path, out: Path) -> Path:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        return member

    name = f"tiletune-{version()}-linux-{platform.machine()}"
    path = out / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(prefix, name, filter=owned_by_root)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder to use or make")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder for both files")
    arguments = parser.parse_args()
    for tool in ("patchelf", "dpkg-query"):
        if not shutil.which(tool):
            sys.exit(
                f"{tool} is missing; on Debian or Ubuntu, `scripts/setup build` installs all that is needed"
            )
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch).resolve() / "prefix"
        install(arguments.build, prefix)
        carry_libraries(prefix)
        print(build_wheel(prefix, arguments.out))
        print(build_tarball(prefix, arguments.out))


if __name__ == "__main__":
    main()

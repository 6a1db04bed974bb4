"""pack.py BUILD TOOLKIT BUNDLE: puts all that the checks need on another machine into one folder."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LARGEST_BUNDLE = 64_000_000
# These belong to the other machine's loader.
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|util)\.so")


def run(*command: object) -> str:
    return subprocess.check_output([str(part) for part in command], text=True)


def copy(source: Path, folder: Path, name: str = "") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, folder / (name or source.name)))


def pack_cudiag(build: Path, bundle: Path) -> None:
    command = copy(build / "bin/cudiag", bundle / "bin")
    copy(build / "lib/libcudiag.so", bundle / "lib")
    copy(build / "lib/libcudiag-relay.so", bundle / "lib")
    run("strip", command)
    for name, path in re.findall(r"(\S+) => (/.*) \(0x", run("ldd", build / "bin/cudiag")):
        if not GLIBC.match(name):
            copy(Path(path), bundle / "lib/needed", name)
    # Unlike LD_LIBRARY_PATH, this does not reach the programs under test. Unlike RUNPATH, it covers indirect needs.
    run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/needed", command)


def pack_programs(build: Path, toolkit: Path, bundle: Path) -> None:
    programs = bundle / "programs"
    for source in [*(HERE / "programs").glob("*.*"), ROOT / "tests/scenarios/programs/real_jobs.py"]:
        copy(source, programs)
    nvcc = toolkit / "bin/nvcc"
    with tempfile.TemporaryDirectory() as folder:
        # The simulator compiles no PTX, so its core dumps get their lines from the cubin.
        for name, code in [("portable", "[compute_75,sm_75]"), ("sm_75", "sm_75")]:
            compile_only = ["-c", f"-gencode=arch=compute_75,code={code}", "-o", f"{folder}/{name}.o"]
            run(nvcc, programs / "faults.cu", "-g", "-lineinfo", *compile_only)
        variants = {"shared": ["-cudart", "shared"], "static": []}
        if (build / "sim/lib/libcudart_static.a").exists():
            variants["static-simulated"] = [f"-L{build}/sim/lib"]  # NVIDIA's needs a real driver
        for name, linking in variants.items():
            run(nvcc, "--no-device-link", f"{folder}/portable.o", *linking, "-o", programs / f"faults-{name}")
        run(nvcc, "--no-device-link", f"{folder}/sm_75.o", "-cudart", "shared", "-o", programs / "faults-sm_75")

    (ptx,) = re.findall(r'R"ptx\((.*)\)ptx"', (ROOT / "cli/selftest/kernels.hpp").read_text(), re.DOTALL)
    (programs / "kernels.ptx").write_text(ptx)
    for arch in ("sm_75", "sm_90"):
        run(toolkit / "bin/ptxas", f"-arch={arch}", programs / "kernels.ptx", "-o", programs / f"{arch}.cubin")
    for name in ("libcudart.so.13", "libcupti.so.13"):
        found = [path for part in ("lib64", "extras/CUPTI/lib64") if (path := toolkit / part / name).exists()]
        copy(found[0], bundle / "lib/cuda")


def newest_glibc(bundle: Path) -> str:
    binaries = [bundle / "bin/cudiag", *bundle.glob("lib/**/*.so*"), *bundle.glob("programs/faults-*")]
    minors = re.findall(r"Name: GLIBC_2\.(\d+)", run("readelf", "--version-info", *binaries))
    return f"2.{max(map(int, minors))}"


def main(build: Path, toolkit: Path, bundle: Path) -> None:
    if bundle.exists() and not (bundle / "glibc.txt").exists() and (bundle.is_file() or any(bundle.iterdir())):
        sys.exit(f"gpu-check: {bundle} exists and is not a bundle; name a new or empty folder")
    for folder in ("bin", "lib", "programs"):
        shutil.rmtree(bundle / folder, ignore_errors=True)
    bundle.mkdir(parents=True, exist_ok=True)
    (bundle / "glibc.txt").touch()  # marks the folder as a bundle, should packing fail
    for source in sorted(HERE.glob("*.py")):
        if source.name != "pack.py":
            copy(source, bundle)
    pack_cudiag(build, bundle)
    pack_programs(build, toolkit, bundle)
    glibc = newest_glibc(bundle)
    (bundle / "glibc.txt").write_text(glibc)
    size = sum(path.stat().st_size for path in bundle.rglob("*"))
    print(f"gpu-check: packed {bundle}: {size / 1e6:.0f} MB, for glibc {glibc} or newer", file=sys.stderr)
    if size >= LARGEST_BUNDLE:
        sys.exit("gpu-check: that is 64 MB or more; pack an optimised build without sanitizers")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))

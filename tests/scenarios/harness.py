"""Builds the programs in programs/, and runs them with and without cudiag."""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from report_schema import validated
from second_opinion import assert_explain_agrees

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
PROGRAMS = Path(__file__).resolve().parent / "programs"
COMPILED = BUILD / "test-programs"
CUDIAG = BUILD / "bin/cudiag"
SHIM = BUILD / "lib/libcudiag.so"
SIM = BUILD / "sim/lib"
TORCH_PYTHON = ROOT / "scripts/torch-python"
CACHE = Path(os.environ.get("CUDIAG_CACHE", Path.home() / ".cache/cudiag"))
TOOLKIT = Path(os.environ.get("CUDIAG_TOOLKIT", "/usr/local/cuda"))
NVIDIA = CACHE / "torch-2.11.0"  # PyTorch's wheels bring NVIDIA's real libraries
SHARED_INDUCTOR_CACHE = {"TORCHINDUCTOR_CACHE_DIR": COMPILED / "inductor"}  # not where it usually lies
MODES = ["sync", "async", "off"]


def need(path):
    if not path.exists():
        pytest.skip(f"{path} is not installed")
    return path


def real_library(name, environment=NVIDIA):
    return next(need(environment).glob(f"lib/python*/site-packages/nvidia/*/lib/{name}"))


def older_runtime(major):
    return CACHE / f"cuda{major}/nvidia/cuda_runtime"


@cache
def build(compiler, source, *flags, name=None):
    """Compiles a file of programs/, once for each version of it and of what it is linked with."""
    source = PROGRAMS / source
    command = [str(part) for part in (compiler, "-g", source, *flags)]
    inputs = [source, *sorted(PROGRAMS.glob("*.hpp")), SIM / "libcudart_static.a"]
    key = hashlib.sha256(repr(command).encode() + b"".join(path.read_bytes() for path in inputs)).hexdigest()[:16]
    output = COMPILED / key / (name or source.stem)
    output.parent.mkdir(parents=True, exist_ok=True)
    with (output.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            subprocess.run([*command, "-o", output], check=True)
    return output


def nvcc(source, *flags, archs=("80",), runtime="shared", standard=14, name=None):
    """`runtime` is "shared", "static" (the simulator's) or "real-static" (NVIDIA's). C++17 takes a quarter longer."""
    linking = {"shared": ["-cudart", "shared"], "static": [f"-L{SIM}"], "real-static": []}[runtime]
    codes = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs]
    options = [f"-std=c++{standard}", *codes, *flags]
    if {"-c", "-cubin"}.isdisjoint(flags):  # then the ways to link it share one object
        compiling = [option for option in options if not re.match("-Xlinker=|-shared$", str(option))]
        source = build(TOOLKIT / "bin/nvcc", source, *compiling, "-c", name=f"{Path(source).stem}.o")
    return build(TOOLKIT / "bin/nvcc", source, *linking, *options, name=name)


def cxx(source, *flags, name=None):
    return build("g++", source, "-std=c++20", *flags, f"-isystem{TOOLKIT}/include", "-ldl", "-pthread", name=name)


def library(source, *flags, name=None):
    return cxx(source, "-shared", "-fPIC", *flags, name=name or f"lib{Path(source).stem}.so")


def line_of(source, mark):
    """The number of the line that ends in the comment `<- MARK`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"<- {mark}"))
    return number


def assert_origin(finding, source, mark, exact=True):
    origin = finding["origin"]
    assert (Path(origin["file"]).name, origin["line"], origin["exact"]) == (source, line_of(source, mark), exact)


def fuzz_rounds(usual):
    return usual * int(os.environ.get("CUDIAG_FUZZ_TIMES", "1"))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    findings: list

    @property
    def shown(self):
        return re.findall(r"cudiag: error\[([\w-]+)\]", self.stderr)

    def only_finding(self, cause):
        assert self.shown == [cause], self.stderr
        assert [finding["cause"] for finding in self.findings] == [cause]
        return self.findings[0]


class Machine:
    """A folder to run in, with a temporary folder of its own."""

    def __init__(self, folder):
        self.folder = folder / "work"
        self.temporary = folder / "tmp"
        self.folder.mkdir()
        self.temporary.mkdir()
        ours = "CUDA_|CUDIAG_|LD_|RANK$|SLURM_|PBS_|OMPI_|PMI|WORLD_SIZE|LOCAL_RANK"
        inherited = {name: value for name, value in os.environ.items() if not re.match(ours, name)}
        self.environment = {**inherited, "TMPDIR": str(self.temporary), "CUDIAG_CACHE": str(CACHE)}
        self.environment["PYTHONPATH"] = str(PROGRAMS.with_name("startup"))
        self.environment["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "250"  # or a timeout takes a minute more

    def prepare(self, command, start="run", mode=None, sim="", env=(), flags=()):
        """`start` is "run", "preload" or "plain"; `sim` holds with-sim's options, or is None for no simulator."""
        environment = {**self.environment, **{name: str(value) for name, value in dict(env).items()}}
        # These have no RPATH for a preload to beat, and each process would load seven libraries for nothing.
        preloading = ["--no-preload"] if str(command[0]).startswith((str(COMPILED), sys.executable)) else []
        if start == "run":
            command = [CUDIAG, "run", *(["--mode", mode] if mode else []), *flags, *command]
        elif start == "preload":
            environment["LD_PRELOAD"] = f"{SHIM}:{environment.get('LD_PRELOAD', '')}".rstrip(":")
            environment.update({"CUDIAG_MODE": mode} if mode else {})
        if sim is not None:
            command = [ROOT / "scripts/with-sim", *sim.split(), *preloading, "--", *command]
        return {"args": [str(part) for part in command], "env": environment, "cwd": self.folder}

    def run(self, *command, stdin="", **how):
        done = subprocess.run(
            **self.prepare(command, **how), input=stdin, capture_output=True, text=True, errors="replace", timeout=300
        )
        result = Result(done.returncode, done.stdout, done.stderr, self.findings())
        if result.shown and how.get("start") != "plain":
            assert_explain_agrees(result.stderr, result.shown)
        return result

    def cudiag(self, *arguments):
        result = self.run(CUDIAG, *arguments, start="plain", sim=None)
        if arguments[:1] in (("report",), ("explain",), ("doctor",)) and "json" in arguments and result.stdout:
            validated(result.stdout)
        return result

    def findings(self):
        reports = sorted(self.folder.glob("cudiag-reports/*/report.json"), key=lambda file: file.stat().st_mtime_ns)
        return [finding for report in reports for finding in validated(report.read_text())["findings"]]

    def records(self):
        return sorted(self.temporary.glob("cudiag-*"))

    def assert_healthy(self, result):
        assert result.status == 0, result.stderr
        assert [line for line in result.stderr.splitlines() if re.match("cudiag: (?!watching in)", line)] == []
        assert (list(self.folder.iterdir()), self.records()) == ([], [])

"""`cudiag archs`, held against what nvcc was asked for and against cuobjdump."""

import json
import os
import pty
import re
import subprocess
from collections import Counter

import pytest
from harness import BUILD, CACHE, CUDIAG, NVIDIA, SHIM, TOOLKIT, build, fuzz_rounds, need, real_library

CUOBJDUMP = CACHE / "cuobjdump/bin/cuobjdump"
TARGETS = [
    "-gencode=arch=compute_75,code=sm_75",
    "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]",
    "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]",
    "-gencode=arch=compute_120,code=compute_120",
]
ALL = {"cubin": ["sm_75", "sm_90a", "sm_100f"], "ptx": ["compute_90a", "compute_100f", "compute_120"]}


def compiled(*flags, major=13):
    compiler = TOOLKIT / "bin/nvcc" if major == 13 else need(CACHE / "nvcc12") / "bin/nvcc"
    # CUDA 12's headers clash with the sinpi() that glibc declares from 2.41 on.
    return build(compiler, "one_kernel.cu", "-std=c++14", "-U_GNU_SOURCE", *flags)


def listed(machine, path):
    result = machine.cudiag("archs", "--format", "json", path)
    assert (result.status, result.stderr) == (0, "")
    (binary,) = json.loads(result.stdout)["binaries"]
    return binary


def targets(binary):
    return {"cubin": binary["cubin"], "ptx": binary["ptx"]}


def assert_agrees_with_cuobjdump(binary):
    """Image for image. Its list of files leaves the f out of a cubin's name, though its dump has it."""
    output = subprocess.run([need(CUOBJDUMP), "-lelf", "-lptx", binary["path"]], capture_output=True, text=True).stdout
    kinds = {"cubin": "sm_", "ptx": "compute_"}
    theirs = Counter(kinds[kind] + arch for arch, kind in re.findall(r"\.sm_(\w+)\.(cubin|ptx)$", output, re.M))
    ours = Counter()
    for target, count in binary["images"].items():
        ours[target.removesuffix("f") if target.startswith("sm_") else target] += count
    assert ours == theirs != Counter()


@pytest.fixture(params=[13, pytest.param(12, marks=pytest.mark.large)])
def major(request):
    return request.param


def test_a_program(machine, major):
    assert targets(listed(machine, compiled(*TARGETS, major=major))) == ALL


@pytest.mark.parametrize("form", ["-c", "-dc", "-lib", "-fatbin"])
@pytest.mark.large
def test_each_form_with_compressed_code(machine, form):
    file = compiled(form, "-Xfatbin=-compress-all", *TARGETS[1:3])
    assert targets(listed(machine, file)) == {"cubin": ALL["cubin"][1:], "ptx": ALL["ptx"][:2]}


@pytest.mark.parametrize("arch", ["80", "90a", "100f", "120a"])
@pytest.mark.large
def test_a_cubin(machine, major, arch):
    assert targets(listed(machine, compiled("-cubin", f"-arch=sm_{arch}", major=major)))["cubin"] == [f"sm_{arch}"]


def test_ptx_and_a_file_with_no_gpu_code(machine):
    ptx = compiled("-ptx", "-arch=sm_90a")
    result = machine.cudiag("archs", ptx, SHIM)
    assert result.stdout == f"{ptx}\n  cubin  none\n  ptx    compute_90a\n{SHIM}\n  no GPU code\n"


@pytest.mark.large
def test_programs_agree_with_cuobjdump(machine, major):
    for file in compiled(*TARGETS, major=major), compiled("-lib", "-Xfatbin=-compress-all", *TARGETS[1:3], major=major):
        binary = listed(machine, file)
        assert_agrees_with_cuobjdump(binary)
        dump = subprocess.check_output([CUOBJDUMP, file], text=True)
        assert set(re.findall(r"Fatbin elf code:\n=+\narch = (\w+)", dump)) == set(binary["cubin"])


@pytest.mark.large
@pytest.mark.parametrize(
    "find",
    [
        lambda: next(need(NVIDIA).glob("lib/python*/site-packages/torch/lib/libtorch_cuda.so")),
        lambda: real_library("libcublas.so.12", CACHE / "torch-2.10.0"),
        *(lambda name=name: real_library(name) for name in ["libcublas.so.13", "libcudnn_adv.so.9", "libnccl.so.2"]),
    ],
    ids=["pytorch", "cublas12", "cublas13", "cudnn", "nccl"],
)
def test_real_libraries_agree_with_cuobjdump(machine, find):
    assert_agrees_with_cuobjdump(listed(machine, find()))


def samples():
    forms = [[form, "-Xfatbin=-compress-all", *TARGETS[1:3]] for form in ("-c", "-lib", "-fatbin")]
    return [compiled(*flags) for flags in [TARGETS, *forms, ["-cubin", "-arch=sm_90a"]]]


def test_a_cut_file_is_an_error(machine, tmp_path):
    cuts = []
    for number, sample in enumerate(samples()):
        whole = sample.read_bytes()
        for size in [20, 70, len(whole) // 3, len(whole) // 2, len(whole) - 9]:
            cuts.append(tmp_path / f"{number}-{size}")
            cuts[-1].write_bytes(whole[:size])
    result = machine.cudiag("archs", *cuts)
    assert (result.status, result.stdout) == (2, "")
    assert ["cut short" in line for line in result.stderr.splitlines()] == [True] * len(cuts), result.stderr


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "the file is empty"),
        (b"PK\3\4" + bytes(40), "a zip file or a wheel"),
        (b"MZ" + bytes(90), "a Windows program"),
        (b"#!/bin/sh\n", "a script"),
        (b"INPUT(libcudart.so.13)\n", "not an executable, a library"),
        (bytes.fromhex("50ed55ba01001000") + (64).to_bytes(8, "little") + bytes(64), "is damaged"),
    ],
)
def test_a_foreign_file_is_an_error_that_spares_the_others(machine, tmp_path, content, reason):
    (tmp_path / "odd\x1b file").write_bytes(content)
    result = machine.cudiag("archs", "--format", "json", tmp_path / "odd\x1b file", SHIM)
    assert result.status == 2
    assert re.fullmatch(rf"cudiag: cannot read {tmp_path}/odd\\x1b file: .*{reason}.*\n", result.stderr)
    assert [binary["path"] for binary in json.loads(result.stdout)["binaries"]] == [str(SHIM)]


def test_what_is_no_file(machine, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    result = machine.cudiag("archs", tmp_path / "pipe", tmp_path, tmp_path / "absent")
    reasons = [line.split(": ")[2] for line in result.stderr.splitlines()]
    assert [reason[:12] for reason in reasons] == ["it is a pipe", "it is a fold", "No such file"]
    assert (result.status, machine.cudiag("archs").status) == (2, 2)


def on_terminal(command, until=None, **how):
    """Gives what the command wrote to a terminal on its stderr. It is ended once that holds `until`."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, **how)
    os.close(theirs)
    shown = b""
    try:
        while part := os.read(ours, 4096):
            shown += part
            if until and until in shown:
                process.kill()
    except OSError:  # a terminal's way to say that its other end has closed
        pass
    os.close(ours)
    process.wait()
    return shown.decode()


def test_a_long_scan_shows_progress_on_a_terminal(machine, tmp_path):
    many = tmp_path / "many.fatbin"
    many.write_bytes(bytes.fromhex("50ed55ba01001000" + "00" * 8) * 20_000)
    shown = on_terminal([CUDIAG, "archs", *[many] * 1000], b"many.fatbin", env={**machine.environment, "TERM": "xterm"})
    assert re.search(r"\d+% reading many.fatbin", shown)


@pytest.mark.large
def test_fuzzed_binaries(machine):
    rounds = fuzz_rounds(3000)
    files = [
        compiled("-shared", "-Xcompiler=-fPIC", "-cudart=shared"),
        *samples()[1:],
        compiled("-ptx", "-arch=sm_90a"),
    ]
    result = machine.run(
        "setarch", "-R", need(BUILD / "asan/bin/binary_fuzzer"), rounds, 1, *files, start="plain", sim=None
    )
    assert result.status == 0, result.stderr
    accepted = [int(count) for count in result.stdout.split()]
    assert [rounds / 20 < count < rounds for count in accepted] == [True] * len(files)

"""The shim and the record reader under sanitizers, and the shim on aarch64."""

import subprocess

import pytest
from harness import BUILD, SIM, assert_origin, build, cxx, fuzz_rounds, library, need, nvcc

pytestmark = pytest.mark.large


@pytest.fixture(params=["asan", "tsan"])
def sanitized(request, machine):
    """Runs a program under a sanitizer's build of the shim. Any complaint makes the status 66."""
    runtime = subprocess.check_output(["g++", f"-print-file-name=lib{request.param}.so"], text=True).strip()
    preload = f"{runtime}:{need(BUILD / request.param / 'lib/libcudiag.so')}"
    options = dict.fromkeys(["ASAN_OPTIONS", "UBSAN_OPTIONS"], "exitcode=66:detect_leaks=0")
    # A forked child inherits threads that it can never join.
    options["TSAN_OPTIONS"] = "exitcode=66:report_thread_leaks=0"

    def run(*command, mode, sim=""):
        # Set last, to keep it out of bash; and without randomisation, which older sanitizers cannot bear.
        wrapper = ["setarch", "-R", "env", f"LD_PRELOAD={preload}", f"CUDIAG_MODE={mode}"]
        return machine.run(*wrapper, *command, start="plain", sim=f"--no-preload {sim}", env=options)

    return run


@pytest.mark.parametrize("case", ["threads", "fork", "destructors", "reset"])
def test_a_busy_process(machine, sanitized, mode, case):
    machine.assert_healthy(sanitized(nvcc("busy_process.cu"), case, mode=mode))


def test_captures_and_a_fault(sanitized, mode):
    result = sanitized(nvcc("graph.cu"), mode=mode, sim="--fault illegal-address@decode")
    assert (result.status, "Sanitizer" in result.stderr) == (1, False), result.stderr
    assert "illegal-address" in result.stderr or "failed with status 700" in result.stderr


def test_a_fault_among_threads(sanitized, mode):
    result = sanitized(nvcc("two_streams.cu"), mode=mode, sim="--fault illegal-address@slow_culprit")
    assert (result.status, "Sanitizer" in result.stderr) == (1, False), result.stderr


def test_fuzzed_records(machine, tmp_path):
    alone = tmp_path / "libcudiag.so"  # with no cudiag beside it, the shim leaves its record
    alone.write_bytes((BUILD / "lib/libcudiag.so").read_bytes())
    for command, sim in [
        ([nvcc("graph.cu")], "--fault assert@decode"),
        ([nvcc("step.cu", archs=["86"])], ""),
        ([nvcc("failing_calls.cu"), "ordinal"], ""),
        ([cxx("blas.cpp", SIM / "libcublas.so.13", SIM / "libcudart.so.13"), 8], "--fault illegal-address@gemm"),
    ]:
        machine.run(*command, start="plain", sim=sim, env={"LD_PRELOAD": alone, "CUDIAG_MODE": "async"})
    rounds = fuzz_rounds(80)
    fuzzer = need(BUILD / "asan/bin/record_fuzzer")
    result = machine.run("setarch", "-R", fuzzer, rounds, 1, *machine.records(), start="plain", sim=None)
    assert result.status == 0, result.stderr
    assert [int(diagnosed) > rounds / 4 for diagnosed in result.stdout.split()] == [True] * 4


def test_hooks_on_aarch64(machine):
    shim = need(BUILD / "aarch64/lib/libcudiag.so")
    stand_in = build("aarch64-linux-gnu-g++", "odd_library.cpp", "-shared", "-fPIC", name="libodd_library.so")
    program = build("aarch64-linux-gnu-g++", "odd_calls.cpp", stand_in)

    def emulate(preload, *arguments):
        emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_PRELOAD={preload}"]
        return machine.run(*emulator, program, *arguments, start="plain", sim=None)

    native = machine.run(cxx("odd_calls.cpp", library("odd_library.cpp")), start="plain", sim=None)
    assert emulate(shim) == emulate("")
    assert emulate(shim).stdout.splitlines()[:4] == native.stdout.splitlines()[:4]
    emulate(shim, "cudnn")
    assert "error[bad-library-argument]" in machine.cudiag("report").stdout
    assert_origin(machine.findings()[0], "odd_calls.cpp", "describe")

"""Which argument of a launch, a copy, a capture or a cuBLAS call broke which rule. Each has a near miss."""

import re

import pytest
import tomli
from harness import ROOT, SIM, assert_origin, cxx, line_of, nvcc, real_library

SOURCE = "refused_calls.cu"
SHARED = 99 * 1024 - 4096
THREAD_LOCAL = 1


def run(machine, words, **how):
    return machine.run(nvcc(SOURCE), *words.split(), **{"sim": "--gpus sm_80,sm_80", **how})


def blas(machine, what):
    return machine.run(cxx("blas_arguments.cpp", SIM / "libcublas.so.13", SIM / "libcudart.so.13"), what)


@pytest.mark.parametrize(
    ("words", "cause", "facts", "fix"),
    [
        ("block 33", "invalid-launch-config", {"value": 1056, "largest": 1024}, "at or below 1024"),
        ("shared 45057", "too-many-resources", {"value": 45057, "largest": 45056}, "MaxDynamicSharedMemorySize, 45057"),
        (
            f"shared {SHARED + 1}",
            "too-many-resources",
            {"largest": SHARED, "static_shared_bytes": 4096},
            f"most {SHARED}",
        ),
        ("asked 200000", "too-many-resources", {"value": 200000}, "smaller tiles"),
        ("stream 1", "wrong-device", {"owner_device": 0}, "cudaSetDevice(0)"),
        ("copy 4097", "bad-api-argument", {"argument": "the destination", "value": 4097, "largest": 4096}, "most 4096"),
        ("swapped", "bad-api-argument", {"direction": "cudaMemcpyHostToDevice"}, "swap"),
        ("null", "bad-api-argument", {"argument": "the destination", "address": "0x0"}, "was allocated"),
        ("inside 3", "bad-api-argument", {"offset": 12}, "exactly the pointer"),
        ("stale", "use-after-free", {"argument": "the source"}, f":{line_of(SOURCE, 'free')} after"),
        ("twice", "use-after-free", {"argument": "the pointer"}, "once"),
    ],
)
def test_the_broken_limit_is_named(machine, words, cause, facts, fix):
    finding = run(machine, words).only_finding(cause)
    assert facts.items() <= finding["facts"].items()
    assert fix in finding["fixes"][0]


@pytest.mark.parametrize(
    "words",
    [
        "block 32",
        "shared 45056",
        f"asked {SHARED}",
        "stream 0",
        "copy 4096",
        "inside 0",
        "late",
        "capture",
        f"capture-thread {THREAD_LOCAL}",
    ],
)
def test_a_call_at_the_limit_is_not_reported(machine, words):
    machine.assert_healthy(run(machine, words))


def test_too_many_registers(machine):
    finding = run(machine, "registers 1024").only_finding("too-many-resources")
    assert_origin(finding, SOURCE, "registers")
    registers, largest = finding["facts"]["registers"], finding["facts"]["largest"]
    assert registers >= 100
    assert registers * largest <= 65536
    assert run(machine, f"registers {largest}").shown == []


@pytest.mark.parametrize(
    ("what", "call"), [("capture-wait", "cudaStreamSynchronize"), ("capture-thread", "cudaMalloc")]
)
def test_the_call_that_broke_a_capture(machine, start, what, call):
    finding = run(machine, what, start=start).only_finding("capture-violation")
    assert_origin(finding, SOURCE, what)
    facts = finding["facts"]
    assert (facts["call"], facts["thread"] == facts["capture_thread"]) == (call, what == "capture-wait")
    assert facts["capture_begun_at"].endswith(f"{SOURCE}:{line_of(SOURCE, 'begin')}")


def test_a_call_after_shutdown(machine):
    finding = run(machine, "late", sim="--quirk unloads-at-exit").only_finding("call-after-shutdown")
    assert_origin(finding, SOURCE, "late")
    assert "~Buffer" in finding["facts"]["destructor"]


@pytest.mark.parametrize(
    ("what", "summary"),
    [
        ("lda", "lda is 64 and must be at least m, 128"),
        ("transposed-lda", "lda is 16 and must be at least k, 32"),
        ("ldc", "ldc is 16 and must be at least m, 128"),
        ("n", "n is -16 and must not be negative"),
    ],
)
def test_the_cublas_argument_and_its_rule(machine, what, summary):
    assert blas(machine, what).only_finding("bad-library-argument")["summary"] == summary


def test_the_same_leading_dimension_suits_a_transposed_matrix(machine):
    machine.assert_healthy(blas(machine, "transposed"))


@pytest.mark.large
def test_the_cublas_parameters_are_those_of_its_header():
    header = (real_library("libcublas.so.13").parents[1] / "include/cublas_api.h").read_text()
    routines = tomli.loads((ROOT / "analyzers/calls/blas.toml").read_text())["blas"]
    for name, routine in routines.items():
        declarations = re.findall(rf"CUBLASWINAPI\s+cublas[SDCZH]?{name}(?:_v2)?(?:_64)?\(([^)]*)\);", header)
        assert declarations, name
        for declaration in declarations:
            assert re.findall(r"(\w+)(?:\[\])?\s*(?:,|$)", declaration) == routine["parameters"].split(), name


def test_a_status_with_no_cause_still_has_a_meaning_and_a_next_step(machine):
    finding = run(machine, "peer").only_finding("unknown")
    assert finding["evidence"][-1].endswith("each other's memory; the call did nothing, and the process can go on")
    assert "cudaDeviceCanAccessPeer" in finding["fixes"][0]

"""An illegal access, held against the kernel's pointer arguments."""

import pytest
from harness import PROGRAMS, SIM, TORCH_PYTHON, assert_origin, cxx, line_of, nvcc

GPUS = "--gpus sm_80,sm_80 --memory 16G"


def fault(machine, what, cause, quirk="peer-access", kind="illegal-address", **how):
    program = nvcc("pointers.cu", f"-Xlinker={SIM}/libcuda.so.1")
    result = machine.run(program, what, sim=f"{GPUS} --quirk {quirk} --fault {kind}@scale", **how)
    finding = result.only_finding(cause)
    assert_origin(finding, "pointers.cu", "launch")
    return finding


def is_at(place, mark):
    return place.endswith(f"pointers.cu:{line_of('pointers.cu', mark)}")


@pytest.mark.parametrize(
    ("what", "mark"),
    [
        ("freed", "free"),
        ("freed-in-stream", "free in stream"),
        ("unmapped", "unmap"),
        ("owned", "owner ends"),
        ("reset", "reset"),
    ],
)
def test_freed_memory(machine, mode, what, mark):
    finding = fault(machine, what, "use-after-free", mode=mode)
    assert (finding["confidence"], finding["facts"]["argument"]) == ("likely", "argument 2")
    assert is_at(finding["facts"]["freed_at"], mark)


def test_a_host_pointer(machine, start):
    finding = fault(machine, "host", "host-pointer", start=start)
    assert finding["confidence"] == "likely"
    assert "argument 2 (float*)" in finding["evidence"][0]


def test_a_host_pointer_is_legal_where_the_gpu_can_reach_pageable_memory(machine):
    assert "lets the GPU use" in fault(machine, "host", "illegal-address", quirk="pageable-access")["evidence"][0]


@pytest.mark.parametrize("what", ["other-gpu", "mapped-elsewhere"])
def test_another_gpus_memory(machine, what):
    finding = fault(machine, what, "wrong-device")
    assert (finding["confidence"], finding["origin"]["device"], finding["facts"]["owner_device"]) == ("likely", 1, 0)
    assert "cudaSetDevice(0)" in finding["fixes"][0]


def test_a_tensor_past_32_bit_indices(machine):
    finding = fault(machine, "huge", "index-overflow")
    assert (finding["confidence"], finding["facts"]["elements"]) == ("likely", 2**31 + 1)
    assert is_at(finding["facts"]["allocated_at"], "allocate")


@pytest.mark.parametrize(
    "what", ["live", "end", "pinned", "managed", "registered", "in-stream", "mapped", "peer", "large", "null"]
)
def test_a_legal_pointer_is_not_blamed(machine, what):
    finding = fault(machine, what, "illegal-address")
    assert "compute-sanitizer --kernel-name kns=scale" in finding["fixes"][-1]
    assert finding["facts"].get("null_argument") == ("argument 2" if what == "null" else None)
    assert "no allocation" not in finding["evidence"][0]


def test_a_free_after_the_launch_is_not_blamed(machine):
    fault(machine, "freed-later", "illegal-address", mode="async")


@pytest.mark.parametrize(("what", "alignment"), [("odd", 4), ("live", None)])
def test_a_misaligned_pointer(machine, what, alignment):
    finding = fault(machine, what, "misaligned-address", kind="misaligned-address")
    assert finding["facts"].get("alignment") == alignment


@pytest.mark.parametrize("what", ["freed", "host", "other-gpu", "huge"])
def test_an_odd_pointer_that_does_no_harm_is_not_reported(machine, what):
    machine.assert_healthy(machine.run(nvcc("pointers.cu", f"-Xlinker={SIM}/libcuda.so.1"), what, sim=GPUS))


def test_a_host_matrix_given_to_cublas(machine):
    program = cxx("blas_arguments.cpp", SIM / "libcublas.so.13", SIM / "libcudart.so.13")
    finding = machine.run(program, "host", sim="--fault illegal-address@gemm").only_finding("host-pointer")
    assert finding["facts"]["argument"] == "matrix A"


@pytest.mark.large
def test_pytorchs_cache_hides_frees(machine):
    result = machine.run(TORCH_PYTHON, PROGRAMS / "classifier.py", 200, sim="--fault illegal-address@nll_loss_forward")
    assert any("caching allocator" in line for line in result.only_finding("illegal-address")["evidence"])


def test_a_launch_that_waits_for_its_own_fault(machine, mode):
    fault(machine, "live", "illegal-address", mode=mode, env={"CUDA_LAUNCH_BLOCKING": 1})


@pytest.mark.parametrize("how", ["allocation", "ipc", "captured-node", "added-node"])
def test_an_address_that_came_back_is_not_freed_memory(machine, how):
    machine.run(nvcc("reused_address.cu"), how, sim="--fault illegal-address@scale").only_finding("illegal-address")

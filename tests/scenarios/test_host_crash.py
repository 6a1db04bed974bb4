"""Host code that crashes on an address of the GPU's."""

import signal

import pytest
from harness import assert_origin, line_of, nvcc

SOURCE = "touches_gpu_memory.cu"


@pytest.mark.parametrize("runtime", ["shared", "static"])
def test_a_read_has_its_line_and_its_allocation(machine, start, runtime):
    result = machine.run(nvcc(SOURCE, runtime=runtime), "read", start=start)
    finding = result.only_finding("device-pointer-on-host")
    assert_origin(finding, SOURCE, "read")
    assert finding["facts"]["allocated_at"].endswith(f"{SOURCE}:{line_of(SOURCE, 'allocate')}")
    assert "byte 12 of" in finding["evidence"][0]
    assert (result.status, finding["confidence"], machine.records()) == (-signal.SIGSEGV, "certain", [])


def test_a_write_inside_the_c_library_is_traced_to_its_caller(machine):
    finding = machine.run(nvcc(SOURCE), "write").only_finding("device-pointer-on-host")
    assert_origin(finding, SOURCE, "write")
    assert "wrote" in finding["summary"]


def test_freed_memory_is_only_likely(machine):
    finding = machine.run(nvcc(SOURCE), "freed").only_finding("device-pointer-on-host")
    assert (finding["confidence"], "freed_at" in finding["facts"]) == ("likely", True)


@pytest.mark.parametrize(("story", "status"), [("null", -11), ("sent", -11), ("own-handler", 7)])
def test_other_crashes_are_left_alone(machine, start, story, status):
    result = machine.run(nvcc(SOURCE), story, start=start)
    assert (result.status, result.shown, list(machine.folder.iterdir())) == (status, [], [])

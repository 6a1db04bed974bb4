"""Who holds the memory when a request fails."""

import pytest
from fake_system import System
from harness import PROGRAMS, TORCH_PYTHON, assert_origin, line_of, nvcc

SOURCE = "fills_memory.cu"


def test_what_this_process_holds_by_line(machine, start):
    finding = machine.run(nvcc(SOURCE), 6, start=start).only_finding("out-of-memory")
    assert_origin(finding, SOURCE, "more")
    facts = finding["facts"]
    assert (facts["requested_bytes"], facts["held_bytes"], facts["free_bytes"]) == (6 << 30, 3 << 30, 5 << 30)
    parts, once = facts["held_by_site"]
    assert parts.endswith(f":{line_of(SOURCE, 'parts')} (4 allocations)")
    assert once.endswith(f":{line_of(SOURCE, 'once')} (1 allocation)")
    assert "GiB more" in finding["fixes"][0]


def test_a_request_that_just_fits(machine):
    machine.assert_healthy(machine.run(nvcc(SOURCE), 5))


def test_other_processes_by_pid_and_name(machine, start, tmp_path):
    host = System(tmp_path / "root").env
    result = machine.run(nvcc(SOURCE), 2, start=start, sim="--held-by 4194301:jupyter:4G", env=host)
    finding = result.only_finding("memory-held-elsewhere")
    assert (finding["confidence"], finding["facts"]["others_bytes"]) == ("certain", 4 << 30)
    assert "process 4194301 (jupyter)" in finding["facts"]["other_processes"][0]


@pytest.mark.parametrize(
    ("gibibytes", "held"), [(5, "4194301:Xorg:300M"), (6, "4194301:jupyter:4G"), (6, "4194301:jupyter:7G@1")]
)
def test_others_are_not_blamed_when_they_are_not_the_reason(machine, gibibytes, held):
    machine.run(nvcc(SOURCE), gibibytes, sim=f"--gpus sm_80,sm_80 --held-by {held}").only_finding("out-of-memory")


@pytest.mark.large
@pytest.mark.parametrize(("mebibytes", "cause"), [(200, "memory-fragmented"), (500, "out-of-memory")])
def test_fragments_in_pytorchs_cache(machine, mebibytes, cause):
    finding = machine.run(TORCH_PYTHON, PROGRAMS / "fragments.py", mebibytes, sim="--memory 1G").only_finding(cause)
    assert ("expandable_segments" in finding["fixes"][0]) == (cause == "memory-fragmented")
    assert finding["facts"].get("unused_bytes") == (400 << 20 if cause == "memory-fragmented" else None)

"""The bounds on what the shim reads and keeps. Past one, the diagnosis names it."""

import pytest
from harness import nvcc

MIB = (1 << 20) // 8  # of indices


def scatter(machine, kernel, count, position, *slow, **how):
    sim = "--fault assert@scatter_add --duration slow:400"
    result = machine.run(nvcc("scatter_rows.cu"), kernel, count, position, *slow, sim=sim, start="preload", **how)
    finding = result.only_finding("index-out-of-bounds")
    assert (finding["origin"]["exact"], finding["facts"]["limit"]) == (True, 10)
    return result.stderr, finding["facts"]


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("kernel", ["vectorized", "tma"])
def test_the_scatter_kernels_of_pytorch_2_14_are_read(machine, mode, kernel):
    _, facts = scatter(machine, kernel, 100, 7, mode=mode)
    assert (facts["value"], facts["position"]) == (12, 7)


def test_sync_finds_the_last_value_of_16_mib(machine):
    assert scatter(machine, "tma", 17 * MIB, 16 * MIB - 1)[1]["position"] == 16 * MIB - 1


def test_past_16_mib_sync_names_the_setting(machine):
    said, facts = scatter(machine, "tma", 17 * MIB, 16 * MIB)
    assert ("value" in facts, "first 16 MiB" in said, "CUDIAG_SCAN_MIB=160" in said) == (False, True, True)


def test_the_setting_widens_the_search(machine):
    assert scatter(machine, "tma", 17 * MIB, 16 * MIB, env={"CUDIAG_SCAN_MIB": 17})[1]["value"] == 12


@pytest.mark.parametrize(("position", "is_kept"), [(7, True), (MIB - 1, False)])
def test_behind_a_missed_deadline_sync_keeps_what_async_would(machine, position, is_kept):
    said, facts = scatter(machine, "tma", MIB, position, "slow", env={"CUDIAG_DEADLINE_MS": 20})
    assert ("value" in facts, "CUDIAG_DEADLINE_MS=200" in said) == (is_kept, not is_kept)


def test_with_no_room_for_a_stack_it_says_why_the_line_is_missing(machine):
    result = machine.run(nvcc("many_places.cu", standard=17), mode="async", sim="--fault illegal-address@culprit")
    assert "line" not in result.only_finding("illegal-address")["origin"]
    assert "more places than cudiag keeps" in result.stderr

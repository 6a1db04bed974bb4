"""`async` mode: the culprit long after its launch, and its limits."""

import pytest
from harness import assert_origin, nvcc

WAITING_CULPRIT = "--fault illegal-address@culprit --spin culprit"


def long_after(machine, *arguments):
    result = machine.run(nvcc("long_after.cu"), *arguments, mode="async", sim=WAITING_CULPRIT)
    return result, result.only_finding("illegal-address")


@pytest.mark.parametrize("threads", ["one-thread", "four-threads"])
def test_ten_thousand_launches_later(machine, threads):
    _, finding = long_after(machine, threads, 10_000)
    assert_origin(finding, "long_after.cu", "culprit")
    assert finding["origin"]["kernel"] == "culprit"


def test_beyond_the_history_it_says_so(machine):
    result, finding = long_after(machine, "one-thread", 17_000)
    assert_origin(finding, "long_after.cu", "wait", exact=False)
    assert "may not be among the suspects" in result.stderr


@pytest.mark.parametrize("streams", ["destroyed-streams", "thread-streams"])
def test_streams_that_have_ended_make_room(machine, streams):
    assert_origin(long_after(machine, streams, 1100)[1], "long_after.cu", "culprit")


@pytest.mark.parametrize("case", ["live-streams", "during-capture"])
def test_without_markers_it_falls_back_and_says_so(machine, case):
    result, finding = long_after(machine, case, 1100)
    assert not finding["origin"]["exact"]
    assert "culprit" in [suspect["kernel"] for suspect in finding["suspects"]]
    assert "no progress marker" in result.stderr


def test_an_assertion_narrows_the_suspects_of_several_streams(machine):
    sim = "--fault assert@slow_culprit --duration slow_culprit:100 --duration bystander:1"
    finding = machine.run(nvcc("two_streams.cu"), mode="async", sim=sim).only_finding("device-assert")
    assert (finding["origin"]["kernel"], finding["origin"]["exact"]) == ("slow_culprit", True)

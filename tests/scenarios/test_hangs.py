"""A kernel that does not end: while it hangs, after a signal, and waits that are no hang."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest
from cluster import FOUR_GPUS, Job, groups, ranks_program, report
from harness import assert_origin, nvcc, wait_until

SOURCE = "hangs.cu"
STALL_SECONDS = 0.4
QUICK = {"CUDIAG_STALL": STALL_SECONDS, "CUDIAG_DEADLINE_MS": 100}


@contextmanager
def waiting(machine, story, sim="--spin solve", env=(), **how):
    """Gives the process once it is in its wait, and a function that reads its stderr so far."""
    log = machine.temporary.parent / "log"
    how = machine.prepare([nvcc(SOURCE), story], sim=sim, env=QUICK | dict(env), **how)
    with log.open("w") as stderr:
        process = subprocess.Popen(**how, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True)
    with process:
        try:
            assert process.stdout.readline() == b"waiting\n", log.read_text()
            yield process, log.read_text
        finally:
            process.kill()


def awaited_finding(machine):
    wait_until(lambda: report(machine)["findings"])
    (finding,) = report(machine)["findings"]
    return finding


def need_to_read_other_processes(start):
    yama = "/proc/sys/kernel/yama/ptrace_scope"
    if start == "preload" and os.geteuid() != 0 and os.path.exists(yama):
        pytest.skip("only a process's ancestors may read its memory here")


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_the_report_names_it_while_it_hangs(machine, start, mode):
    need_to_read_other_processes(start)
    with waiting(machine, "stream", start=start, mode=mode) as (_, log):
        finding = awaited_finding(machine)
        assert "error[" not in log()
    assert (finding["cause"], finding["origin"]["kernel"]) == ("kernel-hang", "solve")
    assert_origin(finding, SOURCE, "solve")
    assert (finding["facts"]["earlier_runs"], finding["facts"]["waited_ms"] >= 1000 * STALL_SECONDS) == (3, True)
    assert "it finished 3 times before, in at most" in "".join(finding["evidence"])


def test_it_is_likely_once_it_has_run_far_longer_than_before(machine):
    with waiting(machine, "stream"):
        wait_until(lambda: awaited_finding(machine)["confidence"] == "likely")
        facts = awaited_finding(machine)["facts"]
    assert facts["ran_ms"] >= 10 * (facts["earlier_ms"] - 1)


@pytest.mark.parametrize("story", ["event", "device", "copy", "poll", "queue"])
def test_each_way_to_wait(machine, story):
    with waiting(machine, story, mode="async"):
        assert_origin(awaited_finding(machine), SOURCE, "solve")


def test_with_no_earlier_run_it_is_only_possible(machine):
    with waiting(machine, "first"):
        finding = awaited_finding(machine)
    assert (finding["confidence"], finding["facts"]["earlier_runs"]) == ("possible", 0)


def test_with_no_markers_all_unfinished_kernels_are_suspects(machine):
    with waiting(machine, "stream", mode="off"):
        finding = awaited_finding(machine)
    assert (finding["confidence"], finding["origin"]["exact"]) == ("possible", False)
    assert [suspect["kernel"] for suspect in finding["suspects"]] == ["prepare", "solve", "follow"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_it_and_the_report_keeps_it(machine, start, number):
    with waiting(machine, "stream", start=start) as (process, log):
        awaited_finding(machine)
        os.killpg(process.pid, number)
        assert process.wait(60) == -number
    assert log().count("cudiag: error[kernel-hang]") == 1
    assert_origin(awaited_finding(machine), SOURCE, "solve")
    assert machine.records() == []


def test_ctrl_c_prints_it_though_the_program_cannot_act_on_that(machine, start):
    with waiting(machine, "like-python", start=start) as (process, log):
        awaited_finding(machine)
        os.killpg(process.pid, signal.SIGINT)
        wait_until(lambda: "cudiag: error[kernel-hang]" in log())
        assert process.poll() is None


def test_a_kill_at_an_unknown_time_gets_a_note_and_no_finding(machine):
    with waiting(machine, "stream", start="preload", mode="async"):
        awaited_finding(machine)
    document = report(machine)
    assert (document["findings"], "was killed while it waited" in document["notes"][0]) == ([], True)


def test_a_long_kernel_that_ends_is_no_finding(machine, start):
    machine.assert_healthy(machine.run(nvcc(SOURCE), "stream", sim="--spin solve:1200", env=QUICK, start=start))


@pytest.mark.parametrize(("story", "sim"), [("idle", "--spin solve"), ("long-queue", "--duration follow:50")])
def test_an_idle_server_and_a_queue_that_moves_are_no_finding(machine, start, story, sim):
    need_to_read_other_processes(start)
    with waiting(machine, story, sim=sim, start=start, mode="async", env={"CUDIAG_STALL": 1}) as (process, log):
        time.sleep(1.5)
        assert report(machine)["findings"] == []
        process.terminate()
        process.wait(60)
    assert ("error[" in log(), report(machine)["findings"]) == (False, [])


def test_in_a_job_it_is_only_possible_and_explains_the_others_wait(machine, start):
    sim = f"{FOUR_GPUS} --duration culprit:100000"
    with Job(machine, ranks_program(), "fault", 1, size=2, sim=sim, env=QUICK, start=start):
        wait_until(
            lambda: groups(report(machine))[:2] == ["rank 1: failed with kernel-hang", "rank 0: waiting for rank 1"]
        )
        (finding,) = report(machine)["findings"]
    assert (finding["cause"], finding["confidence"], finding["origin"]["rank"]) == ("kernel-hang", "possible", 1)
    assert_origin(finding, "ranks.cu", "culprit")


def test_a_collective_that_hangs_under_a_bare_preload(machine):
    with Job(machine, ranks_program(), "hang-in-stream-wait", 1, size=2, env=QUICK, start="preload") as job:
        job.wait_until_stuck()
        assert awaited_finding(machine)["summary"] == "rank 1 is behind: rank 0 waited in ncclAllReduce #3"
        assert list(machine.folder.iterdir()) == []
        job.stop()
    assert "the job was waiting in a collective" in job.log
    assert awaited_finding(machine)["summary"] == "rank 1 is behind: rank 0 waited in ncclAllReduce #3"

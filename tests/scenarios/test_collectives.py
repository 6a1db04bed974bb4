"""Which rank is to blame, from the counts of NCCL's collectives."""

import json
import re
import signal
import time

import pytest
from cluster import FOUR_GPUS, SOCKETS, Job, groups, isolated, ranks_program, report
from harness import assert_origin, line_of, wait_until

FAULT = f"{FOUR_GPUS} --fault illegal-address@culprit"
STALL = {"CUDIAG_STALL": 0.5}


def at(mark):
    return f"ranks.cu:{line_of('ranks.cu', mark)}"


def shown(job):
    return re.findall(r"cudiag: error\[([\w-]+)\]", job.log)


def snapshots(machine):
    return list(machine.folder.glob("cudiag-reports/*/processes/*.json"))


def stalled_report(machine, story, odd, size=4, **how):
    """What `cudiag report` says while the job still hangs."""
    with Job(machine, ranks_program(), story, odd, size=size, env=STALL, **how) as job:
        job.wait_until_stuck()
        time.sleep(0.3)  # snapshots of a slow start are withdrawn by then
        wait_until(lambda: len(snapshots(machine)) == size)
        return report(machine)


def test_a_healthy_job_leaves_nothing_and_says_one_line(machine, mode):
    with Job(machine, ranks_program(), "healthy", mode=mode) as job:
        assert job.wait() == [0] * 4
    assert job.log == f"cudiag: watching in {mode} mode\n"
    assert (list(machine.folder.iterdir()), machine.records()) == ([], [])


def test_nccls_probes_at_its_start_leave_nothing_under_a_bare_preload(machine):
    with Job(machine, ranks_program(), "healthy", start="preload") as job:
        assert job.wait() == [0] * 4
    assert (job.log, list(machine.folder.iterdir()), machine.records()) == ("", [], [])


def test_the_fault_comes_first_and_the_others_errors_follow(machine, start):
    with Job(machine, ranks_program(), "fault", 2, sim=FAULT, env=SOCKETS, start=start) as job:
        assert job.wait() == [1] * 4
    assert shown(job) == ["illegal-address"]
    document = report(machine)
    (finding,) = document["findings"]
    assert_origin(finding, "ranks.cu", "culprit")
    assert (finding["origin"]["rank"], finding["origin"]["host"]) == (2, "node1")
    assert finding["consequences"][-1]["status"] == "ncclRemoteError"
    assert groups(document) == ["rank 2: failed with illegal-address", "ranks 0-1, 3: stopped because of rank 2"]
    assert job.log.count("ranks 0-1, 3: stopped because of rank 2") == 1
    assert json.loads((machine.folder / "cudiag-reports/slurm-77.0/report.json").read_text()) == document
    job_of_rank_2 = document["processes"][0]["job"]
    assert (job_of_rank_2["id"], [gpu["physical"] for gpu in job_of_rank_2["gpus"]]) == ("77", ["2"])


def test_a_stall_shows_who_is_behind(machine, mode):
    document = stalled_report(machine, "hang", 2, mode=mode)
    (finding,) = document["findings"]
    assert (finding["cause"], finding["confidence"]) == ("collective-timeout", "likely")
    assert finding["summary"] == "rank 2 is behind: ranks 0-1, 3 waited in ncclAllReduce #3"
    assert_origin(finding, "ranks.cu", "reduce", exact=False)
    assert finding["origin"]["rank"] == 2
    assert (finding["facts"]["last_enqueued"], finding["facts"]["last_completed"]) == (2, 2)
    assert finding["evidence"][1].endswith(at("compute"))
    assert re.fullmatch(
        r"ranks 0-1, 3: last enqueued ncclAllReduce #3 .* complete ncclAllReduce #2 .*", finding["evidence"][2]
    )
    assert groups(document)[1] == "ranks 0-1, 3: waiting for rank 2"


def test_a_stall_that_ends_leaves_nothing(machine):
    with Job(machine, ranks_program(), "hang", 2, env=STALL) as job:
        wait_until(lambda: len(snapshots(machine)) == 4)
        (machine.folder / "go").touch()
        assert job.wait() == [0] * 4
    assert (shown(job), [path.name for path in machine.folder.iterdir()]) == ([], ["go"])


def test_sigterm_in_a_hang_gives_the_diagnosis_once(machine):
    with Job(machine, ranks_program(), "hang", 1) as job:
        job.wait_until_stuck()
        time.sleep(2)
        assert job.stop() == [-signal.SIGTERM] * 4
    assert shown(job) == ["collective-timeout"]
    assert "rank 1 is behind: ranks 0, 2-3 waited in ncclAllReduce #3" in job.log
    assert groups(report(machine))[1] == "ranks 0, 2-3: stopped because of rank 1"


def test_sigterm_in_a_busy_job_blames_nobody(machine):
    with Job(machine, ranks_program(), "busy") as job:
        job.wait_until_stuck()
        job.stop()
    document = report(machine)
    assert (shown(job), document["findings"], len(snapshots(machine))) == ([], [], 4)
    assert all("ended by a signal; last enqueued ncclAllReduce #" in group for group in groups(document))


def test_a_rank_that_ended_is_the_cause_of_the_others_errors(machine):
    with Job(machine, ranks_program(), "exit", 3, env=SOCKETS) as job:
        assert job.wait() == [1, 1, 1, 3]
    (finding,) = report(machine)["findings"]
    assert (finding["summary"], finding["confidence"]) == (
        "rank 3 ended before ncclAllReduce #3, where ranks 0-2 waited",
        "certain",
    )
    assert "rank 3 exited with status 3" in finding["evidence"]
    assert shown(job) == ["collective-timeout"]


@pytest.mark.parametrize(
    ("story", "odd", "size", "summary", "mark"),
    [
        ("diverge", 1, 4, "rank 1 called ncclBroadcast #3 where ranks 0, 2-3 called ncclAllReduce #3", "broadcast"),
        ("size", 0, 3, "rank 0 called ncclAllReduce #3 with another size than ranks 1-2", "reduce"),
        ("late", 2, 3, "rank 2 is behind: ranks 0-1 waited in ncclCommInitRank", "join"),
        ("receive", 0, 2, "rank 0 waited in ncclRecv for rank 1", "receive"),
        # Rank 2 is behind in the job's own communicator too, but only because it waits for rank 3.
        ("hang-in-pair", 3, 4, "rank 3 is behind: ranks 0-1 waited in ncclAllReduce #3", "reduce"),
    ],
)
def test_kinds_of_hang(machine, story, odd, size, summary, mark):
    (finding,) = stalled_report(machine, story, odd, size)["findings"]
    assert (finding["summary"], finding["origin"]["line"]) == (summary, line_of("ranks.cu", mark))


def test_with_no_launcher_the_communicator_gives_the_ranks(machine):
    def unknown(rank, size):
        return {"UNKNOWN_LAUNCHER_INDEX": rank, "UNKNOWN_LAUNCHER_SIZE": size, "CUDIAG_DIR": "job"}

    with Job(machine, ranks_program(), "fault", 1, size=3, sim=FAULT, env=SOCKETS, variables=unknown) as job:
        job.wait()
    assert groups(report(machine, "job"))[1] == "ranks 0, 2: stopped because of rank 1"
    assert shown(job) == ["illegal-address"]


def test_duplicate_gpu(machine, start):
    with Job(machine, ranks_program(), "same-gpu", 1, size=2, start=start, env={"CUDA_VISIBLE_DEVICES": "3,1"}) as job:
        assert job.wait() == [1, 1]
    (finding,) = report(machine)["findings"]
    assert (shown(job), finding["confidence"]) == (["duplicate-gpu"], "certain")
    assert finding["summary"].startswith("ranks 0 and 1 use the same GPU")
    assert_origin(finding, "ranks.cu", "join")
    assert "device 0, which is physical GPU 3" in finding["evidence"][0]
    assert re.search("cudaSetDevice.*SLURM_LOCALID", finding["fixes"][0])


def test_device_0_of_two_nodes_is_no_duplicate(machine):
    def apart(rank, size):
        return {"RANK": rank, "WORLD_SIZE": size, "NCCL_HOSTID": rank}

    with Job(machine, ranks_program(), "same-gpu", 1, size=2, variables=apart) as job:
        assert job.wait() == [0, 0]
    assert (shown(job), list(machine.folder.iterdir())) == ([], [])


@pytest.mark.parametrize(("megabytes", "causes"), [(4, ["shared-memory-too-small"]), (64, [])])
def test_small_shared_memory(machine, megabytes, causes):
    script = 'RANK=0 "$@" & RANK=1 "$@"; status=$?; wait; exit $status'
    command = (*isolated(f"mount -t tmpfs -o size={megabytes}m tmpfs /dev/shm"), "sh", "-c", script, "-")
    result = machine.run(
        *command, ranks_program(), "healthy", sim=FOUR_GPUS, env={"WORLD_SIZE": 2, "NCCL_P2P_DISABLE": 1}
    )
    assert (result.shown, result.status) == (causes, len(causes))
    for finding in result.findings:
        assert finding["facts"] == {"requested": 9637888, "total": 4 << 20, "free": 4 << 20}
        assert re.search("from 4.*--shm-size=8g", finding["fixes"][0])

"""What really ended a job: a rank's own failure, in each attempt of an elastic job; and pauses that are no hang."""

import time

import pytest
from cluster import FOUR_GPUS, NCCL, Job, isolated, ranks_program, report
from harness import CUDIAG, PROGRAMS, TORCH_PYTHON, assert_origin, nvcc, wait_until

RUN_ID = "6f1d2c3b-0000-4000-8000-123456789abc"


def torchrun(machine, *stories):
    options = ("--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", f"--max-restarts={len(stories) - 1}")
    command = (CUDIAG, "run", TORCH_PYTHON, "-m", "torch.distributed.run", *options, PROGRAMS / "elastic.py", *stories)
    return machine.run(*isolated(), *command, start="plain", sim=FOUR_GPUS, env={"LD_PRELOAD": NCCL / "libnccl.so.2"})


@pytest.mark.large
def test_each_attempt_of_torchrun_has_its_own_first_failure(machine):
    result = torchrun(machine, "killed", "label", "missing-file")
    raised, label, killed = result.findings
    assert [(one["cause"], one["facts"]["attempt"], one["origin"]["rank"]) for one in result.findings] == [
        ("rank-failed", 2, 1),
        ("label-out-of-range", 1, 1),
        ("rank-failed", 0, 1),
    ]
    assert raised["summary"].startswith("rank 1 ended with FileNotFoundError: [Errno 2]")
    assert_origin(raised, "elastic.py", "open")
    assert_origin(label, "elastic.py", "loss")
    assert killed["summary"] == "rank 1 was ended by SIGKILL (signal 9)"
    assert (report(machine)["action"], "only have been slow" in result.stderr) == ("stop", False)


def attempts(machine, start, *faults):
    """As torchrun starts one worker again and again."""
    variables = f"RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID={RUN_ID}"
    steps = [
        f"{variables} TORCHELASTIC_RESTART_COUNT={number} CUDA_SIM_FAULTS={fault} {nvcc('step.cu')} check"
        for number, fault in enumerate(faults)
    ]
    return machine.run("sh", "-c", "; ".join(steps), start=start, env={"CUDIAG_DIR": "reports"})


def test_a_failure_that_comes_again_is_kept_for_each_attempt(machine, start):
    result = attempts(machine, start, "illegal-address@convolve", "illegal-address@convolve", "ecc@convolve")
    assert sorted(result.shown) == ["hardware-fault", "illegal-address", "illegal-address"]
    assert [one["facts"]["attempt"] for one in report(machine, "reports")["findings"]] == [2, 1, 0]


def test_a_job_that_recovered_has_not_failed(machine, start):
    attempts(machine, start, "illegal-address@convolve", "illegal-address@none")
    document = report(machine, "reports")
    assert (document["findings"], document["action"]) == ([], "none")
    assert document["verdict"] == "the job recovered: attempt 1 ran to the end"
    assert [one["cause"] for one in document["recovered_from"]] == ["illegal-address"]
    assert machine.cudiag("report", "--check", "reports").status == 0


@pytest.mark.parametrize(
    ("story", "at_limit", "causes"),
    [("hang-while-saving", False, []), ("hang", True, []), ("hang", False, ["collective-timeout"])],
)
def test_sigterm_during_a_checkpoint_or_at_the_time_limit_is_no_timeout(machine, story, at_limit, causes):
    limit = {"SLURM_JOB_END_TIME": int(time.time()) + (0 if at_limit else 3600)}
    with Job(machine, ranks_program(), story, 0, size=2, env=limit) as job:
        job.wait_until_stuck()
        time.sleep(2.2)  # `run` looks once a second
        job.stop()
    assert [finding["cause"] for finding in report(machine)["findings"]] == causes


def test_a_rank_that_reduces_another_type(machine):
    with Job(machine, ranks_program(), "type", 1, size=3, env={"CUDIAG_STALL": 0.3}) as job:
        job.wait_until_stuck()
        wait_until(lambda: any(one["confidence"] == "certain" for one in report(machine)["findings"]))
        document = report(machine)
    assert document["findings"][0]["summary"] == "rank 1 called ncclAllReduce #3 with float32, and ranks 0, 2 with int8"
    assert (document["findings"][0]["facts"]["culprit_ranks"], document["action"]) == ([1], "stop")

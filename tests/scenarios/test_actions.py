"""What a script is told to do about a job."""

import pytest
from cluster import FOUR_GPUS, Job, ranks_program, report, slurm_task
from fake_system import System
from harness import CUDIAG, nvcc

CONTAINED = "NVRM: Xid (PCI:0000:01:00): 94, pid=1, name=python, Contained: SM (0x1). RST: No, D-RST: No"


def action(machine, *arguments):
    return machine.cudiag("report", "--format", "action", *arguments).stdout


@pytest.mark.parametrize(
    ("sim", "logged", "expected"),
    [
        ("", None, "none\n"),
        ("--gpus sm_70", None, "stop\n"),
        ("--fault illegal-address@convolve", None, "stop\n"),
        ("--fault ecc@convolve", None, "exclude-node gpu03\n"),
        ("--fault ecc@convolve", CONTAINED, "retry\n"),
        ("--compute-mode prohibited", None, "retry\n"),
        ("--driver-state mismatched", None, "exclude-node gpu03\n"),
    ],
)
def test_one_process(machine, tmp_path, sim, logged, expected):
    system = System(tmp_path / "root").log(logged or "nothing of note")
    machine.run(nvcc("step.cu"), "check", sim=sim, env=system.env | slurm_task(0, 1, node="gpu03"))
    assert action(machine) == expected
    document = report(machine)
    assert [document["action"], *document.get("exclude", [])] == expected.split()


def test_a_container_that_cannot_start_cuda_says_nothing_of_its_node(machine, tmp_path):
    system = System(tmp_path / "root").write(".dockerenv")
    machine.run(nvcc("step.cu"), "check", sim="--driver-state mismatched", env=system.env)
    assert action(machine) == "retry\n"


def test_only_the_node_whose_gpu_failed_is_excluded(machine):
    with Job(
        machine,
        ranks_program(),
        "fault",
        2,
        sim=f"{FOUR_GPUS} --fault ecc@culprit",
        env={"NCCL_P2P_DISABLE": 1, "NCCL_SHM_DISABLE": 1},
    ) as job:
        job.wait()
    assert action(machine) == "exclude-node node1\n"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("RuntimeError: CUDA error: device-side assert triggered", "stop"),
        ("RuntimeError: CUDA error: uncorrectable ECC error encountered", "exclude-node"),
        ("[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)", "retry"),
        ("step 10: loss 0.3", "none"),
    ],
)
def test_a_log(machine, line, expected):
    result = machine.run(CUDIAG, "explain", "--format", "action", start="plain", sim=None, stdin=line + "\n")
    assert result.stdout == expected + "\n"

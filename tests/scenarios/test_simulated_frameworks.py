"""What the simulator does for PyTorch: its numbers, NCCL and cuDNN. cudiag takes no part."""

import re
import sys

import pytest
from cluster import NCCL, isolated
from harness import CACHE, PROGRAMS, SHARED_INDUCTOR_CACHE, TORCH_PYTHON, need


def run(machine, *command, sim="", **environment):
    result = machine.run(*command, start="plain", sim=sim, env=environment)
    assert "simulator:" not in result.stderr
    return result


# On sm_90, attention in halves goes to cuDNN.
@pytest.mark.large
@pytest.mark.parametrize(("arch", "release"), [("sm_90", "2.11.0"), ("sm_80", "2.10.0")])
def test_numbers_are_the_cpus(machine, arch, release):
    python = TORCH_PYTHON if release == "2.11.0" else need(CACHE / f"torch-{release}/bin/python")
    result = run(machine, python, PROGRAMS / "same_as_cpu.py", sim=f"--gpus {arch},{arch}")
    assert (result.status, set(re.findall(r": (\w+)", result.stdout))) == (0, {"same"}), result.stdout + result.stderr


@pytest.mark.large
def test_computed_values_fault_late_and_take_no_memory(machine):
    real, plain = (run(machine, TORCH_PYTHON, PROGRAMS / "computed_faults.py", sim=sim) for sim in ("", "--no-numbers"))
    assert re.findall(r"(\S+) ended with 1", real.stdout) == ["positions", "index-add", "sampling"]
    assert re.findall(r"ended with (\d)", plain.stdout) == ["0"] * 4
    peaks = [re.findall(r"enqueued with a peak of (\d+)", result.stdout) for result in (real, plain)]
    assert (len(peaks[0]), peaks[0]) == (4, peaks[1])
    for condition in ("ind < ind_dim_size", "dstIndex < dstAddDimSize", "probability tensor contains either `inf`"):
        assert condition in real.stderr


@pytest.mark.large
def test_a_compiled_kernel_checks_its_indices(machine):
    result = run(machine, TORCH_PYTHON, PROGRAMS / "real_jobs.py", "compile", "bad", **SHARED_INDUCTOR_CACHE)
    assert (result.status, len(result.stdout.splitlines())) == (1, 3)
    assert re.search(r"\.py:\d+: unknown: .* `index out of bounds: 0 <= tmp\d+ < 100` failed", result.stderr)


@pytest.mark.large
def test_nccl_gives_each_rank_its_numbers(machine):
    torchrun = (TORCH_PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")
    command = (*isolated(), *torchrun, "--nproc-per-node=3", PROGRAMS / "collectives.py")
    result = run(machine, *command, sim="--gpus sm_80,sm_90,sm_90", LD_PRELOAD=NCCL / "libnccl.so.2")
    assert (result.status, result.stdout.count(": right\n")) == (0, 3 * 6), result.stderr


def test_cudnn_refuses_some_engines_and_hides_a_dead_context(machine):
    result = run(machine, sys.executable, PROGRAMS / "cudnn_engines.py", sim="--fault illegal-address@conv_fprop")
    assert [line.rstrip() for line in result.stdout.splitlines()] == [
        "empty tensor 2000 CUDNN_STATUS_BAD_PARAM",
        "plan 3002 CUDNN_STATUS_NOT_SUPPORTED_SHAPE",
        "plan 3007 CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH",
        "plan 0",
        "plan 0",
        "execute 0",
        "wait 700",
        "execute 5003 CUDNN_STATUS_EXECUTION_FAILED_CUDART",
        "wait 700",
        "create 4000 CUDNN_STATUS_INTERNAL_ERROR",
    ]

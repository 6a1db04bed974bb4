"""GPUs that are hidden, taken, broken or out of a child's reach, each beside a case where they are not."""

import sys

import pytest
from fake_system import System, text_of
from harness import PROGRAMS, assert_origin, line_of, nvcc
from test_start_up import program

THREE = "--gpus sm_80,sm_80,sm_80"
FELL_OFF = "NVRM: Xid (PCI:0000:01:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."


@pytest.mark.parametrize(
    ("value", "device", "entry", "suggested"),
    [
        ("0,1,0", 0, "0", "0,1"),
        ("1,01", 0, "01", "1"),
        ("cuda:1", 0, "cuda:1", "1"),
        ("[0, 2]", 0, "[0", "0,2"),
        ('"1,2"', 0, '"1', "1,2"),
        ("0 1", 1, "0 1", "0,1"),
        ("0;2", 1, "0;2", "0,2"),
        ("0,gpu1", 1, "gpu1", "0,1"),
        ("0,,1", 1, "", "0,1"),
    ],
)
def test_a_list_that_cuda_cannot_read(machine, value, device, entry, suggested):
    result = machine.run(program(), device, sim=THREE, env={"CUDA_VISIBLE_DEVICES": value})
    facts = result.only_finding("visible-devices-invalid")["facts"]
    assert (facts["visible_devices"], facts["entry"], facts["suggested"]) == (value, entry, suggested)
    assert f"export CUDA_VISIBLE_DEVICES={suggested}\n" in result.stderr


@pytest.mark.parametrize("value", ["2, 0", "1,0,", "GPU-a1,GPU-a0"])
def test_an_odd_list_that_cuda_can_read(machine, value):
    machine.assert_healthy(machine.run(program(), 1, sim=THREE, env={"CUDA_VISIBLE_DEVICES": value}))


@pytest.mark.parametrize(("at_start", "device"), [("0", 1), ("", 0)])
def test_a_list_that_was_changed_too_late(machine, at_start, device):
    result = machine.run(program(), device, "0,1", sim=THREE, env={"CUDA_VISIBLE_DEVICES": at_start})
    finding = result.only_finding("visible-devices-invalid")
    assert finding["fixes"] == ["set it before the program starts: export CUDA_VISIBLE_DEVICES=0,1"]


@pytest.mark.parametrize(
    ("value", "later", "device", "evidence"),
    [
        ("0", ["0,1"], 2, "after CUDA had read it"),
        ("0,7,1", [], 1, "the entry 7 names no GPU"),
        ("0,x", [], 5, "cuda:0"),
    ],
)
def test_an_ordinal_that_the_meant_list_lacks_too(machine, value, later, device, evidence):
    result = machine.run(program(), device, *later, sim=THREE, env={"CUDA_VISIBLE_DEVICES": value})
    assert evidence in text_of(result.only_finding("bad-device-ordinal"))


@pytest.mark.parametrize(
    ("variables", "gpus", "evidence", "fix"),
    [
        ({"CUDA_VISIBLE_DEVICES": "-1"}, THREE, "hides every GPU", "a number from 0 to 2"),
        ({"CUDA_VISIBLE_DEVICES": "3,0"}, THREE, "its first entry, 3, names no GPU", "a number from 0 to 2"),
        ({"CUDA_VISIBLE_DEVICES": "3", "SLURM_JOB_ID": "9"}, THREE, "reports 3 GPUs", "as the scheduler sets it"),
        ({"CUDA_VISIBLE_DEVICES": "NoDevFiles", "SLURM_JOB_ID": "9"}, THREE, "gave job 9 no GPU", "--gres=gpu:1"),
        ({"CUDA_VISIBLE_DEVICES": "", "PBS_JOBID": "9.head"}, THREE, "job 9.head asked for no GPU", "ngpus=1"),
        ({"CUDA_VISIBLE_DEVICES": "3", "PBS_JOBID": "9.head"}, THREE, "reports 3 GPUs", "as the scheduler sets it"),
        ({}, "--gpus none", "a container (docker) with no access to a GPU", "docker run --gpus all"),
    ],
)
def test_why_no_gpu_is_visible(machine, tmp_path, variables, gpus, evidence, fix):
    system = System(tmp_path / "root", devices=False).write(".dockerenv")
    finding = machine.run(program(), 0, sim=gpus, env={**system.env, **variables}).only_finding("no-visible-device")
    assert evidence in text_of(finding)
    assert fix in finding["fixes"][0]


def test_an_exclusive_gpu_that_is_taken(machine, start, tmp_path):
    sim = f"{THREE} --compute-mode exclusive --held-by 4242:train.py:6G@1 --held-by 7:other:1G@0"
    finding = machine.run(program(), 1, start=start, sim=sim, env=System(tmp_path / "root").env).only_finding(
        "device-busy"
    )
    assert_origin(finding, "starts.cpp", "choose")
    facts = finding["facts"]
    assert (finding["confidence"], facts["device"], facts["holder_pid"], facts["use_ordinal"]) == (
        "certain",
        1,
        4242,
        2,
    )
    assert finding["evidence"] == ["process 4242 (train.py) is on it, with 6.00 GiB"]


def test_a_prohibited_gpu(machine):
    finding = machine.run(program(), 0, sim="--compute-mode prohibited").only_finding("device-busy")
    assert finding["facts"]["compute_mode"] == "prohibited"
    assert [fix.split("`")[1][:27] for fix in finding["fixes"]] == ["nvidia-smi -i GPU-a0a0a0a0-"]


@pytest.mark.parametrize("sim", ["--held-by 7:other:1G", f"{THREE} --compute-mode exclusive --held-by 7:other:1G@1"])
def test_a_shared_gpu_or_a_free_one_is_not_busy(machine, sim):
    machine.assert_healthy(machine.run(program(), 0, sim=sim))


def test_a_fork_names_the_call_that_came_too_early(machine, start):
    finding = machine.run(program(), "fork-after", start=start).only_finding("fork-after-init")
    assert_origin(finding, "starts.cpp", "choose")
    assert finding["facts"]["initialised_at"].endswith(f"starts.cpp:{line_of('starts.cpp', 'count')}")
    assert finding["facts"]["parent_pid"] != finding["origin"]["pid"]


def test_a_fork_in_python(machine):
    finding = machine.run(sys.executable, PROGRAMS / "forks_late.py", "fork").only_finding("fork-after-init")
    assert_origin(finding, "forks_late.py", "work")
    assert f"forks_late.py:{line_of('forks_late.py', 'count')} to after the fork" in finding["fixes"][1]


def test_an_early_fork_and_a_spawn_are_healthy(machine):
    machine.assert_healthy(machine.run(program(), "fork-before"))
    machine.assert_healthy(machine.run(sys.executable, PROGRAMS / "forks_late.py", "spawn"))


def faulting(machine, system, kind, sim="", start="run"):
    return machine.run(nvcc("step.cu"), "check", start=start, sim=f"--fault {kind}@convolve {sim}", env=system.env)


def test_a_memory_error_with_its_count_and_its_xid(machine, tmp_path, start):
    line = "NVRM: Xid (PCI:0000:01:00): 48, pid=1, An uncorrectable double bit error (DBE) has been detected"
    finding = faulting(machine, System(tmp_path / "root").log(line), "ecc", "--ecc-errors 2", start).only_finding(
        "hardware-fault"
    )
    facts = finding["facts"]
    assert (finding["confidence"], facts["xid"], facts["uncorrected_errors"]) == ("certain", 48, 2)
    assert line in text_of(finding)
    assert "nvidia-smi -q -i GPU-a0a0" in finding["fixes"][0]


def test_a_memory_error_with_a_closed_log(machine, tmp_path):
    system = System(tmp_path / "root")
    (system.root / "dev/kmsg").unlink()
    assert "dmesg | grep Xid" in faulting(machine, system, "ecc").only_finding("hardware-fault")["fixes"][1]


def test_a_gpu_that_fell_off_the_bus_under_a_kernel(machine, tmp_path):
    finding = faulting(machine, System(tmp_path / "root").log(FELL_OFF), "launch-failure").only_finding(
        "hardware-fault"
    )
    assert (finding["summary"], finding["confidence"]) == (
        "the GPU at 0000:01:00 failed: the GPU fell off the bus",
        "likely",
    )
    assert_origin(finding, "step.cu", "convolve")


def test_a_gpu_that_was_lost_before_the_start(machine, tmp_path):
    system = System(tmp_path / "root").log(FELL_OFF, seconds_ago=30)
    finding = machine.run(program(), 0, sim="--driver-state lost-gpu", env=system.env).only_finding("hardware-fault")
    assert (finding["facts"]["xid"], finding["facts"]["physical_gpu"]) == (79, 0)


@pytest.mark.parametrize(
    ("line", "how"),
    [
        (FELL_OFF, {"seconds_ago": 30}),
        (FELL_OFF.replace(":01:", ":02:"), {}),
        (FELL_OFF, {"priority": 12}),
        ("NVRM: Xid (PCI:0000:01:00): 31, pid=1, name=other, MMU Fault", {}),
    ],
    ids=["before the start", "another GPU", "written by a process", "another program's own fault"],
)
def test_an_xid_that_is_not_this_faults(machine, tmp_path, line, how):
    result = faulting(machine, System(tmp_path / "root").log(line, **how), "illegal-address", "--gpus sm_80,sm_80")
    assert "Xid" not in text_of(result.only_finding("illegal-address"))


@pytest.mark.parametrize("is_in_container", [False, True])
def test_a_programs_own_xid_joins_its_fault_unless_the_id_is_the_hosts(machine, tmp_path, is_in_container):
    system = System(tmp_path / "root").log("NVRM: Xid (PCI:0000:01:00): 31, pid=PID, MMU Fault faulted @ 0x7f_00000000")
    if is_in_container:
        system.in_container()
    as_itself = f'sed -i s/PID/$$/ {system.root}/dev/kmsg; exec "$@"'
    how = {"sim": "--fault illegal-address@convolve", "env": system.env}
    finding = machine.run("sh", "-c", as_itself, "sh", nvcc("step.cu"), "check", **how).only_finding("illegal-address")
    assert ("Xid 31 (a kernel or copy touched an unmapped address)" in text_of(finding)) != is_in_container


def test_nvml_that_crashes_costs_only_its_own_facts(machine):
    command = ("env", "-u", "CUDA_SIM_DRIVER_STATE", program(), 3)  # so only the one that cudiag asks crashes
    assert (
        machine.run(*command, sim="--driver-state crashing").only_finding("bad-device-ordinal")["facts"]["limit"] == 1
    )

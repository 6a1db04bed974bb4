"""`doctor --prolog` fails only for a node that should be drained."""

import json

import pytest
from fake_system import System, text_of
from harness import CUDIAG

TWO = "--gpus sm_80,sm_80"
REBOOT = "NVRM: Xid (PCI:0000:02:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
WITHDRAWN = "NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"
DOUBLE_BIT = "NVRM: Xid (PCI:0000:01:00): 48, pid=1, An uncorrectable double bit error (DBE) has been detected"
CONTAINED = "NVRM: Xid (PCI:0000:01:00): 94, pid=1, name=python, Contained: SM (0x1). RST: No, D-RST: No"
GONE = "NVRM: Xid (PCI:0000:03:00): 79, pid=0, GPU has fallen off the bus."
SWITCH = "nvidia-nvswitch0: SXid (PCI:0000:c5:00.0): 20034, {}, Link 30 LTSSM Fault Up"
RELOADED = "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.65.06"


def check(machine, system, sim=TWO, flag="--prolog", **variables):
    command = (CUDIAG, "doctor", "--format", "json", flag, *([CUDIAG] if flag == "--check" else []))
    result = machine.run(*command, start="plain", sim=sim, env=system.env | variables)
    return result.status, json.loads(result.stdout)


def logging(tmp_path, *lines, **how):
    system = System(tmp_path / "root", **how)
    for line in lines:
        system.log(line, seconds_ago=1)
    return system


@pytest.mark.parametrize(
    ("lines", "sim", "words"),
    [
        ([REBOOT], "", "to reboot it"),
        ([SWITCH.format("Fatal")], "", "NVSwitch at 0000:c5:00"),
        ([GONE, RELOADED], "", "fell off the bus"),
        ([DOUBLE_BIT], "", "double-bit"),
        ([], "--recovery-action 1", "a reset of the GPU"),
        ([], "--recovery-action 2", "to reboot it"),
        ([], "--remapping pending", "until the next reset"),
        ([], "--remapping failed", "replacement"),
        ([], "--driver-state lost-gpu", "lost"),
    ],
)
def test_a_broken_node_is_drained(machine, tmp_path, lines, sim, words):
    system = logging(tmp_path, *lines)
    for flag, visible in (("--prolog", ""), ("--check", "0")):
        status, document = check(machine, system, f"{TWO} {sim}", flag, CUDA_VISIBLE_DEVICES=visible)
        assert (status, document["action"], document["findings"][0]["cause"]) == (1, "exclude-node", "hardware-fault")
        assert words in text_of(document["findings"][0])


@pytest.mark.parametrize(
    ("lines", "sim"),
    [
        ([CONTAINED], "--ecc-errors 1"),
        ([SWITCH.format("Non-fatal")], ""),
        ([DOUBLE_BIT, WITHDRAWN], ""),
        ([DOUBLE_BIT, RELOADED], ""),
        ([DOUBLE_BIT], "--recovery-action 0"),
        (["NVRM: Xid (PCI:0000:01:00): 31, pid=7, MMU Fault"], ""),
    ],
)
def test_what_is_over_or_harmless_passes(machine, tmp_path, lines, sim):
    system = logging(tmp_path, *lines)
    for flag in ("--prolog", "--check"):
        status, document = check(machine, system, f"{TWO} {sim}", flag)
        assert (status, document["findings"]) == (0, [])


def test_the_gpus_that_the_job_asked_for_do_not_matter(machine, tmp_path):
    system = logging(tmp_path)
    assert [check(machine, system, CUDA_VISIBLE_DEVICES=value)[0] for value in ("", "NoDevFiles", "7")] == [0, 0, 0]
    system.log(DOUBLE_BIT)
    assert (
        check(machine, system, CUDA_VISIBLE_DEVICES=1)[0],
        check(machine, system, TWO, "--check", CUDA_VISIBLE_DEVICES=1)[0],
    ) == (1, 0)


def test_a_hidden_gpu_is_not_lost_but_a_silent_one_is(machine, tmp_path):
    system = logging(tmp_path, GONE, gpus=4)
    devices = system.root / "sys/bus/pci/devices"
    (devices / "0000:03:00.0/driver").symlink_to("../../drivers/vfio-pci")
    (devices / "0000:04:00.0/config").write_bytes(b"\xde\x10")
    assert check(machine, system)[0] == 0
    (devices / "0000:04:00.0/config").write_bytes(b"\xff" * 64)
    status, document = check(machine, system)
    assert (status, document["findings"][0]["summary"]) == (1, "the GPU at 0000:04:00 has fallen off the bus")


@pytest.mark.parametrize(
    ("gpus", "sim", "status"),
    [(0, "--gpus none", 0), (2, "--driver-state mismatched", 1), (2, "--driver-state crashing", 1)],
)
def test_the_driver(machine, tmp_path, gpus, sim, status):
    assert check(machine, System(tmp_path / "root", gpus=gpus), sim)[0] == status


def test_a_leftover_process_and_a_closed_log_are_notes(machine, tmp_path):
    system = logging(tmp_path)
    (system.root / "dev/kmsg").unlink()
    status, document = check(machine, system, "--held-by 4242:python:6G --compute-mode exclusive")
    log, memory = document["notes"]
    assert (status, "kernel's log" in log, memory) == (0, True, "6.00 GiB of GPU 0 is held by process 4242 (python)")

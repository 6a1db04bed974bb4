"""What is advised after an Xid agrees with NVIDIA's catalogue, whichever way the line reaches cudiag."""

import json

import pytest
from cluster import report, slurm_task
from fake_system import System
from harness import CUDIAG, nvcc
from test_gpu_state import faulting

CHANGED = "154, GPU recovery action changed from"
LINK = "145, RLW_SRC_TRACK {} XC0 i0 Link 03 (0x00000007 0x00000002 0x00000000 0x00000000)"
RESET = [f"{code}, pid=1, name=python" for code in (46, 109, 110, 143, 155, 156, 158)]
RESET += [LINK.format("Fatal"), f"{CHANGED} 0x0 (None) to 0x1 (GPU Reset Required)"]
HARMLESS = [LINK.format("Nonfatal"), f"{CHANGED} 0x1 (GPU Reset Required) to 0x0 (None)", "137, TLC RX interrupt hit"]
CONTAINED = "94, pid=1, name=python, Contained: SM (0x1). RST: No, D-RST: No"


def logged(text):
    return f"NVRM: Xid (PCI:0000:01:00): {text}"


def advice(findings):
    """The first fix of a hardware fault that is more than a possibility."""
    sure = [one for one in findings if one["cause"] == "hardware-fault" and one["confidence"] != "possible"]
    return sure[0]["fixes"][0] if sure else ""


def explained(machine, *arguments, stdin=""):
    result = machine.run(CUDIAG, "explain", "--format", "json", *arguments, start="plain", sim=None, stdin=stdin)
    return json.loads(result.stdout)["findings"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [(RESET, "to reset this one"), ([CONTAINED], "the GPU needs no reset"), (HARMLESS, None)],
    ids=["reset", "restart", "nothing"],
)
def test_a_live_run_and_a_pasted_log_advise_the_same(machine, tmp_path, texts, expected):
    for number, text in enumerate(texts):
        system = System(tmp_path / f"root{number}").log(logged(text))
        live = faulting(machine, system, "launch-failure").findings[-1:]
        for fix in (advice(live), advice(explained(machine, stdin=logged(text) + "\n"))):
            assert expected in fix if expected else fix == "", text


def test_a_contained_error_is_over_unless_another_line_asks_for_a_reset(machine, tmp_path):
    assert "needs no reset" in advice(explained(machine, "xid94"))
    system = System(tmp_path / "root").log(logged(CONTAINED))
    checkup = machine.run(CUDIAG, "doctor", "--format", "json", CUDIAG, start="plain", env=system.env)
    assert json.loads(checkup.stdout)["findings"] == []
    system.log(logged(RESET[-1]))
    assert "to reset this one" in advice(faulting(machine, system, "ecc").findings)


@pytest.mark.parametrize(("text", "is_avoided"), [(CONTAINED, False), (RESET[0], True)], ids=["contained", "reset"])
def test_a_node_is_avoided_only_if_its_gpu_needs_a_reset(machine, tmp_path, text, is_avoided):
    env = System(tmp_path / "root").log(logged(text)).env | slurm_task(0, 1)
    machine.run(nvcc("step.cu"), "check", sim="--fault ecc@convolve", env=env)
    (finding,) = report(machine)["findings"]
    assert ("--exclude=node0" in finding["fixes"][-1]) == is_avoided

"""The shim's own unwinder gives the frames that libunwind gives, or declines the stack."""

import hashlib
import platform
import re

import pytest
from harness import PROGRAMS, ROOT, SIM, TORCH_PYTHON, cxx, library

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere the shim uses libunwind alone")


def compare(machine, *command):
    """The verdicts of all launches, and the depth of the deepest."""
    rules = ROOT / "shim/stacks/frame_rules.cpp"
    version = f"-DVERSION={hashlib.sha256(rules.read_bytes()).hexdigest()}"  # so that an edit has it built again
    both = library("both_unwinders.cpp", rules, version, f"-I{ROOT}/shim", "-O2", "-static-libgcc")
    result = machine.run(*command, start="plain", sim="--no-numbers", env={"LD_PRELOAD": both})
    assert result.status == 0, result.stderr
    verdicts, depths = zip(*re.findall(r"frames: (\w+) (\d+)", result.stdout))
    return set(verdicts), max(map(int, depths))


@pytest.mark.parametrize("flag", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        ("with_alloca", "same"),
        ("huge", "same"),
        ("thread", "same"),
        ("realigned", "declined"),
        ("in_handler", "declined"),
        ("fiber", "declined"),
    ],
)
def test_unusual_frames(machine, flag, case, verdict):
    verdicts, _ = compare(machine, cxx("odd_frames.cpp", flag, SIM / "libcuda.so.1"), case)
    assert verdicts == {verdict}


@pytest.mark.large
def test_pytorchs_forward_and_backward_passes(machine):
    verdicts, depth = compare(machine, TORCH_PYTHON, PROGRAMS / "classifier.py", 200)
    assert verdicts == {"same"}
    assert depth > 40

"""Causes that no watched call shows: `run` has them from what the command printed."""

import sys

import pytest


@pytest.mark.parametrize(
    ("cause", "error"),
    [
        ("toolkit-missing", "CUDA_HOME environment variable is not set."),
        ("extension-mismatch", "fused.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"),
        ("container-gpu-access", "Failed to initialize NVML: Unknown Error"),
        ("network-failure", "socketStartConnect: Connect to 192.0.2.4<4100> failed : No route to host"),
        ("pinned-memory-limit", "Call to ibv_reg_mr failed with error Cannot allocate memory"),
    ],
)
def test_an_error_that_ends_the_command_is_its_cause_and_a_mention_is_not(machine, cause, error):
    assert machine.run(sys.executable, "-c", f"import sys; print({error!r}, file=sys.stderr)", sim=None).shown == []
    assert machine.run(sys.executable, "-c", f"raise OSError({error!r})", sim=None).shown == [cause]

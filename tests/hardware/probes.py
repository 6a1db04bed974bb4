"""What NVIDIA does not document, and the simulator or the shim takes for granted.

Each probe runs in a process of its own, without cudiag: probes.py NAME prints what it saw as JSON.
"""

import importlib
import json
import os
import sys

from probing import PROBES

# In the order in which they run: the most depends on the first.
for topic in ("markers", "faults", "contexts", "graphs", "libraries"):
    importlib.import_module(f"probe_{topic}")

__all__ = ["NOT_PROBED", "PROBES"]

# What cannot be provoked safely, or not on one machine.
NOT_PROBED = {
    "hardware_errors_are_sticky": "ECC and NVLink errors cannot be planted",
    "older_releases": "statuses and kernel signatures of other CUDA and PyTorch versions need those versions",
    "mig_and_device_order": "it needs MIG instances, or GPUs of different speeds",
}


if __name__ == "__main__":
    print(json.dumps(PROBES[sys.argv[1]][0]()), flush=True)
    os._exit(0)  # the driver may still hold callbacks into this interpreter

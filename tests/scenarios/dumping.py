"""What the tests of GPU core dumps share."""

import json
import subprocess
from pathlib import Path

from harness import CUDIAG, line_of, nvcc
from report_schema import validated

SOURCE = "inside_kernel.cu"
GATHER = "--fault illegal-address@gather"


def program(*flags, arch="80"):
    return nvcc(SOURCE, *(flags or ["-lineinfo"]), archs=[arch])


def dump_from(machine, *command, sim=GATHER):
    """As a user gets one, without cudiag."""
    path = machine.folder / "core.nvcudmp"
    path.unlink(missing_ok=True)
    machine.run(
        *command, start="plain", sim=sim, env={"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1, "CUDA_COREDUMP_FILE": path}
    )
    return path


def explained(*paths):
    output = subprocess.check_output([CUDIAG, "explain", "--format", "json", *paths], text=True)
    validated(output)
    return json.loads(output)


def finding_in(path):
    (finding,) = explained(path)["findings"]
    return finding


def chain_of(code):
    return [(Path(frame["file"]).name, frame["line"], frame["function"]) for frame in [code, *code.get("callers", [])]]


def chain(*functions):
    files = ["inside_kernel.hpp" if name == "element" else SOURCE for name in functions]
    return [(file, line_of(file, name), name) for file, name in zip(files, functions)]

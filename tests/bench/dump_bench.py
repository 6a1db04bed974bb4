"""`cudiag explain` on one GPU core dump: as it is, with 300 GiB of memory, and with a full GPU's count of sections."""

import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import BUILD, ROOT, WITH_SIM, Table, environment, undisturbed

sys.path.append(str(ROOT / "tests/scenarios"))
CoreDump = importlib.import_module("core_dump").CoreDump

CUDIAG = str(BUILD / "bin/cudiag")
ROUNDS = 20


def seconds(dump: Path) -> float:
    start = time.perf_counter()
    assert b"selftest_store" in subprocess.check_output([CUDIAG, "explain", dump])
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        light, full, busy = (Path(folder) / name for name in ("light", "full", "busy"))
        settings = {
            "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1",
            "CUDA_COREDUMP_FILE": str(light),
            "CUDA_SIM_FAULTS": "illegal-address@selftest_store",
        }
        command = [*WITH_SIM, CUDIAG, "selftest-subject", "store"]
        subprocess.run(command, env={**environment(None), **settings}, cwd=folder, capture_output=True, check=False)
        dump = CoreDump(light.read_bytes())
        dump.write_with_memory(full, 300 << 30)
        dump.write_with_memory(busy, 0, more_sections=1_000_000)
        rounds = [[seconds(path) for path in (light, full, busy)] for _ in range(ROUNDS)]
    alone, with_memory, with_sections = (undisturbed(column) for column in zip(*rounds))
    table = Table()
    table.row("with 300 GiB of memory, over none", with_memory / alone, 1.2, f"{alone * 1000:.0f} ms")
    table.row("with a million sections, over a hundred", with_sections / alone, None, f"{with_sections * 1000:.0f} ms")
    table.finish()


if __name__ == "__main__":
    main()

"""How long `cudiag history` takes on a site's jobs, against `jq empty` on their files.

The jobs are copies of a healthy and a failed run on the simulator. One node fails every second job.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import BUILD, ROOT, Table, environment

CUDIAG = BUILD / "bin/cudiag"
JOBS, NODES = 100_000, 500


def sample(folder: Path, fault: str) -> str:
    nvcc = Path(os.environ.get("CUDIAG_TOOLKIT", "/usr/local/cuda")) / "bin/nvcc"
    source = ROOT / "tests/scenarios/programs/step.cu"
    subprocess.run([nvcc, "-g", "-arch=sm_80", "-cudart", "shared", source, "-o", folder / "step"], check=True)
    sim = [str(ROOT / "scripts/with-sim"), "--fault", f"illegal-address@{fault}", "--"]
    variables = environment(None) | {"SLURM_JOB_ID": "THE-JOB", "SLURMD_NODENAME": "THE-NODE"}
    command = [*sim, str(CUDIAG), "run", "--keep", "--dir", fault, "./step", "check"]
    subprocess.run(command, cwd=folder, env=variables, capture_output=True)
    return next(folder.glob(f"{fault}/processes/*.json")).read_text()


def write_site(folder: Path, healthy: str, failed: str) -> None:
    """The first tenth of the jobs lies in a folder of its own."""
    for job in range(JOBS):
        node, turn = job % NODES, job // NODES
        text = failed if (node == 7 and turn % 2 == 0) or job % 101 == 0 else healthy
        report = folder / f"{job * 10 // JOBS}/slurm-{job}.0/report.json"
        report.parent.mkdir(parents=True)
        report.write_text(text.replace("THE-JOB", str(job)).replace("THE-NODE", f"gpu{node}"))


def write_lines(folder: Path) -> None:
    folder.mkdir()
    for node in range(NODES):
        stays = (
            {"started_ms": 1, "host": f"gpu{node}", "job": str(job), "user": f"u{job % 97}", "command": "0f"}
            for job in range(node, JOBS, NODES)
        )
        (folder / f"{node}.jobs").write_text("".join(json.dumps(stay) + "\n" for stay in stays))


def measure(command: list[object], stdin: str = "") -> tuple[float, float, str]:
    """The best of two, in seconds; then the peak in MB, and the output."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            output = subprocess.run(timed, input=stdin, capture_output=True, text=True, check=True).stdout
            seconds.append(time.perf_counter() - start)
        return min(seconds), int(peak.read()) / 1000, output


def jq_on(folder: Path, pattern: str) -> float:
    return measure(["xargs", "-0", "jq", "empty"], "\0".join(map(str, folder.glob(pattern))))[0]


def main() -> None:
    if shutil.which("jq") is None:
        print("history: skipped, as jq is not installed")
        return
    table = Table()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_site(scratch / "site", sample(scratch, "none"), sample(scratch, "convolve"))
        write_lines(scratch / "lines")
        seconds, megabytes, output = measure([CUDIAG, "history", "--format", "json", scratch / "site"])
        document = json.loads(output)
        assert (document["jobs"], [node["host"] for node in document["nodes"] if node["suspect"]]) == (JOBS, ["gpu7"])
        table.row(
            "100,000 reports, against jq empty", seconds / jq_on(scratch, "site/*/*/report.json"), 2, f"{seconds:.1f} s"
        )
        table.row(
            "the same, against a tenth of them", seconds / measure([CUDIAG, "history", scratch / "site/0"])[0], 12
        )
        table.row("peak memory in MB", megabytes, 256)
        seconds = measure([CUDIAG, "history", scratch / "lines"])[0]
        table.row(
            "100,000 lines of a spool, against jq empty", seconds / jq_on(scratch, "lines/*"), 2, f"{seconds:.1f} s"
        )
    table.finish()


if __name__ == "__main__":
    main()

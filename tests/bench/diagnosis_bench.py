"""The diagnosis of a PyTorch failure, with the companion's work, against `import torch`; and a watched DataLoader."""

from __future__ import annotations

import statistics
import subprocess
import tempfile
import time

from measuring import BUILD, PROGRAMS, WITH_SIM, Table, environment, output_of, torch_python

PROGRAM = str(PROGRAMS / "failing_jobs.py")
SIMULATOR = [WITH_SIM[0], "--memory", "1G", *WITH_SIM[1:]]
RUNS = 5


def seconds_to_import(python: str) -> float:
    timed = "import time; start = time.monotonic(); import torch; print(time.monotonic() - start)"
    return float(output_of([python, "-c", timed], None))


def seconds_after_failure(python: str, job: str, watcher: list[str]) -> float:
    """From just before the step that fails, until nothing is left running."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*SIMULATOR, *watcher, python, PROGRAM, job]
        done = subprocess.run(command, env=environment(None), cwd=folder, capture_output=True, text=True)
        end = time.monotonic()
    if watcher and {"label": "sample 77", "memory": "`losses`"}[job] not in done.stderr:
        raise RuntimeError(f"the companion did not do its work:\n{done.stderr}")
    return end - float(done.stdout.split()[-1])


def main() -> None:
    python = torch_python()
    table = Table()
    importing = statistics.median(seconds_to_import(python) for _ in range(RUNS))
    watchers = [[], [str(BUILD / "bin/cudiag"), "run"]]
    for job, what in [("label", "a bad label"), ("memory", "out-of-memory")]:
        runs = [[seconds_after_failure(python, job, watcher) for watcher in watchers] for _ in range(RUNS)]
        plain, watched = map(statistics.median, zip(*runs))
        detail = f"{watched - plain:.2f} / {importing:.2f} s, on top of {plain:.2f} s to fail and exit"
        table.row(f"diagnosis of {what} / `import torch`", (watched - plain) / importing, 0.25, detail)
    plain, watched = (float(output_of([*SIMULATOR, python, PROGRAM, "load"], mode)) for mode in (None, "async"))
    table.row("microseconds added to a batch of a DataLoader", watched - plain, None, f"on top of {plain:.0f}")
    table.finish()


if __name__ == "__main__":
    main()

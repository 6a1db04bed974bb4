"""Runs the checks' commands within one deadline, and keeps the result file up to date."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

BUNDLE = Path(__file__).resolve().parent
PROGRAMS = BUNDLE / "programs"
CUDIAG = BUNDLE / "bin/cudiag"
TOTAL_SECONDS = 450


class SkippedError(Exception):
    """The check cannot run here, for the reason given."""


@dataclass
class Outcome:
    status: int | None  # None if it was stopped at its time limit
    stdout: str
    stderr: str
    findings: list[dict[str, Any]]

    def ending(self) -> str:
        last_line = (self.stderr.strip().splitlines() or [""])[-1][:300]
        return "it ran out of time" if self.status is None else f"it ended with status {self.status}: {last_line}"

    def transcript(self) -> dict[str, Any]:
        return {"exit": self.status, "stdout": self.stdout[-2000:], "stderr": self.stderr[-6000:]}


# A check returns what went wrong, and what else is worth keeping. `note` among those is printed.
Verdict = tuple[list[str], dict[str, Any]]


def stop(process: subprocess.Popen[bytes]) -> None:
    """Gently first, so that torchrun ends its workers. Never without limit: what hangs in the driver may never end."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, ending)
            process.wait(3)


class Runner:
    def __init__(self, output: Path, only: str, scratch: Path) -> None:
        self.output, self.only, self.scratch = output, only, scratch
        self.started = time.monotonic()
        self.result: dict[str, Any] = {"schema": 1, "finished": False, "checks": []}
        self.is_simulated = False
        self.lock = threading.Lock()

    def seconds_left(self) -> float:
        return TOTAL_SECONDS - (time.monotonic() - self.started)

    def run(self, command: Sequence[object], variables: Mapping[str, object], seconds: float = 60) -> Outcome:
        if self.seconds_left() < 3:
            raise SkippedError("the time for all checks is used up")
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        environment = {
            k: v
            for k, v in os.environ.items()
            if not re.match("CUDIAG_(?!SYSTEM_ROOT$)|CUDA_LAUNCH_BLOCKING$|CUDA_.*COREDUMP", k)
        }
        environment.update({name: str(value) for name, value in variables.items()})
        environment.update(TMPDIR=str(folder), PYTHONDONTWRITEBYTECODE="1")
        words = [str(part) for part in command]
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            files: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = subprocess.Popen(words, env=environment, cwd=folder, start_new_session=True, **files)
        try:
            status = process.wait(min(seconds, self.seconds_left()))
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.returncode is None:
                stop(process)
        reports = [json.loads(path.read_text()) for path in folder.glob("cudiag-reports/*/report.json")]
        texts = [(folder / name).read_text(errors="replace") for name in ("stdout", "stderr")]
        return Outcome(status, texts[0], texts[1], [one for report in reports for one in report["findings"]])

    def wants(self, name: str) -> bool:
        return re.search(self.only, name) is not None

    def check(self, name: str, action: Callable[[], Verdict]) -> None:
        if not self.wants(name):
            return
        start = time.monotonic()
        try:
            problems, details = action()
            status, note = ("failed", "; ".join(problems)) if problems else ("passed", details.get("note", ""))
        except SkippedError as reason:
            status, note, details = "skipped", str(reason), {}
        except Exception as error:  # whatever goes wrong in one check, the others still run
            status, note, details = "failed", repr(error), {"traceback": traceback.format_exc()}
        seconds = round(time.monotonic() - start, 1)
        with self.lock:
            self.result["checks"].append({"name": name, "status": status, "seconds": seconds, **details, "note": note})
            print(f"{status:<8}{name}{': ' if note else ''}{note}", flush=True)
            self.save()

    def save(self) -> None:
        self.result["seconds"] = round(time.monotonic() - self.started)
        self.output.write_text(json.dumps(self.result, indent=1) + "\n")


def with_bundled_cuda() -> dict[str, object]:
    """For the bundle's own programs. The folder comes last, so that the simulator's libraries win."""
    return {"LD_LIBRARY_PATH": ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(BUNDLE / "lib/cuda")]))}

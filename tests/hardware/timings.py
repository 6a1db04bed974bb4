"""What each way of watching costs a PyTorch training step."""

from __future__ import annotations

import os
import re
import shutil

from running import CUDIAG, PROGRAMS, Runner, SkippedError, Verdict
from scenarios import MODES

# These settle what leaving `async` on costs: with a marker after every launch, every 8th and every 64th.
FIRST_TIMINGS = ("plain", "async", "async-every-8", "async-every-64")
OTHER_TIMINGS = ("sync", "off", "launch-blocking", "compute-sanitizer")


def sanitizer() -> str:
    folders = [os.environ.get("PATH", ""), os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    if found := shutil.which("compute-sanitizer", path=":".join(folders)):
        return found
    raise SkippedError("compute-sanitizer is not installed")


class Timings:
    def __init__(self, runner: Runner, seconds: float) -> None:
        self.runner, self.seconds = runner, seconds
        self.plain_times: dict[str, float] = {}

    def measure(self, python: str, how: str) -> Verdict:
        command: list[object] = [python, PROGRAMS / "train_steps.py", self.seconds]
        mode, _, every = how.partition("-every-")
        variables: dict[str, object] = {"CUDIAG_MARKER_EVERY": every} if every else {}
        if mode in MODES:
            command = [CUDIAG, "run", "--quiet", "--mode", mode, "--", *command]
        elif how == "compute-sanitizer":
            command = [sanitizer(), *command]
        elif how == "launch-blocking":
            variables["CUDA_LAUNCH_BLOCKING"] = 1
        outcome = self.runner.run(command, variables, seconds=100)
        times = {step: float(ms) for step, ms in re.findall(r"^(\S+) ([\d.]+) ms$", outcome.stdout, re.MULTILINE)}
        self.plain_times.update(times if how == "plain" else {})
        ratios = {step: round(ms / self.plain_times[step], 3) for step, ms in times.items() if step in self.plain_times}
        note = ", ".join(f"{step} {ms:.3g} ms ({ratios.get(step, '?')}x)" for step, ms in times.items())
        details = {"ms_a_step": times, "against_plain": ratios, "note": note + self.runner.is_simulated * ", simulated"}
        if outcome.status == 0 and len(times) == 2:
            return [], details
        if how == "compute-sanitizer":  # it refuses some machines, and can be too slow
            raise SkippedError(f"{outcome.ending()} {note or outcome.stdout[:200]}")
        return [outcome.ending()], {**details, **outcome.transcript()}

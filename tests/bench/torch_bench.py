"""`x + x` in real PyTorch on the simulator: what async mode adds, against what PyTorch's own stack recorder adds."""

from __future__ import annotations

import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from callgrind import profile_parts
from measuring import PROGRAMS, WITH_SIM, Table, environment, torch_python, undisturbed

PROGRAM = str(PROGRAMS / "add_tensors.py")
ADDITIONS = 4096  # a whole number of the simulator's queues
BAR = 0.25
SIMULATOR = [WITH_SIM[0], "--no-numbers", *WITH_SIM[1:]]
CASES = {"plain": "under plain functions:", "modules": "inside six nested modules, with autograd on:"}
ENQUEUES_NOTHING = {"cuCtxGetCurrent"}


def compare_instructions(table: Table, python: str, case: str) -> None:
    command = [python, PROGRAM, case, "count", ADDITIONS]
    with ThreadPoolExecutor() as pool:
        unwatched = pool.submit(profile_parts, [*command, "none", "all"], None, SIMULATOR)
        (watched,) = profile_parts([*command, "none"], "async", SIMULATOR)
    plain, recorder, shim = ((part.total - part.in_simulator) / ADDITIONS for part in (*unwatched.result(), watched))
    detail = f"{shim - plain:.0f} / {recorder - plain:.0f} on top of {plain:.0f}"
    table.row("instructions added by async / by PyTorch's recorder", (shim - plain) / (recorder - plain), BAR, detail)

    added = watched.into_driver - unwatched.result()[0].into_driver
    queued = [name for name in added if name not in ENQUEUES_NOTHING]
    table.row("driver calls added to a launch", sum(added.values()) / ADDITIONS, 2, ", ".join(added))
    table.row("of which enqueue work", sum(added[name] for name in queued) / ADDITIONS, 1, ", ".join(queued))


def time_in_turns(python: str, case: str) -> list[float]:
    """Nanoseconds an addition: plain, with the recorder and with the shim. The three processes take turns."""
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen(
                    [*SIMULATOR, python, PROGRAM, case, "time", str(ADDITIONS), stacks],
                    env=environment(mode),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for stacks, mode in [("none", None), ("all", None), ("none", "async")]
        ]
        times: list[list[float]] = [[] for _ in workers]
        for _ in range(60):
            for worker, own in zip(workers, times):
                assert worker.stdin is not None
                assert worker.stdout is not None
                worker.stdin.write(b"\n")
                own.append(float(worker.stdout.readline()))
    return [undisturbed(own) for own in times]


def compare_times(table: Table, python: str, case: str) -> None:
    # Where a process's memory happens to lie changes its speed, so there are several sets of processes.
    plain, recorder, shim = map(statistics.median, zip(*(time_in_turns(python, case) for _ in range(3))))
    detail = f"{shim - plain:.0f} / {recorder - plain:.0f} ns on top of {plain:.0f}; the simulator's marker included"
    table.row("time added by async / by PyTorch's recorder", (shim - plain) / (recorder - plain), BAR, detail)


def main(words: list[str]) -> None:
    """The words may pick parts and cases."""
    table = Table()
    parts = {"instructions": compare_instructions, "time": compare_times}
    for case in [word for word in words if word in CASES] or CASES:
        print(CASES[case])
        for part in [word for word in words if word not in CASES] or parts:
            parts[part](table, torch_python(), case)
    table.finish()


if __name__ == "__main__":
    main(sys.argv[1:])

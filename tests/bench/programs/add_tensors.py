"""Runs `x + x` under 40 Python frames: those of plain functions, or of nested modules with autograd on.

add_tensors.py CASE count COUNT STACKS...: one stretch for callgrind with each setting of PyTorch's recorder.
add_tensors.py CASE time COUNT STACKS: for each line of its input, prints the nanoseconds of CPU time an addition.
CASE is "plain" or "modules", and STACKS is "none" or "all".
"""

from __future__ import annotations

import ctypes
import os
import sys
import time
import traceback
from typing import Any, Callable

import torch

FRAMES = 40
DEPTH = 6  # of a linear layer in a transformer
IN_MODULES = sys.argv.pop(1) == "modules"
x = torch.zeros(8, device="cuda", requires_grad=IN_MODULES)


def add(count: int) -> None:
    for _ in range(count):
        x + x


def under_frames(innermost: Callable[[int], Any], count: int) -> Callable[[int], Any]:
    """Each frame has a function of its own, as in a real program."""
    for level in range(count):
        scope = {"inner": innermost}
        exec(compile(f"def level_{level}(count):\n    return inner(count)", f"layer_{level}.py", "exec"), scope)
        innermost = scope[f"level_{level}"]
    return innermost


class Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inner: Callable[[int], Any]) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, count: int) -> Any:
        return self.inner(count)


def under_all_frames(innermost: Callable[[int], Any]) -> Callable[[int], Any]:
    depth = DEPTH if IN_MODULES else 0
    for _ in range(depth):
        innermost = Layer(innermost)
    return under_frames(innermost, FRAMES - 3 - 3 * depth)  # with the script, main() and add(); a module takes three


def record(stacks: str) -> None:
    if stacks != "none":
        torch.cuda.memory._record_memory_history(enabled=None)  # drops the last round's entries
        torch.cuda.memory._record_memory_history(stacks=stacks)


def main() -> None:
    count = int(sys.argv[2])
    assert under_all_frames(lambda _: len(traceback.extract_stack()))(0) == FRAMES
    run = under_all_frames(add)
    if sys.argv[1] == "count":
        counting = ctypes.CDLL(os.environ["COUNTING_LIBRARY"])
        for stacks in sys.argv[3:]:
            record(stacks)
            for is_counted in (False, True):  # from one line, so that the first turn warms the second's stack
                if is_counted:
                    counting.begin_counting()
                run(count)
            counting.end_counting()
        return
    for _ in sys.stdin:
        record(sys.argv[3])
        start = time.thread_time_ns()
        run(count)
        print((time.thread_time_ns() - start) / count, flush=True)


main()

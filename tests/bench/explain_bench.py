"""Times `cudiag explain` against grep on the same logs, and measures its peak memory."""

import itertools
import os
import random
import subprocess
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from measuring import BUILD, Table
from relay_bench import LINES, word

CUDIAG = str(BUILD / "bin/cudiag")
EXAMPLES = (Path(__file__).resolve().parents[1] / "logs/messages.txt").read_text().splitlines()
GREP = ["grep", "-ciE", "cuda|cublas|cudnn|nccl|assert|xid"]
MB = 1_000_000
SIZE = 200 * MB
ROUNDS = 3
ASSERTION = (
    "../aten/src/ATen/native/cuda/Indexing.cu:1284: indexSelectLargeIndex: block: [{},0,0], thread: [{},0,0] "
    "Assertion `srcIndex < srcSelectDimSize` failed.\n"
)
ENDING = ("\n" + ASSERTION.format(0, 0) + "RuntimeError: CUDA error: device-side assert triggered\n").encode()


def training_line(step: int) -> str:
    loss = random.random()
    return random.choices(
        [
            f"2026-03-01 14:{step % 60:02}:07,{step % 999:03} INFO [rank{step % 8}] epoch {step // 9000} step {step} "
            f"loss={loss:.5f} lr={loss / 1e3:.2e} grad_norm={loss * 9:.3f} tokens/s={loss * 9e4:.0f}\n",
            f"\r {step % 100}%|████▏     | {step}/900000 [12:03<41:22, {loss * 9:.2f}it/s, loss={loss:.3f}]",
            f"\x1b[32mvalidation\x1b[0m accuracy={loss:.4f} loss=tensor({loss:.4f}, device='cuda:{step % 8}')\n",
            f"node{step % 4}:4211:4388 [{step % 8}] NCCL INFO AllReduce: opCount {step:x} count 1048576 datatype 7\n",
            f"saving the model's checkpoint to /data/runs/base/step_{step}, memory allocated {loss * 70:.1f} GiB\n",
        ],
        weights=[60, 25, 6, 6, 3],
    )[0]


def flood_line(step: int) -> str:
    return ASSERTION.format(step // 128, step % 128)


def endless_line(step: int) -> str:
    return training_line(step).strip() + " "


def wrapped_line(step: int) -> str:
    return textwrap.fill(f"{word()} {flood_line(step)}", 80) + "\n"


def at_any_step(line: Callable[[], str]) -> Callable[[int], str]:
    return lambda _: line()


HARD: dict[str, Callable[[int], str]] = {
    "assertion flood": flood_line,
    "one line": endless_line,
    "every known message": lambda _: f"{word()} {random.choice(EXAMPLES)} {word()}\n",
    "wrapped at 80 columns": wrapped_line,
    "a CSV export": lambda step: f'{step},"{word()}: CUDA error: ""{word()}"""\n',
    "Markdown's escapes": lambda _: "\\_" * 40 + "\n",
    **{
        name: at_any_step(LINES[name])
        for name in ("distinct warnings", "tracebacks", "assertions", "near-assertions", "a line of phrases")
    },
}


def block_of(line: Callable[[int], str]) -> bytes:
    random.seed(1)
    block = bytearray()
    for step in itertools.count():
        block += line(step).encode()
        if len(block) >= 4 * MB:
            break
    return bytes(block)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def piped(block: bytes, size: int) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of reading `size` bytes from a pipe."""
    reader = subprocess.Popen([CUDIAG, "explain"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert reader.stdin
    assert reader.stdout
    for _ in range(size // len(block)):
        reader.stdin.write(block)
    reader.stdin.write(ENDING)
    # The peak that wait4 gives would count this script, from before the exec.
    status = Path(f"/proc/{reader.pid}/status").read_text()
    reader.stdin.close()
    assert b"error[embedding-index-out-of-range]" in reader.stdout.read()
    _, reader.returncode, usage = os.wait4(reader.pid, 0)
    return usage.ru_utime + usage.ru_stime, int(status.split("VmHWM:")[1].split()[0]) * 1024 / MB


def main() -> None:
    table = Table()
    for name, line in {"training log": training_line, **HARD}.items():
        block = block_of(line)
        with tempfile.NamedTemporaryFile() as log:
            log.writelines([*[block] * (SIZE // len(block)), ENDING])
            log.flush()
            pairs = [(seconds([CUDIAG, "explain", log.name]), seconds([*GREP, log.name])) for _ in range(ROUNDS)]
        ours, greps = (min(times) for times in zip(*pairs))
        bar = 2 if line is training_line else 50
        table.row(f"explain / grep, 200 MB: {name}", ours / greps, bar, f"{ours:.2f} s, {greps:.2f} s")
    for name, line in [("training log", training_line), ("assertion flood", flood_line), ("one line", endless_line)]:
        block = block_of(line)
        (small, _), (large, peak) = piped(block, SIZE), piped(block, 10 * SIZE)
        table.row(f"explain, 2 GB / 200 MB: {name}", large / small, None, "10 is linear")
        table.row(f"explain, peak MB at 2 GB: {name}", peak, 64)
    table.finish()


if __name__ == "__main__":
    main()

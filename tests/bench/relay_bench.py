"""How fast a program can write to stderr under `cudiag run`, against a pipe into `cat`, on hard texts."""

from __future__ import annotations

import os
import pty
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import BUILD, Table, compiled, environment

ROUNDS = 5
TEXT_SIZE = 2 << 20
# For each size of a write, how much is written.
AMOUNTS = {100: 10 << 20, 64 << 10: 200 << 20}

draw = random.Random(0)


def word() -> str:
    return "".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=8))


def traceback() -> str:
    frames = "".join(f'  File "/{word()}/{word()}.py", line 7, in {word()}\n    {word()}()\n' for _ in range(5))
    return f"Traceback (most recent call last):\n{frames}RuntimeError: {word()}: CUDA error: invalid argument\n"


LINES: dict[str, Callable[[], str]] = {
    "a training log": lambda: f"step {draw.randrange(10**6)} loss {draw.random():.4f} lr 3e-4\n",
    "distinct warnings": lambda: f"{word()}: CUDA out of memory in {word()}. Tried to allocate 2.00 GiB\n",
    "tracebacks": traceback,
    "assertions": lambda: f"{word()}.cu:7: {word()}: block: [0,0,0], thread: [1,0,0] Assertion `{word()}` failed.\n",
    "near-assertions": lambda: draw.choice(["] Assertion'`", "] Assertio `", "n ` `"]),
    "a line of phrases": lambda: f"{draw.choice(['out of memory', 'CUDA error:', 'NCCL WARN', 'cudaError'])} {word()}",
    "progress bars": lambda: f"\r\x1b[32m{draw.randrange(100)}%|####      |\x1b[0m [00:07<01:30, 9.1it/s]",
    "binary": lambda: draw.randbytes(4096).decode("latin1"),
}


def text_of(line: Callable[[], str]) -> bytes:
    text = bytearray()
    while len(text) < TEXT_SIZE:
        text += line().encode("latin1")
    return bytes(text)


def time_writer(command: list[str], sink: str, folder: str) -> tuple[float, float, int]:
    """The seconds of writing, those from then to the command's end, and its peak memory in kB."""
    reader, writer = pty.openpty() if sink == "terminal" else os.pipe()
    cat = subprocess.Popen(["cat"], stdin=reader, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.close(reader)
    errors = subprocess.DEVNULL if sink == "null" else writer
    with (
        cat,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, cwd=folder, env=environment(None)) as process,
    ):
        os.close(writer)
        assert process.stdout is not None
        writing = float(process.stdout.readline())
        written = time.monotonic()
        usage = os.wait4(process.pid, 0)[2]
        return writing, time.monotonic() - written, usage.ru_maxrss


def main() -> None:
    printer = compiled("printer.cpp", "printer")
    table = Table()
    endings, peaks = [], []

    def compare(name: str, file: Path, amount: int, piece: int, sinks: tuple[str, str]) -> None:
        plain = [str(printer), str(file), str(amount), str(piece)]
        watched = [str(BUILD / "bin/cudiag"), "run", "--quiet", *plain]
        ratios = []
        for _ in range(ROUNDS):
            alone, _, _ = time_writer(plain, sinks[0], str(file.parent))
            writing, ending, peak = time_writer(watched, sinks[1], str(file.parent))
            ratios.append(writing / alone)
            endings.append(ending)
            peaks.append(peak)
        detail = f"{amount / writing / 1e6:.0f} MB/s in the last round"
        table.row(f"time / into cat: {name}, writes of {piece}", statistics.median(ratios), 2, detail)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "text"
        for name, line in LINES.items():
            file.write_bytes(text_of(line))
            for piece, amount in AMOUNTS.items():
                compare(name, file, amount, piece, ("pipe", "pipe"))
        file.write_bytes(text_of(LINES["distinct warnings"]))
        compare("warnings to /dev/null", file, 200 << 20, 64 << 10, ("pipe", "null"))
        compare("warnings on a terminal", file, 10 << 20, 100, ("terminal", "terminal"))
    table.row("seconds from the last write to the end of run, at worst", max(endings), 2)
    table.row("peak memory, MB", max(peaks) / 1000, 64)
    table.finish()


if __name__ == "__main__":
    main()

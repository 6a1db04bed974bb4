"""Keeps small samples of what only a real driver writes, beside the result file, for use as test data."""

from __future__ import annotations

import gzip
import itertools
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from running import Outcome, Runner, Verdict

LARGEST_TEXT = 64 << 10
LARGEST_DUMP = 4 << 20  # compressed
LARGEST_DUMP_TRIED = 256 << 20
LEFT_OUT = ("nonrelocated_elf_images", "global_memory", "shared_memory", "local_memory", "constbank_memory")


class Specimens:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.folder: Path | None = None
        self.label = {key: runner.result.get(key) for key in ("label", "gpu", "machine", "cudiag")}
        self.files: dict[str, object] = {}

    def new_folder(self) -> Path:
        """Never an earlier run's, whose specimens may be another GPU's."""
        output = self.runner.output
        names = (f"{output.stem}-specimens{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
        folder = next(path for path in map(output.with_name, names) if not path.exists())
        folder.mkdir()
        self.runner.result["specimens"] = folder.name
        return folder

    def keep(self, name: str, data: bytes, **about: object) -> None:
        self.folder = self.folder or self.new_folder()
        (self.folder / name).write_bytes(data)
        self.files[name] = about
        (self.folder / "label.json").write_text(json.dumps({**self.label, "files": self.files}, indent=1) + "\n")

    def keep_output(self, name: str, outcome: Outcome, **about: object) -> None:
        data = (outcome.stdout + outcome.stderr).encode()
        self.keep(name, data[:LARGEST_TEXT], **about, exit=outcome.status, is_cut=len(data) > LARGEST_TEXT)

    def assertion(self, command: Sequence[object], variables: Mapping[str, object]) -> Verdict:
        outcome = self.runner.run(command, variables, seconds=30)
        self.keep_output("assertion.txt", outcome, program=words_of(command))
        return [] if "Assertion" in outcome.stderr else [f"no assertion was printed; {outcome.ending()}"], {}

    def core_dump(self, command: Sequence[object], variables: Mapping[str, object]) -> Verdict:
        settings = {
            "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1,
            "CUDA_COREDUMP_SHOW_PROGRESS": 1,
            "CUDA_COREDUMP_GENERATION_FLAGS": ",".join(f"skip_{part}" for part in LEFT_OUT),
        }
        if self.runner.result["gpu"]["cuda"] < 12040:  # before the flags
            settings["CUDA_ENABLE_LIGHTWEIGHT_COREDUMP"] = 1
        about = {"program": words_of(command), "variables": settings}
        dump = Path(tempfile.mkdtemp(dir=self.runner.scratch)) / "lightweight.nvcudmp"
        outcome = self.runner.run(command, {**variables, **settings, "CUDA_COREDUMP_FILE": dump}, seconds=45)
        self.keep_output("core_dump_messages.txt", outcome, **about)
        if outcome.status is None or not dump.exists():
            return [f"no whole dump was written; {outcome.ending()}"], {}
        size = dump.stat().st_size
        packed = gzip.compress(dump.read_bytes(), 6) if size <= LARGEST_DUMP_TRIED else None
        if packed is None or len(packed) > LARGEST_DUMP:
            return [f"the dump has {size} bytes, which is too large to keep"], {}
        self.keep(f"{dump.name}.gz", packed, **about, bytes=size)
        return [], {"note": f"{size} bytes, {len(packed)} compressed"}


def words_of(command: Sequence[object]) -> list[str]:
    return [Path(str(word)).name for word in command]

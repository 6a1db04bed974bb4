"""How scripts/gpu-check keeps a core dump. A shell stands in for the driver."""

import gzip
import importlib
import json

import pytest
from harness import ROOT

HARDWARE = {"label": "hardware", "gpu": {"name": "a stand-in", "cuda": 13000}}
DUMPS = 'echo "coredump: $CUDA_COREDUMP_SHOW_PROGRESS $CUDA_COREDUMP_GENERATION_FLAGS" >&2; {} >"$CUDA_COREDUMP_FILE"'


@pytest.fixture
def dump_with(monkeypatch, tmp_path_factory, tmp_path):
    """Runs the check on a script, and returns its problems and the folder that it made."""
    monkeypatch.syspath_prepend(ROOT / "tests/hardware")
    running, specimens = map(importlib.import_module, ["running", "specimens"])

    def run(script):
        runner = running.Runner(tmp_path / "result.json", "", tmp_path_factory.mktemp("scratch"))
        runner.result.update(HARDWARE)
        problems, _ = specimens.Specimens(runner).core_dump(["sh", "-c", script], {})
        return problems, tmp_path / runner.result["specimens"]

    return run


def test_a_dump_and_its_messages_are_kept_and_labelled(dump_with):
    problems, folder = dump_with(DUMPS.format("printf ELF"))
    assert (problems, folder.name) == ([], "result-specimens")
    assert gzip.decompress((folder / "lightweight.nvcudmp.gz").read_bytes()) == b"ELF"
    assert (folder / "core_dump_messages.txt").read_text().startswith("coredump: 1 skip_nonrelocated_elf_images,skip_g")
    label = json.loads((folder / "label.json").read_text())
    assert (label["label"], label["gpu"], label["files"]["lightweight.nvcudmp.gz"]["bytes"]) == (*HARDWARE.values(), 3)

    problems, second = dump_with("echo dumps are disabled >&2")
    assert ("dumps are disabled" in problems[0], second.name) == (True, "result-specimens-2")
    assert json.loads((folder / "label.json").read_text()) == label


def test_what_is_kept_is_bounded(dump_with):
    problems, folder = dump_with("yes | head -c 1000000; " + DUMPS.format("head -c 5000000 /dev/urandom"))
    assert problems == ["the dump has 5000000 bytes, which is too large to keep"]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 70_000
    assert json.loads((folder / "label.json").read_text())["files"]["core_dump_messages.txt"]["is_cut"]

"""The companion tells which exception ended a Python program, and the program cannot tell that it was there."""

import json
import sys

import pytest
from harness import CACHE, PROGRAMS, Machine, need

ENDINGS = PROGRAMS / "python_endings.py"
NO_ROOM = "GpuError: CUDA: out of memory"
CHAINS = {
    "allocate": [NO_ROOM],
    "caused": ["RuntimeError: CUDA failed;\ntoken=***", NO_ROOM],
    "context": ["KeyError: 'cuda'", f"while handling {NO_ROOM}"],
    "suppressed": ["ValueError: no GPU memory"],
    "exits": ["SystemExit: 3", NO_ROOM],
    "thread": [NO_ROOM],
    "forked": [NO_ROOM],
    "spawned": [f"__mp_main__.{NO_ROOM}"],
}
PYTHONS = [None, *(pytest.param(one, marks=pytest.mark.large) for one in ("3.9", "3.12", "3.14t", "3.15"))]


def exceptions_in(machine):
    (report,) = machine.folder.glob("cudiag-reports/*/report.json")
    (process,) = json.loads(report.read_text())["processes"]
    return process.get("exceptions")


@pytest.mark.parametrize("version", PYTHONS)
def test_the_final_exception_is_known_without_reading_stderr_and_the_output_stays(tmp_path, version):
    python = need(CACHE / f"python{version}/bin/python") if version else sys.executable
    for case, chain in CHAINS.items():
        (tmp_path / case).mkdir()
        machine = Machine(tmp_path / case)
        plain = machine.run(python, ENDINGS, case, start="plain")
        watched = machine.run(python, ENDINGS, case, start="preload", env={"CUDIAG_KEEP": 1})
        assert exceptions_in(machine) == chain, case
        assert (watched.status, watched.stderr[: len(plain.stderr)]) == (plain.status, plain.stderr), case


def test_each_format_has_the_exception_masked(machine):
    machine.run(sys.executable, ENDINGS, "caused", start="preload")
    for form in ("markdown", "html"):
        text = machine.cudiag("report", "--format", form).stdout
        assert ("token=***" in text, NO_ROOM in text, "aB3" in text) == (True, True, False)


def test_without_the_companion_the_diagnosis_stands_and_run_reads_the_exception(machine, start):
    result = machine.run(sys.executable, ENDINGS, "allocate", start=start, env={"CUDIAG_COMPANION": 0})
    result.only_finding("out-of-memory")
    assert exceptions_in(machine) == ([NO_ROOM] if start == "run" else None)


def test_what_a_signal_handler_raises_inside_the_companion_reaches_the_program(machine):
    result = machine.run(sys.executable, ENDINGS, "interrupted", start="preload")
    assert (result.status, "TimeoutError: the GPU took too long" in result.stderr) == (1, True)

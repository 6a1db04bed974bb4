"""Usage errors, report folders and `cudiag report`."""

import json
import re
import stat
import sys

import pytest
from harness import ROOT, nvcc

FAULT = "--fault illegal-address@culprit"


def fail(machine, *flags, **how):
    return machine.run(nvcc("endings.cu"), "_exit", sim=FAULT, flags=flags, **how)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "no command"),
        (["run"], 2, "no command"),
        (["run", "--mode", "fast", "true"], 2, "--mode"),
        (["run", "--colour", "true"], 2, "--colour"),
        (["rnu", "true"], 2, "rnu"),
        (["report", "--format", "xml"], 2, "--format"),
        (["report", "absent"], 2, "absent: No such file"),
        (["report", ROOT / "LICENSE"], 2, "not a cudiag record"),
        (["run", "no-such-command"], 127, "no-such-command: command not found"),
        (["run", "--", ROOT / "LICENSE"], 126, "Permission denied"),
    ],
)
def test_one_clear_line(machine, arguments, status, words):
    result = machine.cudiag(*arguments)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert words in result.stderr
    assert machine.records() == []


def test_an_unknown_mode_in_the_environment(machine, start):
    result = machine.run(nvcc("step.cu"), start=start, env={"CUDIAG_MODE": "fast"})
    assert (result.status, result.stderr.count("\n")) == (2 if start == "run" else 0, 1)
    assert "CUDIAG_MODE" in result.stderr


def test_an_unwritable_folder_loses_nothing(machine, start):
    result = fail(machine, start=start, env={"CUDIAG_DIR": "/proc/reports"})
    assert (result.status, result.stdout, result.shown) == (3, "past the fault\n", ["illegal-address"])
    assert result.stderr.count("cannot write the report to /proc/reports") == 1


def test_report_shows_the_latest_run_in_each_format(machine):
    machine.run(nvcc("failing_calls.cu"), "memory")
    shown = fail(machine).stderr
    text = machine.cudiag("report").stdout
    assert text.startswith("cudiag: error[illegal-address]")
    assert text.partition("this report is on the run of ")[0] in shown
    folder = machine.folder / re.search(r"tracker: (.*)/report.md", shown)[1]
    assert machine.cudiag("report", "--format", "markdown").stdout == (folder / "report.md").read_text()
    assert machine.cudiag("report", "--format", "json", folder).stdout == (folder / "report.json").read_text()
    assert [machine.cudiag("report", *flag).status for flag in ([], ["--check"])] == [0, 1]
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [folder, *folder.rglob("*")])


def test_report_with_nothing_to_report(machine):
    result = machine.cudiag("report", "--check", "--format", "json")
    assert (result.status, json.loads(result.stdout)) == (0, {"schema": 1, "findings": [], "action": "none"})


def test_ranks_merge_and_a_rerun_replaces_its_rank(machine):
    machine.run(nvcc("failing_calls.cu"), "memory", flags=["--dir", "job"], env={"RANK": 0})
    for rank in (0, 1):
        fail(machine, "--dir", "job", env={"RANK": rank})
    (finding,) = json.loads(machine.cudiag("report", "--format", "json", "job").stdout)["findings"]
    assert (finding["cause"], finding["process_count"]) == ("illegal-address", 2)
    assert len(list((machine.folder / "job/earlier").iterdir())) == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"schema": 1, "find', "not whole JSON"),
        ("[" * 100_000, "not a cudiag report"),
        ('{"schema": 2, "findings": []}', "newer cudiag"),
        ('{"schema": 1, "findings": [{"fixes": [3]}]}', "wrong type"),
    ],
    ids=["cut", "deep", "newer", "mistyped"],
)
def test_an_unreadable_report(machine, text, reason):
    (machine.folder / "report.json").write_text(text)
    result = machine.cudiag("report", ".")
    assert (result.status, reason in result.stderr) == (2, True)


def test_the_users_text_stays_text(machine):
    script = machine.folder / "tr\udcffain```\x1b[2J.py"
    script.write_text("import ctypes\nexit(ctypes.CDLL('libcudart.so.13').cudaSetDevice(4))  # \x1b]0;``` <b>\n")
    result = machine.run(sys.executable, script.name)
    assert result.only_finding("bad-device-ordinal")["origin"]["file"] == "tr\ufffdain```\x1b[2J.py"
    markdown = machine.cudiag("report", "--format", "markdown").stdout
    assert "tr\\xffain```\\x1b[2J.py:2" in result.stderr
    assert "\x1b" not in result.stderr + markdown
    assert "````text" in markdown

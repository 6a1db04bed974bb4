"""`cudiag run` stands between the shell and the program without being noticed."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import CUDIAG, PROGRAMS, SHIM, library, nvcc

QUIET = {"flags": ["--quiet"], "sim": None}
COUNTER = (sys.executable, PROGRAMS / "counts_signals.py")


def descendants(pid):
    children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [pid for child in children for pid in descendants(child)]


def test_input_output_and_status(machine):
    result = machine.run("sh", "-c", r"cat; printf 'no newline' >&2; exit 42", stdin="text\n", **QUIET)
    assert (result.status, result.stdout, result.stderr) == (42, "text\n", "no newline")


def test_it_names_its_mode_and_warns_when_nothing_used_cuda(machine):
    first, second = machine.run("true", mode="async", sim=None).stderr.splitlines()
    assert first == "cudiag: watching in async mode"
    assert "no process was seen to use CUDA" in second


def test_the_commands_options_stay_the_commands(machine):
    assert machine.run("echo", "--mode", "--", "--help", "", **QUIET).stdout == "--mode -- --help \n"


def test_merged_output_keeps_its_order_and_bytes(machine):
    script = r"for i in $(seq 500); do echo $i; printf '\377%s\r' $i >&2; done"
    how = machine.prepare(["sh", "-c", script], **QUIET)
    output = subprocess.run(**how, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    assert output == b"".join(b"%d\n\xff%d\r" % (i, i) for i in range(1, 501))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("target", ["wrapper", "group", "every process"])
def test_a_signal_arrives_exactly_once(machine, number, target):
    how = machine.prepare(COUNTER, **QUIET)
    with subprocess.Popen(**how, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        pids = {
            "wrapper": [process.pid],
            "group": [-process.pid],
            "every process": [process.pid, *descendants(process.pid)],
        }
        for pid in pids[target]:
            os.kill(pid, number)
        time.sleep(1.5)  # room for a second delivery
        assert process.communicate()[0] == f"signals: {number.name}\n".encode()
    assert process.returncode == 0


def test_ignored_signals_stay_ignored(machine):
    script = "trap '' HUP CHLD; exec \"$@\" grep -E 'SigIgn|SigBlk' /proc/self/status"
    plain, watched = (
        machine.run("bash", "-c", script, "-", *wrapper, start="plain", sim=None)
        for wrapper in ([], [CUDIAG, "run", "--quiet"])
    )
    assert watched == plain


def test_a_closed_pipe_ends_the_writer(machine):
    how = machine.prepare(["sh", "-c", "exec yes >&2"], **QUIET)
    with subprocess.Popen(**how, stderr=subprocess.PIPE) as process:
        process.stderr.read(2)
        process.stderr.close()
        assert process.wait(30) == -signal.SIGPIPE


def test_closed_descriptors_stay_closed(machine):
    script = '"$@" sh -c "test ! -e /proc/self/fd/2 && test ! -e /proc/self/fd/0 && exit 5" 2>&- <&-'
    assert machine.run("sh", "-c", script, "-", CUDIAG, "run", start="plain", sim=None).status == 5


def test_a_daemon_neither_holds_it_up_nor_loses_its_stderr(machine):
    how = machine.prepare(["sh", "-c", "(until [ -e go ]; do sleep 0.05; done; echo later >&2) & exit 6"], **QUIET)
    with subprocess.Popen(**how, stderr=subprocess.PIPE) as process:
        try:
            assert process.wait(30) == 6
        finally:
            (machine.folder / "go").touch()
        assert process.stderr.read() == b"later\n"


def test_an_existing_preload_stays(machine):
    result = machine.run(nvcc("busy_process.cu"), "nothing", env={"LD_PRELOAD": library("next_puts.cpp")})
    assert result.stdout.endswith("[wrapped] done\n")


def test_paths_with_spaces(machine, tmp_path):
    home = tmp_path / "my tools"
    for file in (CUDIAG, SHIM):
        (home / file.parent.name).mkdir(parents=True)
        shutil.copy(file, home / file.parent.name)
    program = shutil.copy(nvcc("endings.cu"), home / "my program")
    command = (home / "bin/cudiag", "run", "--dir", "my reports", program, "return")
    result = machine.run(*command, start="plain", sim="--fault illegal-address@culprit")
    assert result.shown == ["illegal-address"]
    assert (machine.folder / "my reports/report.md").exists()

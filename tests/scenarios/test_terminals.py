"""Under `cudiag run` a terminal behaves as it does without, and its text is still read."""

import contextlib
import fcntl
import os
import pty
import select
import shlex
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from harness import CUDIAG, PROGRAMS, ROOT, need, nvcc, wait_until

COUNTER = (sys.executable, PROGRAMS / "counts_signals.py")
STATUS = "; echo status $?"
WITHOUT_HOOKS = ("env", "-u", "LD_PRELOAD")  # as a static program is


def watched(*command):
    return shlex.join(map(str, [CUDIAG, "run", "--quiet", *command]))


class Terminal:
    """An interactive bash on a terminal of its own."""

    def __init__(self, machine):
        self.master, slave = pty.openpty()
        self.resize(24, 91)
        self.unread = b""
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"],
            **dict.fromkeys(["stdin", "stdout", "stderr"], slave),
            env={**machine.environment, "PS1": "prompt> ", "HISTFILE": "", "TERM": "xterm", "LESSHISTFILE": "-"},
            cwd=machine.folder,
        )
        os.close(slave)
        self.expect("prompt> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def run(self, *command, then=""):
        self.type(f"{watched(*command)}{then}\n")

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], 30)[0], f"{text!r} did not come after {self.unread!r}"
            self.unread += os.read(self.master, 4096)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def wait_for_single_keys(self):
        wait_until(lambda: not termios.tcgetattr(self.master)[3] & termios.ICANON)

    def wait_for_job_in_front(self, name):
        def is_there():
            with contextlib.suppress(OSError):
                return Path(f"/proc/{os.tcgetpgrp(self.master)}/comm").read_text() == f"{name}\n"

        wait_until(is_there)


@pytest.fixture
def terminal(machine):
    opened = Terminal(machine)
    yield opened
    os.close(opened.master)
    opened.shell.wait(30)


def test_stderr_stays_a_terminal_and_follows_its_size(terminal, machine):
    (machine.folder / "bar.py").write_text(
        "import os, sys\n"
        "for _ in range(2):\n"
        "    print(f'\\x1b[31m{os.get_terminal_size(2).columns} columns\\rbar', file=sys.stderr); input()\n"
    )
    terminal.run(sys.executable, "bar.py")
    terminal.expect("\x1b[31m91 columns\rbar\r\n")
    terminal.resize(24, 133)
    time.sleep(0.5)
    terminal.type("\n")
    terminal.expect("133 columns")


def test_pdb(terminal):
    terminal.run(sys.executable, "-c", "import pdb; pdb.set_trace(); print(end='')")
    terminal.expect("(Pdb) ")
    terminal.type("p 6 * 7\n")
    terminal.expect("42")


def test_ctrl_c_arrives_once(terminal):
    terminal.run(*COUNTER)
    terminal.expect("ready")
    terminal.type("\x03")
    time.sleep(1)
    terminal.type("\x04")
    terminal.expect("signals: SIGINT\r\n")


def test_ctrl_z_and_fg(terminal):
    terminal.run(*COUNTER)
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg; echo status $?\n")
    wait_until(lambda: os.tcgetpgrp(terminal.master) != terminal.shell.pid)
    terminal.type("\x04")
    terminal.expect("signals:\r\nstatus 0")


@pytest.mark.parametrize(
    "command",
    [
        ("less", "text"),
        ("sh", "-c", "cat text | less"),
        ("more", "text"),
        (*WITHOUT_HOOKS, "less", "text"),
        ("env", "PAGER=less", sys.executable, "-c", "help(dict)"),
    ],
    ids=["less", "piped", "more", "without hooks", "help"],
)
def test_a_pager_gets_its_keys(terminal, machine, command):
    need(Path("/usr/bin/less"))
    (machine.folder / "text").write_text("class dict\n" * 200)
    modes = termios.tcgetattr(terminal.master)
    terminal.run(*command, then=STATUS)
    terminal.expect("class ")
    terminal.wait_for_single_keys()
    terminal.type("q")
    terminal.expect("status 0")
    assert termios.tcgetattr(terminal.master) == modes


def test_a_pager_further_down_the_pipeline_keeps_the_keys(terminal):
    need(Path("/usr/bin/less"))
    terminal.run("yes", "class", then=f" | less{STATUS}")
    terminal.expect("class\r\nclass")
    terminal.wait_for_single_keys()
    terminal.type("q")
    terminal.expect("status 0")


def test_curses(terminal):
    script = "import curses; print('key', curses.wrapper(lambda s: (s.addstr('A' + 'SK'), s.getkey())[1]))"
    terminal.run(sys.executable, "-c", script)
    terminal.expect("ASK")
    terminal.type("x")
    terminal.expect("key x\r\n")


def test_a_line_is_read_from_stderr(terminal):
    terminal.run("sh", "-c", 'read a <&2; cat <&2; echo "[$a]"')
    terminal.type("one\ntwo\n\x04")
    terminal.expect("two\r\n[one]\r\n")


def test_an_interactive_shell_has_job_control(terminal):
    terminal.run("env", "PS1=inner> ", "bash", "--norc", "-i", then=STATUS)
    terminal.expect("status $?\r\n")
    assert "job control" not in terminal.expect("inner> ")
    terminal.type("sleep 100\n")
    terminal.wait_for_job_in_front("sleep")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    terminal.wait_for_job_in_front("sleep")
    terminal.resize(30, 77)
    terminal.type("\x03")
    terminal.expect("inner> ")
    terminal.type("stty size <&2; suspend; exit 4\n")
    terminal.expect("30 77")
    terminal.expect("prompt> ")
    terminal.type("fg; echo status $?\n")
    terminal.expect("status 4")


def test_a_command_that_makes_its_own_group_keeps_the_terminal(terminal):
    terminal.run("timeout", "100", "sh", "-c", 'read a; echo "[$a]"; read a', then=STATUS)
    terminal.type("one\n")
    terminal.expect("[one]")
    terminal.type("two\n")
    terminal.expect("status 0")


def test_a_background_job_leaves_the_keys_alone_until_it_reads(terminal):
    terminal.type("set -b\n")
    terminal.run("sh", "-c", 'echo $((6 * 7)); until [ -e go ]; do sleep 0.05; done; read a; echo "[$a]"', then=" &")
    terminal.expect("42\r\n")
    terminal.type("touch go\n")
    terminal.expect("Stopped")
    terminal.type("fg\none\n")
    terminal.expect("[one]")


def test_the_diagnosis_is_that_of_a_pipe(terminal, machine):
    script = machine.folder / "fails.py"
    script.write_text("raise RuntimeError('CUDA error: no kernel image is available for execution on the device')")
    for sim, command, words in [
        ("--fault assert@culprit", (nvcc("endings.cu"), "return"), "Assertion"),
        ("", (sys.executable, script), "stderr alone"),
    ]:
        piped = machine.run(*command, sim=sim, flags=["--quiet"]).findings[-1]
        terminal.type(f"{ROOT}/scripts/with-sim {sim} -- {watched(*command)}\n")
        assert words in terminal.expect("report for a bug tracker")
        terminal.expect("prompt> ")
        earlier, latest = machine.findings()[-2:]
        assert earlier == piped
        assert all(latest[key] == piped[key] for key in ("cause", "confidence", "summary", "evidence"))

"""Random programs, wired at random, do and leave the same with and without cudiag."""

import fcntl
import json
import os
import pty
import random
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import pytest
from harness import CUDIAG, PROGRAMS, SHIM, SIM

SEEDS = range(int(os.environ.get("CUDIAG_TEST_SEEDS", "24")))
ACTOR = [sys.executable, "-I", "-S", str(PROGRAMS / "actor.py")]
STARTS = {"plain": ["env"], "run": [str(CUDIAG), "run", "--quiet"], "preload": ["env", f"LD_PRELOAD={SHIM}"]}
SINKS = ["terminal", "terminal", "pipe", "file", "appended", "socket", "null", "read-only", "closed"]
SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN]
CONTROL = 100  # the job's other descriptors wait above it
INPUT = b"one\ntwo\nsix\nten\n"


@dataclass
class Plan:
    wiring: dict
    ignored: list
    blocked: list
    steps: list


def draw_plan(seed):
    draw = random.Random(seed)
    errors = draw.choice(SINKS)
    wiring = {
        0: draw.choice(["terminal", "input pipe", "input file", "null", "closed"]),
        1: draw.choice(["as stderr", draw.choice(SINKS)]),
        2: errors,
        3: draw.choice(["closed", "as stderr" if errors != "terminal" else "pipe", "pipe"]),
        9: draw.choice(["closed", "lock"]),
    }

    def sink():
        return draw.choice([1, 2, 2, 3])

    def target():
        return draw.choice(["process", "group", "everyone"])

    def mark():
        return draw.randrange(1000)

    kinds = [
        (12, lambda: [["write", sink(), draw.choice([1, 7, 80, 80, 4097, 70_000, 300_000]), mark()]]),
        (2, lambda: [["child", sink(), mark()]]),
        (2, lambda: [["write to", draw.choice(["/dev/tty", "result"]), mark()]]),
        (1, lambda: [["look"]]),
        (3, lambda: [["look at", draw.randrange(3)]]),
        (2, lambda: [["newlines", draw.randrange(3)]]),
        (1, lambda: [["fsync", sink()]]),
        (1, lambda: [["flock", 2, fcntl.LOCK_EX], ["probe"], ["flock", 2, fcntl.LOCK_UN], ["probe"]]),
        (2, lambda: [["close", draw.choice([0, 1, 3, 9])], ["probe"]]),
        (1, lambda: [["await", "signal", draw.choice(SIGNALS), target()]]),
        (0.5, lambda: [["await", "resize", draw.randrange(81, 200)], ["look at", 2]]),
        (0.5, lambda: [["cuda"]]),
    ]
    weights, makers = zip(*kinds)
    steps = [step for make in draw.choices(makers, weights, k=24) for step in make()]
    for once, chance in [(["read"], 0.7), (["read"], 0.3), (["daemon", mark()], 0.3), (["own group"], 0.2)]:
        if draw.random() < chance:
            steps.insert(draw.randrange(len(steps)), once)
    steps += draw.choice(
        [
            [],
            [["die", "exit", draw.randrange(256)]],
            [["die", "raise", draw.choice([signal.SIGKILL, signal.SIGPIPE, signal.SIGTERM, signal.SIGALRM])]],
            [["die", target(), draw.choice(SIGNALS)]],
        ]
    )
    return Plan(wiring, draw.sample([*SIGNALS, signal.SIGQUIT], 2), draw.sample(SIGNALS, 1), steps)


def read_all(descriptor):
    text = b""
    with suppress(OSError):  # a terminal's end
        while part := os.read(descriptor, 1 << 16):
            text += part
    return text


def send(job, number, target):
    """To the job's first process, to its group, or to each process of its session, as a scheduler does."""
    children = map(int, Path(f"/proc/{job}/task/{job}/children").read_text().split())
    everyone = [pid for pid in (job, *children) if os.getsid(pid) == os.getsid(job)]
    for pid in {"process": [job], "group": [-job], "everyone": everyone}[target]:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def is_locked(path):
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def settled(look, expected):
    """cudiag lets go of its copies a moment after the command has started, and a daemon's text takes one too."""
    deadline = time.monotonic() + 5
    while (seen := look()) != expected and expected is not None and time.monotonic() < deadline:
        time.sleep(0.01)
    return seen


class Stage:
    """One performance of a plan, as a job on a terminal of its own."""

    def __init__(self, machine, plan):
        self.machine, self.plan = machine, plan
        self.master, self.slave = pty.openpty()
        modes = termios.tcgetattr(self.slave)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(self.slave, termios.TCSANOW, modes)
        self.resize(80)
        os.write(self.master, INPUT)
        self.readers, self.input_pipe = {"terminal": self.master}, None
        self.given = {}
        for number in (2, 0, 1, 3, 9):
            if (opened := self.open(plan.wiring[number], f"out{number}")) is not None:
                self.given[number] = fcntl.fcntl(opened, fcntl.F_DUPFD, CONTROL + 1)
                os.close(opened)

    def open(self, kind, name):
        path = self.machine.folder / name
        if kind in ("pipe", "socket"):
            ends = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
            self.readers[name] = ends[0]
            return ends[1]
        if kind == "input pipe":
            reader, self.input_pipe = os.pipe()
            os.write(self.input_pipe, INPUT)
            return reader
        if kind in ("file", "appended", "read-only", "input file", "lock"):
            path.write_bytes(INPUT)
            flags = {"file": os.O_WRONLY | os.O_TRUNC, "appended": os.O_WRONLY | os.O_APPEND}
            opened = os.open(path, flags.get(kind, os.O_RDONLY))
            if kind == "lock":
                fcntl.flock(opened, fcntl.LOCK_EX)
            return opened
        if kind == "null":
            return os.open(os.devnull, os.O_RDWR)
        same = {"terminal": self.slave, "as stderr": self.given.get(2), "closed": None}[kind]
        return same and os.dup(same)

    def resize(self, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def probe(self):
        """What another process can tell: which files are locked, and which pipes have lost their other end."""
        ends = select.poll()
        for descriptor in [*self.readers.values(), *filter(None, [self.input_pipe])]:
            ends.register(descriptor, 0)
        gone = {descriptor for descriptor, _ in ends.poll(0)}
        return [
            [path.name for path in sorted(self.machine.folder.glob("out*")) if is_locked(path)],
            [name for name, descriptor in self.readers.items() if descriptor in gone],
            self.input_pipe in gone,
        ]

    def direct(self, control, expected):
        """Answers the actor's requests, and gives all that it told."""
        story, daemon_waits, has_ended = [], False, False
        while message := control.recv(1 << 16):
            kind, *facts = json.loads(message)
            if kind == "started":
                (job,) = facts
            elif kind in ("signal", "kill"):
                send(job, *facts)
            elif kind == "resize":
                self.resize(*facts)
            elif kind == "probe":
                story.append(settled(self.probe, expected and expected[len(story)]))
            elif kind != "daemon":
                story.append([kind, *facts])
            daemon_waits, has_ended = daemon_waits or kind == "daemon", has_ended or kind == "ended"
            if kind == "ended":
                story.append(["still locked", is_locked(self.machine.folder / "out9")])
            if kind in ("signal", "resize", "probe") or (daemon_waits and has_ended):
                with suppress(BrokenPipeError):
                    control.send(b".")
        return story

    def perform(self, start, expected=None):
        control, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        control.settimeout(60)
        os.dup2(far_end.fileno(), CONTROL)
        far_end.close()
        job = [self.given, self.plan.ignored, self.plan.blocked, [*STARTS[start], *ACTOR, json.dumps(self.plan.steps)]]
        names = {"CONTROL": str(CONTROL), "TERMINAL": os.ttyname(self.slave), "LD_LIBRARY_PATH": str(SIM)}
        shell = subprocess.Popen(
            [*ACTOR, "job", json.dumps(job)],
            pass_fds=[CONTROL, *self.given.values()],
            env={**self.machine.environment, **names},
            cwd=self.machine.folder,
            start_new_session=True,
        )
        for descriptor in [CONTROL, *self.given.values()]:
            os.close(descriptor)
        with ThreadPoolExecutor(len(self.readers)) as pool, shell, control:
            texts = {name: pool.submit(read_all, descriptor) for name, descriptor in self.readers.items()}
            try:
                seen = {"story": self.direct(control, expected), "modes": termios.tcgetattr(self.slave)}
                os.set_blocking(self.slave, False)
                seen["typed ahead"] = read_all(self.slave)
            finally:
                os.close(self.slave)
        for descriptor in [*self.readers.values(), *filter(None, [self.input_pipe])]:
            os.close(descriptor)
        return seen | {name: text.result() for name, text in texts.items()}


def files_left(machine):
    paths = [*machine.folder.rglob("*"), *machine.temporary.rglob("*")]
    return {path.name: (path.stat().st_mode, path.is_file() and crc32(path.read_bytes())) for path in paths}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(machine, seed):
    plan = draw_plan(seed)
    alone = Stage(machine, plan).perform("plain")
    files = files_left(machine)
    assert sum(fact[0] == "did" for fact in alone["story"]) >= len(plan.steps) - 1
    for start in ("run", "preload"):
        shutil.rmtree(machine.folder)
        machine.folder.mkdir()
        watched = Stage(machine, plan).perform(start, alone["story"])
        for name, expected in alone.items():
            assert watched[name] == expected, (start, name, plan)
        if start == "preload" and any(fact[0] == "ended" and os.WIFSIGNALED(fact[1]) for fact in alone["story"]):
            for record in machine.records():  # which outlives a killed process, for `cudiag report`
                record.unlink()
        assert settled(lambda: files_left(machine), files) == files, (start, plan)

"""Does the steps of a plan, and tells the test what it saw. With "job", it first starts a command as a shell would."""

import ctypes
import fcntl
import json
import os
import random
import signal
import sys
import termios
import time
from contextlib import suppress

CONTROL = int(os.environ["CONTROL"])
AWAITED = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGWINCH, signal.SIGRTMIN}


def tell(*facts):
    os.write(CONTROL, json.dumps(facts).encode())


def ask(*request):
    tell(*request)
    os.read(CONTROL, 1)


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except (OSError, termios.error) as error:
        return f"errno {error.args[0]}"


def write(descriptor, size, seed):
    draw = random.Random(seed)
    text = draw.choice([draw.randbytes(997), b"line %d\n" % seed, b"\r\x1b[1m50%|##  |", b"\0\t\x04\r\n"])
    return attempt(os.write, descriptor, (text * size)[:size])


def write_to(path, seed):
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    write(descriptor, 50, seed)
    os.close(descriptor)


def in_child(descriptor, seed):
    if (child := os.fork()) == 0:
        write(descriptor, 300, seed)
        os._exit(0)
    os.waitpid(child, 0)


def leave_daemon(seed):
    reader, writer = os.pipe()
    if (daemon := os.fork()) == 0:
        ending = fcntl.fcntl(reader, fcntl.F_DUPFD, 50)
        for descriptor in {reader, writer, *range(3, 10)}:
            attempt(os.close, descriptor)
        os.setsid()
        os.read(ending, 1)
        ask("daemon")
        write(2, 300, seed)
        os._exit(0)
    fcntl.fcntl(writer, fcntl.F_DUPFD, 60)
    os.close(reader)
    os.close(writer)
    while os.getsid(daemon) != daemon:
        time.sleep(0.001)


def look():
    with open("/proc/self/status") as status:
        fields = dict(line.split(":", 1) for line in status)
    caught = int(fields["SigCgt"], 16) & ~(1 << signal.SIGSEGV - 1)  # the one that cudiag may handle
    inherited = [fields[name] for name in ("SigIgn", "SigBlk", "Umask", "NoNewPrivs")]
    return caught, inherited, sorted(os.listdir("/proc/self/fd"))


def look_at(descriptor):
    return [
        os.isatty(descriptor),
        attempt(os.get_blocking, descriptor),
        attempt(os.get_terminal_size, descriptor),
        repr(attempt(termios.tcgetattr, descriptor)),
        attempt(lambda: os.tcgetpgrp(descriptor) > 0),
        attempt(os.ttyname, descriptor) == os.environ["TERMINAL"],
    ]


def switch_newlines(descriptor):
    modes = termios.tcgetattr(descriptor)
    modes[1] ^= termios.OPOST
    termios.tcsetattr(descriptor, termios.TCSADRAIN, modes)


def await_signal(request, number, *details):
    before = signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    ask(request, number, *details)
    first = signal.sigtimedwait(AWAITED, 20)
    second = signal.sigtimedwait(AWAITED, 0.3 * ("CUDIAG_RUN" in os.environ))  # a forwarded one comes late
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return [info and info.si_signo for info in (first, second)]


def use_cuda():
    runtime = ctypes.CDLL("libcudart.so.13")
    return runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 4), runtime.cudaFree(None)


def die(how, number):
    if how == "exit":
        sys.exit(number)
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    if how == "raise":
        signal.raise_signal(number)
    tell("kill", number, how)
    time.sleep(20)


STEPS = {
    "write": write,
    "write to": write_to,
    "child": in_child,
    "daemon": leave_daemon,
    "read": lambda: os.read(0, 4).decode(),
    "close": os.close,
    "look": look,
    "look at": look_at,
    "newlines": switch_newlines,
    "fsync": os.fsync,
    "flock": fcntl.flock,
    "own group": lambda: os.setpgid(0, 0),
    "await": await_signal,
    "cuda": use_cuda,
    "probe": lambda: ask("probe"),
    "die": die,
}


def start_job(wiring, ignored, blocked, command):
    """`wiring` gives each of the command's descriptors one of this process's."""
    terminal = os.open(os.environ["TERMINAL"], os.O_RDWR)  # which makes it the controlling one
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    if (job := os.fork()) == 0:
        os.setpgid(0, 0)
        os.tcsetpgrp(terminal, os.getpid())
        tell("started", os.getpid())
        os.closerange(0, 10)
        for own, given in wiring.items():
            os.dup2(given, int(own))
        os.closerange(CONTROL + 1, 1024)
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        os.execvp(command[0], command)
    os.closerange(CONTROL + 1, 1024)
    status = os.waitpid(job, 0)[1]
    with suppress(OSError):
        os.tcsetpgrp(terminal, os.getpid())
    tell("ended", status)


if sys.argv[1] == "job":
    start_job(*json.loads(sys.argv[2]))
else:
    for name, *arguments in json.loads(sys.argv[1]):
        tell("did", name, attempt(STEPS[name], *arguments))

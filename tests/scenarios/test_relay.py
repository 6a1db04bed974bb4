"""`cudiag run` passes on all of the command's text or says that it could not, and reads it at any speed."""

import fcntl
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import nvcc, wait_until

QUIET = {"flags": ["--quiet"], "sim": None}
SMALL_DISK = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o size=64k none . && cd "$PWD" && "$@"',
]
UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"


def in_shell(machine, script, *command, start="run"):
    """Runs the script, in which "$@" is the command."""
    how = machine.prepare(command, start=start, **QUIET)
    how["args"] = ["bash", "-c", script, "-", *how["args"]]
    return how


def on_small_disk(machine, script, *command, start="run"):
    if machine.run(*SMALL_DISK, "-", "true", start="plain", sim=None).status != 0:
        pytest.skip("this user cannot mount a small file system")
    how = in_shell(machine, script, *command, start=start)
    return subprocess.run(**{**how, "args": [*SMALL_DISK, "-", *how["args"]]}, capture_output=True, timeout=60)


@pytest.mark.parametrize(
    "command",
    [
        ("yes",),
        ("head", "-c", "100000", "/dev/zero"),
        ("sh", "-c", "while echo line; do :; done; exit 7"),
        (sys.executable, "-c", "import os, time\nwhile True: os.write(1, bytes(9999)); time.sleep(0.01)"),
        ("sh", "-c", "seq 300000; exit 9"),
    ],
    ids=["endless", "short", "checked", "slow", "unchecked"],
)
def test_on_a_full_disk_it_ends_as_the_command_alone(machine, command):
    alone, watched = (on_small_disk(machine, '"$@" >log 2>&1', *command, start=start) for start in ("plain", "run"))
    assert watched.returncode == alone.returncode != 0


def test_a_disk_that_has_room_again_is_written_to(machine):
    script = "echo lost; sleep 0.3; rm filler; until echo kept; do sleep 0.1; done 2>/dev/null"
    done = on_small_disk(machine, 'cat /dev/zero >filler; "$@" >log 2>&1; echo $?; cat log', "sh", "-c", script)
    lost = b"cudiag: some of the command's output could not be written: No space left on device\n"
    assert done.stdout == b"1\nkept\n" + lost


@pytest.mark.parametrize(
    ("script", "status"),
    [('"$@" 2>/dev/full', 1), ('(ulimit -f 0; exec "$@" 2>log)', 128 + signal.SIGXFSZ)],
    ids=["device", "size limit"],
)
def test_lost_text_is_never_a_success(machine, script, status):
    how = in_shell(machine, f"{script}; exit $?", "sh", "-c", "echo text >&2; exit 0")
    assert subprocess.run(**how, timeout=60).returncode == status


def test_the_first_write_after_the_reader_left_ends_the_writer(machine):
    how = machine.prepare(["sh", "-c", "read line; sleep 0.5; echo text >&2; touch survived"], **QUIET)
    with subprocess.Popen(**how, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert (process.returncode, list(machine.folder.iterdir())) == (-signal.SIGPIPE, [])


def test_a_reader_that_has_stalled_cannot_make_it_ignore_sigterm(machine):
    how = machine.prepare(["sh", "-c", "seq 40000 >&2; echo written; exec sleep 100"], sim=None)
    with subprocess.Popen(**how, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
        assert process.stderr.read().splitlines()[1:] == [b"%d" % number for number in range(1, 40001)]


def test_lines_stay_whole_in_a_pipe_that_jobs_share(machine):
    writer = "import os, sys\nfor _ in range(20000): os.write(2, sys.argv[1].encode() * 99 + b'\\n')"
    how = in_shell(machine, 'for letter in a b c; do "$@" $letter & done 2>&1 | cat', sys.executable, "-c", writer)
    lines = subprocess.check_output(**how, timeout=60).splitlines()
    assert sorted(lines) == [letter * 99 for letter in (b"a", b"b", b"c") for _ in range(20000)]


def test_a_lock_that_only_this_process_can_hold_is_kept(machine):
    locker = "import fcntl, os, sys; fcntl.lockf(9, fcntl.LOCK_EX); os.execv(sys.argv[1], sys.argv[1:])"
    how = in_shell(machine, f'{sys.executable} -c "{locker}" "$@" 9>lock', "sh", "-c", "sleep 0.3; echo; cat")
    with subprocess.Popen(**how, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with (machine.folder / "lock").open("w") as file, pytest.raises(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def writers_to(file):
    def is_writer(process):
        try:
            return (process / "fd/2").readlink() == file
        except OSError:
            return False

    return list(filter(is_writer, Path("/proc").glob("[0-9]*")))


def test_the_background_relay_holds_nothing_and_obeys_sigterm(machine):
    daemon = f"({UNTIL_GO}) 9>&- &"
    how = in_shell(machine, "trap '' TERM; flock 9 && \"$@\"", "sh", "-c", daemon)
    how["args"][2] = f"exec 9>lock 2>log; {how['args'][2]}"
    try:
        subprocess.run(**how, check=True, timeout=60)
        (relay,) = writers_to(machine.folder / "log")
        wait_until(lambda: (relay / "cwd").readlink() == Path("/"))
        files = [str(link.readlink()) for link in (relay / "fd").iterdir()]
        assert [file for file in files if file.startswith("/")] == [str(machine.folder / "log")]
        subprocess.run(["flock", "--nonblock", machine.folder / "lock", "true"], check=True)
        os.kill(int(relay.name), signal.SIGTERM)
        wait_until(lambda: not writers_to(machine.folder / "log"))
    finally:
        (machine.folder / "go").touch()


def flooded(machine, script, *arguments, **how):
    """Runs the script, in which `flood` prints text that is slow to search. Gives the end of its stderr."""
    words = [f"{number:b}".replace("0", "o").replace("1", "i") for number in range(20000)]
    (machine.folder / "noise").write_text("".join(f"{word}: if 'out of memory' in str({word})\n" for word in words))
    flood = "flood() { for i in $(seq 60); do cat noise; done >&2; }"
    how = machine.prepare(["sh", "-c", f"{flood}; {script}", "-", *arguments], **how)
    with subprocess.Popen(**how, stderr=subprocess.PIPE) as process:
        return subprocess.check_output(["tail", "-n", "30"], stdin=process.stderr, text=True)


def test_an_assertion_amid_a_flood_is_read_in_bounded_memory(machine):
    sim = "--fault assert@culprit"
    calm = machine.run(nvcc("endings.cu"), "_exit", sim=sim).only_finding("device-assert")
    flooded(
        machine, 'flood; grep VmHWM /proc/$PPID/status >peak; "$1" _exit; flood; exit 3', nvcc("endings.cu"), sim=sim
    )
    *evidence, notice = machine.findings()[-1]["evidence"]
    assert (machine.findings()[-1]["summary"], evidence) == (calm["summary"], calm["evidence"])
    assert re.search(r"\d+(\.\d)? MiB was passed on unread", notice)
    assert int((machine.folder / "peak").read_text().split()[1]) < 48 << 10


def test_the_last_error_after_a_flood_is_read(machine):
    last = "raise RuntimeError('CUDA error: an illegal memory access was encountered')"
    ending = flooded(machine, 'flood; "$@"', sys.executable, "-c", last, sim=None)
    assert "was passed on unread" in ending
    assert [finding["cause"] for finding in machine.findings()] == ["illegal-address"]

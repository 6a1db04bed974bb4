"""The temporary folder is the job's: `run` takes little of it, and does not depend on it."""

import subprocess
from pathlib import Path

import pytest
from harness import assert_origin, wait_until
from test_blame import FAULT, SOURCE, program

MIB = 1 << 20


def room_taken(machine, process):
    """By records, with those that have no name and that `run` holds open."""
    held = Path(f"/proc/{process.pid}/fd").iterdir()
    files = {}
    for path in (*machine.records(), *held):
        try:
            if ".record" in str(path.resolve()):
                files[path.stat().st_ino] = path.stat().st_blocks * 512
        except FileNotFoundError:
            continue
    return sum(files.values())


@pytest.mark.parametrize("status", [0, 1])
def test_a_sweep_of_programs_whose_last_call_failed_takes_little_room(machine, status):
    sweep = f"for n in $(seq 80); do {program()} stop {status}; done; echo swept; cat"
    how = machine.prepare(["sh", "-c", sweep])
    with subprocess.Popen(**how, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"swept\n"
        assert room_taken(machine, process) < 40 * MIB
        wait_until(lambda: room_taken(machine, process) < 16 * MIB)
    assert (process.returncode, machine.findings(), machine.records()) == (0, [], [])


def test_the_first_failure_of_a_long_sweep_is_not_forgotten(machine):
    sweep = f"{program()} ignore-fill; for n in $(seq 70); do {program()} survive 1; done 2>/dev/null; true"
    assert_origin(machine.run("sh", "-c", sweep).only_finding("bad-api-argument"), SOURCE, "ignore-fill")


@pytest.mark.parametrize(
    ("what", "sim", "cause"), [("stop 1", "", "out-of-memory"), ("serve", FAULT, "illegal-address")]
)
@pytest.mark.parametrize("script", ["{run}; {empty}; exit 1", "{empty}; {run}; exit 1"], ids=["after", "before"])
def test_a_script_that_empties_it_keeps_its_diagnosis(machine, what, sim, cause, script):
    script = script.format(run=f"{program()} {what}", empty='rm -f "$TMPDIR"/*')
    result = machine.run("sh", "-c", script, sim=sim)
    assert_origin(result.only_finding(cause), SOURCE, what.split()[0])
    assert "no process was seen" not in result.stderr


def test_emptying_it_under_a_running_process_gives_one_diagnosis(machine):
    script = f'(until ls "$TMPDIR"/*.record; do :; done; rm "$TMPDIR"/*) >/dev/null 2>&1 | {program()} serve'
    assert_origin(machine.run("sh", "-c", script, sim=FAULT).only_finding("illegal-address"), SOURCE, "serve")

"""Which failure is to blame follows from what the program did next, and when it is shown from whether it lives on."""

import subprocess

import pytest
from harness import PROGRAMS, SIM, TORCH_PYTHON, assert_origin, line_of, nvcc, wait_until

SOURCE = "blame.cu"
FAULT = "--fault illegal-address@work"
WORDS = ["", "Test FAILED", "cannot open the file input.txt", "CUDA error: invalid argument"]


def program(*flags, **how):
    return nvcc(SOURCE, f"-L{SIM}", "-l:libcublas.so.13", *flags, **how)


@pytest.mark.parametrize("what", ["tune", "tune-unchecked", "fall-back", "copy-again", "find-device", "survive"])
def test_a_failure_that_was_made_good_or_survived_is_no_finding(machine, start, what):
    for status in (0, 3):
        result = machine.run(program(), what, status, start=start)
        assert (result.status, result.shown, result.findings, machine.records()) == (status, [], [], [])


@pytest.mark.parametrize("how", [{"flags": ["-O3"]}, {"runtime": "static"}], ids=str)
@pytest.mark.large
def test_a_tuning_loop_in_other_builds(machine, how):
    built = program(*how.get("flags", ()), runtime=how.get("runtime", "shared"))
    for what in ("tune", "tune-unchecked"):
        machine.assert_healthy(machine.run(built, what))


@pytest.mark.parametrize(
    ("what", "cause"),
    [
        ("ignore-launch", "invalid-launch-config"),
        ("last-launch-fails", "invalid-launch-config"),
        ("upload", "bad-api-argument"),
        ("ignore-fill", "bad-api-argument"),
        ("ignore-product", "bad-library-argument"),
    ],
)
@pytest.mark.parametrize("status", [0, 1])
def test_work_that_was_never_done_is_reported_whatever_the_status(machine, start, what, cause, status):
    result = machine.run(program(), what, status, "Test FAILED", start=start)
    finding = result.only_finding(cause)
    assert_origin(finding, SOURCE, what)
    assert (result.status, finding["facts"]["never_ran"]) == (status, True)
    assert "never ran" in finding["evidence"][-1]


@pytest.mark.parametrize("words", WORDS)
@pytest.mark.parametrize(("what", "cause"), [("stop", "out-of-memory"), ("check-late", "bad-device-ordinal")])
def test_the_failure_that_ended_the_program_whatever_it_printed(machine, start, what, cause, words):
    finding = machine.run(program(), what, 1, words, start=start).only_finding(cause)
    assert_origin(finding, SOURCE, what)
    assert finding["confidence"] == "certain"
    if what == "check-late":
        assert f"{SOURCE}:{line_of(SOURCE, 'late check')} returned this old error" in finding["evidence"][-1]


@pytest.mark.parametrize(
    ("start", "words", "confidences"),
    [
        ("preload", "cannot open the file input.txt", ["possible"]),
        ("run", "", ["possible"]),
        ("run", "cannot open the file input.txt", []),
        ("run", "blame.cu:7 out of memory", ["certain"]),
    ],
)
def test_words_break_the_tie_over_a_cleared_error(machine, start, words, confidences):
    result = machine.run(program(), "clear", 1, words, start=start)
    assert [finding["confidence"] for finding in result.findings] == confidences


def test_another_threads_work_does_not_clear_the_one_that_complained(machine):
    assert_origin(machine.run(program(), "other-thread", 1).only_finding("out-of-memory"), SOURCE, "stop")


@pytest.mark.parametrize(
    ("what", "sim", "effect"),
    [("launch-null", FAULT, "cudaErrorIllegalAddress"), ("copy-null", "", "cudaErrorInvalidValue")],
)
def test_the_allocation_behind_a_null_pointer(machine, start, mode, what, sim, effect):
    finding = machine.run(program(), what, start=start, mode=mode, sim=sim).only_finding("out-of-memory")
    assert_origin(finding, SOURCE, what)
    assert finding["confidence"] == "likely"
    assert [call["status"] for call in finding["consequences"]][:2] == ["cudaErrorMemoryAllocation", effect]


def test_an_allocation_that_was_repeated_is_behind_no_null_pointer(machine):
    finding = machine.run(program(), "null-of-its-own", sim=FAULT).only_finding("illegal-address")
    assert_origin(finding, SOURCE, "null-of-its-own")


def test_a_program_that_got_past_its_failure_has_its_signals_back(machine, start):
    machine.assert_healthy(machine.run(program(), "keep-handlers", start=start))


def serve(machine, command, ending, **how):
    """Returns what had been printed and stored while the program still ran, and all that was printed."""
    log = machine.temporary.parent / "log"
    how = machine.prepare(command, **how)
    with log.open("w") as stderr, subprocess.Popen(**how, stdin=subprocess.PIPE, stderr=stderr) as process:
        wait_until(lambda: "report for a bug tracker" in log.read_text())
        early, findings = log.read_text(), machine.findings()
        assert process.poll() is None
        ending(process)
    return early, findings, log.read_text()


@pytest.mark.parametrize(
    "ending", [lambda process: process.stdin.close(), subprocess.Popen.terminate], ids=["exit", "term"]
)
def test_a_fault_is_shown_once_while_the_process_lives_on(machine, start, ending):
    early, (finding,), whole = serve(machine, [program(), "serve"], ending, start=start, sim=FAULT)
    assert "can no longer use the GPU" in early
    assert_origin(finding, SOURCE, "serve")
    assert whole.count("cudiag: error[") == 1
    assert "the diagnosis is above" in whole.splitlines()[-1]
    assert (len(machine.findings()), machine.records()) == (1, [])


def test_a_fault_in_one_step_of_a_script_is_shown_before_the_next_ends(machine):
    command = ["sh", "-c", f"{program()} serve </dev/null; cat"]
    early, _, whole = serve(machine, command, lambda process: process.stdin.close(), sim=FAULT)
    assert "can no longer use the GPU" not in early
    assert whole.count("cudiag: error[illegal-address]") == 1


@pytest.mark.large
def test_a_python_server_that_catches_its_fault(machine, start):
    command = [TORCH_PYTHON, PROGRAMS / "catches.py", "serve"]
    early, (finding,), whole = serve(machine, command, lambda process: process.stdin.close(), start=start)
    assert (finding["cause"], finding["facts"]["value"]) == ("embedding-index-out-of-range", 77)
    assert "can no longer use the GPU" in early
    assert whole.count("cudiag: error[") == 1


@pytest.mark.large
@pytest.mark.parametrize(("what", "shown"), [("other-error", []), ("exit", []), ("finally", ["out-of-memory"])])
def test_a_python_program_that_catches_out_of_memory(machine, start, what, shown):
    result = machine.run(TORCH_PYTHON, PROGRAMS / "catches.py", what, start=start)
    assert result.status == 1
    assert [finding["cause"] for finding in result.findings if finding["confidence"] != "possible"] == shown

"""PyTorch's failures in a model's terms: which batch and sample, and who holds the memory."""

import json
import re
import subprocess

import pytest
from harness import CACHE, PROGRAMS, TORCH_PYTHON, need
from report_schema import validated

pytestmark = pytest.mark.large

OLDEST = CACHE / "torch-2.10.0/bin/python"
UNITS = {"M": 1 << 20, "G": 1 << 30}

# The batch, the sample, and the bad value's place.
SAMPLES = {
    "in_order": (38, 77, "labels[1]"),
    "with_workers": (..., 77, ...),
    "in_a_second_epoch": (2, 77, "labels[1]"),
    "in_a_subset": (1, 7, "labels[3]"),
    "on_the_gpu": (19, 77, "labels[1]"),
    "from_a_stream": (19, None, "labels[1]"),
    "fetched_ahead_around_an_evaluation": (19, 77, "labels[1]"),
    "resumed_among_equal_batches": (77, 77, "labels[0]"),
    "sorted_by_its_collator": (19, 77, "labels[2, 2]"),
    "sorted_in_workers": (19, None, "labels[2, 2]"),
    "joined_in_workers_from_a_list": (19, 77, "labels[6]"),
    "shifted": (19, 77, "labels[1, 2]"),
    "changed_on_the_gpu": (19, None, "labels[1]"),
    "with_no_loader": (None, None, "labels[2, 10, 7]"),
    "with_an_unknown_pytorch": (None, None, "labels[1]"),
}
UNDER_LIBRARIES = {
    "under_accelerate": (19, None, "labels[1]"),
    "under_the_trainer": (..., 77, ...),
    "changed_under_the_trainer": (..., None, ...),
}

# The largest holder, whether memory grew, and words of the first fix.
HOLDERS = {
    "losses_in_an_object": ("meter.losses", True, ".item()"),
    "running_total": ("total", True, ".item()"),
    "predictions": ("history['outputs']", True, ".cpu()"),
    "concatenated": ("everything", True, ".cpu()"),
    "over_a_loader": ("kept", True, ".cpu()"),
    "preloaded_data": ("data", False, "smaller batch"),
    "one_deep_step": ("activations of the step that failed", False, "checkpointing"),
    "large_model": ("optimizer state", False, "optimizer with less state"),
    "checkpointed": ("outputs", True, ".item()"),
    "within_one_line": ("intermediate results of the failing line", False, "smaller batch"),
    "caught_before_exiting": ("history['outputs']", True, ".cpu()"),
}


def run_cases(machine, python, program, cases, **how):
    """The report of each case's process, and stderr."""
    command = [python, "-B", PROGRAMS / program, *cases]
    done = subprocess.run(
        **machine.prepare(command, env={"CUDIAG_DIR": "out"}, **how), capture_output=True, text=True, timeout=900
    )
    reports = [validated(file.read_text()) for file in machine.folder.glob("out/processes/*.json")]
    by_pid = {report["processes"][0]["pid"]: report for report in reports}
    pids = dict(re.findall(r"^(\w+) (\d+)$", done.stdout, re.MULTILINE))
    assert [case for case in cases if int(pids.get(case, 0)) not in by_pid] == [], done.stderr
    return {case: by_pid[int(pids[case])] for case in cases}, done.stderr


@pytest.mark.parametrize(("is_oldest", "start", "mode"), [(False, "run", "async"), (True, "preload", "sync")])
def test_the_batch_and_the_sample_are_right_or_left_out(machine, is_oldest, start, mode):
    python, cases = (need(OLDEST), SAMPLES) if is_oldest else (TORCH_PYTHON, SAMPLES | UNDER_LIBRARIES)
    reports, _ = run_cases(machine, python, "bad_samples.py", cases, start=start, mode=mode)
    findings = {case: report["findings"][0] for case, report in reports.items()}

    def seen(case):
        origin, place = findings[case]["origin"], findings[case]["evidence"][0].partition(" is ")[0]
        found = (origin.get("batch"), origin.get("sample"), place)
        return tuple(... if wanted is ... else one for one, wanted in zip(found, cases[case]))

    assert {case: seen(case) for case in cases} == cases
    for case in {"with_workers", "under_the_trainer", "changed_under_the_trainer"} & set(cases):  # shuffled
        assert findings[case]["origin"]["batch"] == findings[case]["facts"].get("passed_before", 0)
    assert findings["in_a_subset"]["facts"]["base_sample"] == 77
    assert findings["in_order"]["origin"]["when"].endswith("38 batches passed this check before it")
    assert findings["in_order"]["fixes"][0].startswith("mend or drop sample 77")
    assert findings["with_no_loader"]["fixes"][0].startswith("find the row")
    unknown = findings["with_an_unknown_pytorch"]
    assert (unknown["facts"]["value"], "PyTorch 3.0.0" in unknown["evidence"][-1]) == (9999, True)


@pytest.mark.parametrize(("is_oldest", "start", "mode"), [(False, "preload", "sync"), (True, "run", "async")])
def test_memory_is_accounted_for_by_name(machine, is_oldest, start, mode):
    python, cases = need(OLDEST) if is_oldest else TORCH_PYTHON, [*HOLDERS, "with_an_unknown_pytorch"]
    reports, stderr = run_cases(
        machine, python, "memory_holders.py", cases, start=start, mode=mode, sim="--memory 1G --no-numbers"
    )
    for case, (name, grew, fix) in HOLDERS.items():
        (finding,) = reports[case]["findings"]
        holders = finding["facts"]["holders"]
        said = json.dumps(finding["evidence"] + finding["fixes"], indent=1)
        assert (holders[0]["name"], "grew" in finding["facts"], fix in finding["fixes"][0]) == (name, grew, True), said
        assert ("use a smaller batch" in said) != (grew or case == "large_model"), said
        stated = re.search(r"([\d.]+) (.)iB is allocated by PyTorch", reports[case]["processes"][0]["exceptions"][-1])
        named = sum(one["bytes"] for one in holders if not one["name"].startswith(("other", "library")))
        assert 0.95 <= named / (float(stated[1]) * UNITS[stated[2]]) <= 1.01, said
    kinds = {one["name"] for one in reports["losses_in_an_object"]["findings"][0]["facts"]["holders"]}
    assert kinds >= {"parameters", "gradients", "optimizer state"}
    assert reports["over_a_loader"]["findings"][0]["origin"]["batch"] == 32
    assert "a checkpoint ran again" not in stderr
    (unknown,) = reports["with_an_unknown_pytorch"]["findings"]
    assert (unknown["cause"], "holders" in unknown["facts"]) == ("out-of-memory", False)


def test_a_program_cannot_tell_that_its_loaders_are_watched(machine):
    plain, watched = (machine.run(TORCH_PYTHON, PROGRAMS / "unaware.py", start=start) for start in ("plain", "preload"))
    assert ("KeyError: 8" in plain.stderr, "def forward" in plain.stdout) == (True, True)
    assert (watched.stdout, watched.stderr) == (plain.stdout, plain.stderr)
    machine.assert_healthy(watched)

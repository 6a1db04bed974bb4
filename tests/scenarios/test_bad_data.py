"""Bad values in real PyTorch's kernels: the value, its position, the limit, and the usual story."""

import json

import pytest
from harness import CACHE, PROGRAMS, TORCH_PYTHON, Machine, assert_origin, need, nvcc

pytestmark = [pytest.mark.large, pytest.mark.xdist_group("bad_data")]

LABEL, ID, INDEX = "label-out-of-range", "embedding-index-out-of-range", "index-out-of-bounds"
INTEGERS = {
    "single": (LABEL, 255, 0, 3, "ignore_index=255"),
    "unreduced": (LABEL, 255, 6, 3, "ignore_index=255"),
    "bytes": (LABEL, 255, 6, 3, "ignore_index=255"),
    "segmentation": (LABEL, 255, 31, 3, "ignore_index=255"),
    "unreduced-map": (LABEL, 255, 31, 3, "ignore_index=255"),
    "huge": (LABEL, 255, 699_999, 3, "ignore_index=255"),
    "from-one": (LABEL, 3, 6, 3, "subtract 1"),
    "minus-one": (LABEL, -1, 6, 3, "ignore_index=-1"),
    "one-hot": (LABEL, 4, 5, 4, "num_classes=5"),
    "few-ids": (ID, 5000, 7, 1000, "give the table at least 5001 rows"),
    "many-ids": (ID, 1002, 199, 1000, "at least 1003 rows"),
    "narrow-rows": (ID, -100, 199, 1000, "padding id"),
    "int-ids": (ID, 5000, 199, 1000, "give the table at least 5001 rows"),
    "positions": (ID, 512, 512, 512, "a length of 512"),
    "bag": (ID, 12, 7, 10, "give the table at least 13 rows"),
    "rows": (INDEX, 5, 199, 5, "within -5..4"),
    "index": (INDEX, -6, 5, 5, "within -5..4"),
    "second-index": (INDEX, 9, 5, 7, "within -7..6"),
    "gather": (INDEX, 3, 7, 3, "within 0..2"),
    "strided": (INDEX, 3, 3, 3, "within 0..2"),
    "scatter": (INDEX, -1, 7, 3, "within 0..2"),
    "index-add": (INDEX, 4, 1, 4, "within 0..3"),
}
REALS = {
    "nan": ("probability-out-of-range", "input", "NaN", 8, "detect_anomaly"),
    "logit": ("probability-out-of-range", "input", "-2.5", 2, "with_logits"),
    "mask": ("probability-out-of-range", "target", "255", 8, "by 255"),
    "weights": ("invalid-probabilities", "input", "-1", 8, "softmax"),
}
HARMLESS = ["ignored", "negative-index"]
CASES = [*INTEGERS, *REALS, *HARMLESS]


def findings_by_case(machine, cases, python=TORCH_PYTHON, **how):
    """One import of PyTorch serves all cases. Each is a process, whose rank is its place in the list."""
    result = machine.run(python, PROGRAMS / "bad_data.py", *cases, start="preload", **how)
    assert len(result.stdout.splitlines()) == len(cases), result.stderr
    reports = [json.loads(file.read_text()) for file in machine.folder.glob("cudiag-reports/*/processes/*.json")]
    return {cases[finding["origin"]["rank"]]: finding for report in reports for finding in report["findings"]}


@pytest.fixture(scope="module", params=["sync", "async", "sync with CUDA 12"])
def run(request, tmp_path_factory):
    mode = request.param.split()[0]
    python = need(CACHE / "torch-2.10.0/bin/python") if "12" in request.param else TORCH_PYTHON
    return mode, findings_by_case(Machine(tmp_path_factory.mktemp("data")), CASES, python, mode=mode)


@pytest.mark.parametrize("case", INTEGERS)
def test_a_bad_integer(run, case):
    mode, findings = run
    cause, value, position, limit, fix = INTEGERS[case]
    finding = findings[case]
    assert (finding["cause"], finding["confidence"], finding["facts"]["limit"]) == (cause, "certain", limit)
    if (mode, case) == ("async", "huge"):
        assert "value" not in finding["facts"]
        assert "65,536" in finding["evidence"][0]
    else:
        assert (finding["facts"]["value"], finding["facts"]["position"]) == (value, position)
        assert fix in finding["fixes"][0]


@pytest.mark.parametrize("case", REALS)
def test_a_bad_real(run, case):
    cause, tensor, number, position, fix = REALS[case]
    finding = run[1][case]
    assert (finding["cause"], finding["confidence"]) == (cause, "certain")
    assert [finding["facts"][name] for name in ("tensor", "bad_number", "position")] == [tensor, number, position]
    assert fix in finding["fixes"][0]


def test_each_names_the_users_line(run):
    for case, mark in {"unreduced-map": "loss", "narrow-rows": "embed", "index": "index", "nan": "entropy"}.items():
        assert_origin(run[1][case], "bad_data.py", mark)


def test_an_ignored_label_and_a_negative_index_are_legal(run):
    assert set(HARMLESS).isdisjoint(run[1])


def test_healthy_twins(machine):
    cases = [*CASES, "sample", "own-check"]
    result = machine.run(TORCH_PYTHON, PROGRAMS / "bad_data.py", "--healthy", *cases)
    machine.assert_healthy(result)
    assert result.stdout == "".join(f"{case} 0\n" for case in cases)


def test_a_check_that_carries_its_own_message(machine):
    findings = findings_by_case(machine, ["sample", "own-check"], sim="--fault assert@_assert_async")
    assert findings["sample"]["cause"] == "invalid-probabilities"
    assert "`nan`" in findings["sample"]["facts"]["assertion"]
    assert findings["own-check"]["cause"] == "device-assert"
    assert findings["own-check"]["facts"]["assertion"] == "the batch must not be empty"


def test_a_kernel_without_its_check_ends_in_an_illegal_address(machine):
    finding = findings_by_case(machine, ["unreduced-map"], sim="--fault illegal-address@nll_loss2d")["unreduced-map"]
    assert (finding["cause"], finding["confidence"], finding["facts"]["value"]) == (LABEL, "likely", 255)


def test_a_layout_that_is_not_known_gives_the_cause_without_the_value(machine):
    program = nvcc("other_layout.cu")
    finding = machine.run(program, start="preload", sim="--fault assert@nll_loss").only_finding(LABEL)
    assert {"value", "limit"}.isdisjoint(finding["facts"])

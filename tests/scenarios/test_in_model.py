"""A failure in a PyTorch model's own terms: its module, its operation, its forward line, and through torch.compile."""

import json
from pathlib import Path

import pytest
from harness import BUILD, CACHE, PROGRAMS, TORCH_PYTHON, Machine, assert_origin, line_of, need

pytestmark = [pytest.mark.large, pytest.mark.xdist_group("in_model")]

PROGRAM = "in_model.py"
ID = "embedding-index-out-of-range"
EAGER = ["first look-up", "shared look-up", "direct forward", "abort", "memory", "backward", "checkpoint", "reentrant"]
EAGER += ["recomputed", "recomputed reentrant", "given gradient", "own function", "slice"]
COMPILED = [f"compiled {part}" for part in ("words", "places", "loss", "product", "backward", "index")]
RUNS = [("sync", "2.10.0"), ("async", "2.11.0")]


def run_cases(folder, cases, mode, release):
    python = TORCH_PYTHON if release == "2.11.0" else need(CACHE / f"torch-{release}/bin/python")
    cache = {"TORCHINDUCTOR_CACHE_DIR": BUILD / f"test-programs/inductor-{release}", "TORCHINDUCTOR_COMPILE_THREADS": 1}
    machine = Machine(folder)
    result = machine.run(python, PROGRAMS / PROGRAM, *cases, start="preload", mode=mode, env=cache)
    files = sorted(machine.folder.glob("cudiag-reports/*/processes/*.json"))
    findings = {cases[one["origin"]["rank"]]: one for file in files for one in json.loads(file.read_text())["findings"]}
    assert set(findings) == set(cases), result.stderr
    return findings, result.stderr


@pytest.fixture(scope="module", params=RUNS, ids="-".join)
def eager(request, tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("eager"), EAGER, *request.param)


@pytest.fixture(scope="module", params=RUNS, ids="-".join)
def compiled(request, tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("compiled"), COMPILED, *request.param)[0]


def marked(place):
    return place["source"][place["column"] - 1 : place["end_column"]]


def assert_forward(finding, mark):
    forward = finding["origin"]["forward"]
    assert (Path(forward["file"]).name, forward["line"]) == (PROGRAM, line_of(PROGRAM, mark))


def test_the_module_and_the_one_of_two_look_ups(eager):
    findings, stderr = eager
    people, films = 'self.sides["people"](people)', 'self.sides["films"](films)'
    for case in ("first look-up", "direct forward", "abort", "shared look-up"):
        origin = findings[case]["origin"]
        expected = ("films", films) if case == "shared look-up" else ("sides.people", people)
        assert (origin["module"], marked(origin), origin["operation"]) == (*expected, "embedding"), case
        assert_origin(findings[case], PROGRAM, "two look-ups")
    assert f" | {' ' * 15}{'^' * len(people)}\n" in stderr
    assert "= module    sides.people (Embedding in Ratings)\n" in stderr


def test_the_module_that_ran_out_of_memory(eager):
    origin = eager[0]["memory"]["origin"]
    assert (origin["module"], origin["module_class"], origin["model_class"]) == ("1.0", "Upsample", "Sequential")


@pytest.mark.parametrize(("case", "block"), [("backward", 0), ("checkpoint", 1), ("reentrant", 1)])
def test_a_backward_kernel_has_its_forward_line(eager, case, block):
    finding = eager[0][case]
    assert_origin(finding, PROGRAM, "backward")
    assert_forward(finding, "gelu")
    assert (finding["origin"]["module"], finding["origin"].get("recomputation")) == (f"blocks.{block}.act", None)
    assert finding["summary"].startswith("`gelu_backward` ")


@pytest.mark.parametrize("case", ["recomputed", "recomputed reentrant"])
def test_a_recomputation_is_called_one(eager, case):
    finding = eager[0][case]
    assert_origin(finding, PROGRAM, "gelu")
    assert (finding["origin"]["module"], finding["origin"]["recomputation"]) == ("blocks.1.act", True)
    assert any("recomputation" in line for line in finding["evidence"])


def test_other_ways_into_backward(eager):
    findings = eager[0]
    assert_forward(findings["given gradient"], "gelu")
    assert_origin(findings["own function"], PROGRAM, "own backward")
    assert_forward(findings["own function"], "own forward")


def test_a_view_is_not_given_the_line_of_the_next_launch(eager):
    finding = eager[0]["slice"]
    assert (finding["facts"]["autograd_node"], finding["origin"].get("forward")) == ("SelectBackward0", None)
    assert any("forward line is not known" in line for line in finding["evidence"])


@pytest.mark.parametrize(
    ("case", "cause", "value", "position", "limit"),
    [
        ("compiled words", ID, 100, 2, 100),
        ("compiled places", ID, 14, 1, 12),
        ("compiled loss", "label-out-of-range", 3, 3, 3),
        ("compiled index", "index-out-of-bounds", 7, 2, 4),
    ],
)
def test_a_compiled_check_has_its_line_and_value(compiled, case, cause, value, position, limit):
    finding = compiled[case]
    assert_origin(finding, PROGRAM, case)
    assert (finding["cause"], finding["confidence"]) == (cause, "certain")
    assert [finding["facts"][name] for name in ("value", "position", "limit")] == [value, position, limit]


def test_a_compiled_product_has_its_line_in_both_passes(compiled):
    assert_origin(compiled["compiled product"], PROGRAM, "compiled product")
    assert_origin(compiled["compiled backward"], PROGRAM, "compiled backward")
    assert_forward(compiled["compiled backward"], "compiled product")

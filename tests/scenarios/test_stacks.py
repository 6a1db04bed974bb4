"""A launch's stacks are its own, although the shim remembers those that it has seen."""

import json
import re
import sys

import pytest
from harness import CACHE, PROGRAMS, SIM, Machine, assert_origin, cxx, need

ASYNC_FAULT = {"mode": "async", "sim": "--fault illegal-address@culprit"}
PYTHON_CASES = [f"freed-{change}" for change in ("file", "path", "wide", "name", "first", "table")]
PYTHON_CASES += ["parted_from_its_callee", "compiled_again", "hot_constructor", "generators", "coroutines"]
PYTHON_CASES += ["beside_a_thread_that_compiles", "among_many_threads"]
PYTHONS = [*(f"3.{minor}" for minor in range(9, 16)), "3.13t", "3.14t"]


@pytest.mark.parametrize("version", [None, *(pytest.param(one, marks=pytest.mark.large) for one in PYTHONS)])
def test_python_stacks_equal_the_interpreters_own_and_no_hash_is_written(tmp_path, version):
    python = need(CACHE / f"python{version}/bin/python") if version else sys.executable
    for case in PYTHON_CASES:
        (tmp_path / case).mkdir()
        result = Machine(tmp_path / case).run(python, PROGRAMS / "python_stacks.py", case, **ASYNC_FAULT)
        stack = result.only_finding("illegal-address")["python_stack"]
        assert [[frame["file"], frame["line"], frame["function"]] for frame in stack] == json.loads(result.stdout), case


@pytest.mark.parametrize("version", [None, *(pytest.param(one, marks=pytest.mark.large) for one in PYTHONS)])
def test_a_modules_name_is_the_one_that_it_had_at_the_launch(tmp_path, version):
    python = need(CACHE / f"python{version}/bin/python") if version else sys.executable
    for case in ("wide", "rebuilt", "swapped", "outsider", "changing"):
        (tmp_path / case).mkdir()
        result = Machine(tmp_path / case).run(python, PROGRAMS / "module_names.py", case, **ASYNC_FAULT)
        origin = result.only_finding("illegal-address")["origin"]
        assert (origin.get("module"), origin.get("model_class")) == (result.stdout.strip(), "Module"), case


def test_a_crowded_record_keeps_a_stacks_innermost_frames(machine):
    result = machine.run(sys.executable, PROGRAMS / "python_stacks.py", "crowded", **ASYNC_FAULT)
    stack = result.only_finding("illegal-address")["python_stack"]
    assert [[frame["file"], frame["line"], frame["function"]] for frame in stack] == json.loads(result.stdout)[:20]


@pytest.mark.parametrize(
    "version",
    ["3.16.0 (main)", "3.8.20", "4.9.0", "3.15.0 free-threading build", "3.14.0b1 (main)", "3.14.0 no cookie"],
)
def test_an_unknown_python_loses_its_frames_and_nothing_else(machine, version):
    result = machine.run(cxx("odd_python.cpp", "-rdynamic", SIM / "libcuda.so.1"), version, **ASYNC_FAULT)
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "odd_python.cpp", "launch")
    assert (result.status, finding["origin"]["kernel"], finding.get("python_stack", [])) == (1, "culprit", [])


@pytest.mark.parametrize("case", ["with_alloca", "realigned", "huge", "in_handler", "thread", "fiber"])
def test_native_stacks_pass_through_unusual_frames(machine, case):
    program = cxx("odd_frames.cpp", "-O2", SIM / "libcuda.so.1")
    result = machine.run(program, case, mode="async", sim="--fault illegal-address@culprit:51")
    stack = " ".join(frame.get("function", "") for frame in result.only_finding("illegal-address")["native_stack"])
    beneath = "with_alloca" if case in ("thread", "fiber") else case
    assert re.search(rf"launch\b.*{beneath}\b.*last_caller\b.*work\b", stack), stack

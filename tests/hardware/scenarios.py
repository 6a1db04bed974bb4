"""Programs that fail for real on a GPU, and what cudiag must say about each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from running import BUNDLE, CUDIAG, PROGRAMS, Outcome, Runner, Verdict, with_bundled_cuda

MODES = ("async", "sync", "off")
EXACT_MODES = ("async", "sync")


@dataclass
class Scenario:
    program: str  # a variant of faults.cu, a framework, or "job"
    case: str  # the program's argument, and the mark of the line that is to blame
    modes: tuple[str, ...]
    cause: str = ""  # empty for a healthy program
    planted: str = ""  # the same fault for the simulator, whose kernels do not run
    kernel: str = ""
    facts: dict[str, int] = field(default_factory=dict)
    blame: str = "exact"  # "suspect" is enough for some, "line" for a failed call, "cause" where lines are not known
    start: str = "run"  # or "cupti", "dump" or "preload"
    mark: str = ""  # where it is not the case's name

    def name(self, mode: str) -> str:
        kind = ["bad" if self.cause else "healthy"] if self.program == "job" else []
        return "/".join([self.program, self.case, *kind, mode, *([] if self.start == "run" else [self.start])])


@dataclass
class Program:
    source: Path
    command: list[object]
    variables: dict[str, object]
    seconds: float


def address(program: str, case: str, modes: tuple[str, ...], **more: Any) -> Scenario:
    return Scenario(program, case, modes, "illegal-address", "illegal-address@wild_store", "wild_store", **more)


CUDA_SCENARIOS = [
    Scenario("shared", "healthy", MODES),
    Scenario("static", "healthy", EXACT_MODES),
    Scenario("static", "healthy", ("async",), start="cupti"),
    Scenario("shared", "waits-for-host", EXACT_MODES),
    address("shared", "address", EXACT_MODES),
    address("shared", "address", ("off",), blame="suspect"),
    address("shared", "address", ("async",), start="preload"),
    address("static", "address", EXACT_MODES),
    address("static", "address", ("async",), start="cupti"),
    address("shared", "long-after", ("async",)),
    address("shared", "two-streams", EXACT_MODES, blame="suspect"),
    address("shared", "graph", EXACT_MODES, blame="suspect"),
    Scenario("shared", "assert", MODES, "device-assert", "assert@check_positive", "check_positive"),
    Scenario("shared", "healthy", ("async",), start="dump"),
    address("shared", "address", ("sync",), start="dump"),
    address("shared", "two-streams", ("async",), start="dump"),
    address("shared", "graph", ("async",), start="dump"),
    Scenario("shared", "assert", ("sync",), "device-assert", "assert@check_positive", "check_positive", start="dump"),
    Scenario("shared", "misaligned", ("async",), "misaligned-address", "misaligned-address@odd_store", "odd_store"),
    Scenario("shared", "block", ("sync",), "invalid-launch-config", blame="line"),
    Scenario("shared", "memory", ("sync",), "out-of-memory", blame="line"),
    Scenario("shared", "ordinal", ("sync",), "bad-device-ordinal", facts={"value": 99}, blame="line"),
    Scenario("static", "ordinal", ("sync",), "bad-device-ordinal", facts={"value": 99}, blame="line", start="cupti"),
    Scenario("sm_75", "first", ("sync",), "missing-arch", blame="line"),
]

FRAMEWORK_SCENARIOS = [
    Scenario("torch", "healthy", EXACT_MODES),
    Scenario("torch", "label", EXACT_MODES, "label-out-of-range", "", "nll_loss", {"value": 199, "limit": 10}),
    Scenario("torch", "few-ids", ("async",), "embedding-index-out-of-range", facts={"value": 77, "limit": 50}),
    Scenario("torch", "many-ids", ("sync",), "embedding-index-out-of-range", facts={"value": 77, "limit": 50}),
    address("triton", "triton", EXACT_MODES),
    address("triton", "triton", ("async",), start="dump"),
    Scenario("torch", "label", ("sync",), "label-out-of-range", "", "nll_loss", {"value": 199}, start="dump"),
    Scenario("cupy", "healthy", ("async",)),
    address("cupy", "cupy", EXACT_MODES),
    Scenario("jax", "healthy", EXACT_MODES),
    Scenario("jax", "jax", ("async",), "illegal-address", blame="cause"),
]


def line_of(source: Path, mark: str) -> int:
    """The number of the line whose closing comment, `<- MARK...`, names this mark."""
    lines = source.read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if mark in line.partition(" <- ")[2].split())
    return number


def problems_with_blame(scenario: Scenario, finding: dict[str, Any], source: Path) -> Iterator[str]:
    origin = finding.get("origin", {})
    if scenario.blame == "exact" and not origin.get("exact"):
        yield "the answer is not exact"
    named = finding.get("suspects", []) if scenario.blame != "line" and not origin.get("exact") else [origin]
    place = (source.name, line_of(source, scenario.mark or scenario.case))
    if not any(
        (Path(one.get("file", "")).name, one.get("line")) == place and scenario.kernel in one.get("kernel", "")
        for one in named
    ):
        yield f"{scenario.kernel or 'the call'} at {place[0]}:{place[1]} is not named"


def problems_with_device_code(scenario: Scenario, finding: dict[str, Any], source: Path) -> Iterator[str]:
    code = finding.get("origin", {}).get("device_code")
    if code is None:
        yield "no dump was read"
    elif scenario.program != "torch":  # its wheels have no line tables
        line = line_of(source, f"in-{scenario.kernel}")
        if (Path(code.get("file", "")).name, code.get("line")) != (source.name, line):
            yield f"the dump does not lead to {source.name}:{line}"


def problems_with(scenario: Scenario, outcome: Outcome, source: Path) -> Iterator[str]:
    causes = [finding["cause"] for finding in outcome.findings]
    if not scenario.cause:
        if outcome.status != 0 or "done" not in outcome.stdout:
            yield outcome.ending()
        yield from (line for line in outcome.stderr.splitlines() if line.startswith("cudiag: "))
    elif causes != [scenario.cause]:
        yield f"found {causes}, not {scenario.cause}; {outcome.ending()}"
    else:
        facts = outcome.findings[0].get("facts", {})
        yield from (f"{k} is {facts.get(k)}, not {v}" for k, v in scenario.facts.items() if facts.get(k) != v)
        if scenario.blame != "cause":
            yield from problems_with_blame(scenario, outcome.findings[0], source)
        if scenario.start == "dump":
            yield from problems_with_device_code(scenario, outcome.findings[0], source)


def framework_variables(runner: Runner) -> dict[str, object]:
    """Caches stay out of the user's home, and JAX takes memory as it needs it."""
    caches = {
        name: runner.scratch / name
        for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR", "HF_HOME")
    }
    return {**caches, "XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}


def cuda_program(runner: Runner, scenario: Scenario) -> Program:
    suffix = "-simulated" if scenario.program == "static" and runner.is_simulated else ""
    command: list[object] = [PROGRAMS / f"faults-{scenario.program}{suffix}", scenario.case]
    return Program(PROGRAMS / "faults.cu", command, {**with_bundled_cuda(), **planted(runner, scenario)}, 30)


def framework_program(runner: Runner, scenario: Scenario, python: str) -> Program:
    source = PROGRAMS / "frameworks.py"
    variables = {**framework_variables(runner), **planted(runner, scenario)}
    return Program(source, [python, source, scenario.program, scenario.case], variables, 90)


def planted(runner: Runner, scenario: Scenario) -> dict[str, object]:
    return {"CUDA_SIM_FAULTS": scenario.planted, "CUDA_SIM_SPINS": "await_host"} if runner.is_simulated else {}


def run_scenario(runner: Runner, scenario: Scenario, mode: str, program: Program) -> Verdict:
    command, variables = program.command, dict(program.variables)
    if scenario.start == "preload":
        preloading = 'LD_PRELOAD="libcudiag.so $LD_PRELOAD" LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" exec "$@"'
        command, variables["CUDIAG_MODE"] = ["sh", "-c", preloading, BUNDLE / "lib", *command], mode
    else:
        flags = [] if scenario.start == "run" else [f"--{scenario.start}"]
        command = [CUDIAG, "run", "--quiet", "--mode", mode, *flags, "--", *command]
    outcome = runner.run(command, variables, program.seconds)
    problems = list(problems_with(scenario, outcome, program.source))
    kept = ("cause", "confidence", "summary", "origin", "facts", "suspects", "consequences")
    findings = [{key: finding[key] for key in kept if key in finding} for finding in outcome.findings]
    return problems, {"findings": findings, **(outcome.transcript() if problems else {})}

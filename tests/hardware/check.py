"""Checks cudiag on this machine's GPU, and writes one result file. docs/hardware.md describes the checks."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import re
import resource
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from jobs import BAD_JOBS, HEALTHY_JOBS, NEEDS, run_job
from probes import NOT_PROBED, PROBES
from running import BUNDLE, CUDIAG, PROGRAMS, Runner, SkippedError, Verdict, with_bundled_cuda
from scenarios import (
    CUDA_SCENARIOS,
    FRAMEWORK_SCENARIOS,
    Scenario,
    cuda_program,
    framework_program,
    framework_variables,
    run_scenario,
)
from specimens import Specimens
from timings import FIRST_TIMINGS, OTHER_TIMINGS, Timings

FRAMEWORKS = ("torch", "triton", "cupy", "jax")
PACKAGES = (*FRAMEWORKS, "transformers", "accelerate")


class Checks:
    def __init__(self, runner: Runner, pythons: list[str], is_short: bool) -> None:
        self.runner, self.is_short = runner, is_short
        self.gpu: dict[str, Any] = runner.result["gpu"]
        self.runs_cuda_programs = self.gpu["cuda"] >= 13000 and self.gpu["arch"] >= 75
        self.packages: dict[str, list[str]] = {}  # by Python
        self.folders: dict[str, Path] = {}
        self.obstacles: dict[str, str] = {}
        self.specimens = Specimens(runner)
        self.timings = Timings(runner, seconds=0.1 if is_short else 1.5)
        listing = "import importlib.util as u, sys\nfor n in sys.argv[1:]: s = u.find_spec(n); s and print(n, s.origin)"
        runner.result["pythons"] = {}
        for python in pythons:
            for name, origin in re.findall(r"(\w+) (/.*)", runner.run([python, "-c", listing, *PACKAGES], {}).stdout):
                self.packages.setdefault(python, []).append(name)
                self.folders.setdefault(name, Path(origin).parents[1])
                runner.result["pythons"].setdefault(name, python)

    def python_for(self, framework: str, *more: str) -> str:
        found = [python for python, names in self.packages.items() if {framework, *more} <= set(names)]
        if not found:
            raise SkippedError(f"no Python here has {' and '.join([framework, *more])}")
        if framework in self.obstacles:
            raise SkippedError(self.obstacles[framework])
        return found[0]

    def probe(self, name: str) -> Verdict:
        if name in NOT_PROBED:
            raise SkippedError(NOT_PROBED[name])
        cublas = [path for folder in self.folders.values() for path in folder.glob("nvidia/*/lib/libcublas.so.*")]
        variables = {**with_bundled_cuda(), "GPU_CHECK_CUBLAS": cublas[0] if cublas else ""}
        if self.runner.is_simulated:
            variables["CUDA_SIM_DURATIONS"] = "selftest_busy:300"
        outcome = self.runner.run([sys.executable, BUNDLE / "probes.py", name], variables, seconds=30)
        if outcome.status != 0:
            return [outcome.ending()], outcome.transcript()
        seen = json.loads(outcome.stdout.splitlines()[-1])
        if "skipped" in seen:
            raise SkippedError(seen["skipped"])
        return [
            f"{key} is {seen.get(key)}, and the simulator assumes {assumed}"
            for key, assumed in PROBES[name][1].items()
            if seen.get(key) not in (assumed if isinstance(assumed, tuple) else (assumed,))
        ], {"seen": seen}

    def selftest(self) -> Verdict:
        outcome = self.runner.run([CUDIAG, "selftest"], {}, seconds=90)
        return [] if outcome.status == 0 else [outcome.ending()], outcome.transcript()

    def framework_alone(self, framework: str) -> Verdict:
        """A framework that fails without cudiag can say nothing about cudiag."""
        command = [self.python_for(framework), PROGRAMS / "frameworks.py", framework, "healthy"]
        outcome = self.runner.run(command, framework_variables(self.runner), seconds=120)
        if outcome.status != 0:
            self.obstacles[framework] = f"{framework} does not work here by itself: {outcome.ending()}"
            raise SkippedError(self.obstacles[framework])
        return [], {"note": outcome.stdout.strip().splitlines()[0]}

    def scenario(self, scenario: Scenario, mode: str) -> Verdict:
        if scenario.program == "job":
            return run_job(self.runner, scenario, mode, self.python_for("torch", *NEEDS.get(scenario.case, ())))
        if scenario.program in FRAMEWORKS:
            program = framework_program(self.runner, scenario, self.python_for(scenario.program))
        elif not self.runs_cuda_programs:
            raise SkippedError("the bundle's CUDA programs need sm_75 and a driver for CUDA 13")
        elif scenario.program == f"sm_{self.gpu['arch']}":
            raise SkippedError("the program has code for this GPU")
        else:
            program = cuda_program(self.runner, scenario)
        return run_scenario(self.runner, scenario, mode, program)

    def faulting(self, case: str, task: str) -> tuple[list[object], dict[str, object]]:
        """nvcc's code makes the better specimen, and the self-test's runs on any driver."""
        if not self.runs_cuda_programs:
            return [CUDIAG, "selftest-subject", task], {}
        program = cuda_program(self.runner, next(one for one in CUDA_SCENARIOS if one.case == case))
        return program.command, program.variables

    def timing(self, how: str) -> Verdict:
        return self.timings.measure(self.python_for("torch"), how)

    def time(self, ways: tuple[str, ...]) -> None:
        for how in ways:
            if not (self.is_short and how in ("sync", "off")):
                self.runner.check(f"timing/{how}", partial(self.timing, how))

    def run_all(self) -> None:
        """The most valuable first, since the time may not do for all."""
        check = self.runner.check
        for name in [*PROBES, *NOT_PROBED]:
            check(f"probe/{name}", partial(self.probe, name))
        check("selftest", self.selftest)
        check("specimen/assertion", partial(self.specimens.assertion, *self.faulting("assert", "assert")))
        check("specimen/core-dump", partial(self.specimens.core_dump, *self.faulting("address", "store")))
        check("torch/alone", partial(self.framework_alone, "torch"))
        self.time(FIRST_TIMINGS)
        # Faults in different processes do not touch each other, and most of a scenario's time is its start.
        with ThreadPoolExecutor(1 if self.gpu["is_exclusive"] else min(4, len(os.sched_getaffinity(0)))) as pool:

            def submit(scenarios: list[Scenario], is_brief: bool) -> None:
                for scenario in scenarios:
                    for mode in scenario.modes[:1] if is_brief else scenario.modes:
                        pool.submit(check, scenario.name(mode), partial(self.scenario, scenario, mode))

            submit(CUDA_SCENARIOS, is_brief=False)
            submit(BAD_JOBS, self.is_short)
            list(pool.map(lambda name: check(f"{name}/alone", partial(self.framework_alone, name)), FRAMEWORKS[1:]))
            submit([*FRAMEWORK_SCENARIOS, *HEALTHY_JOBS], self.is_short)
        self.time(OTHER_TIMINGS)


def describe_machine(runner: Runner) -> str:
    """Returns what stands in the way of any check."""
    runner.result["machine"] = {"kernel": platform.release(), "libc": " ".join(platform.libc_ver())}
    version = runner.run([CUDIAG, "--version"], {})
    if version.status != 0:
        return f"cudiag, which needs glibc {(BUNDLE / 'glibc.txt').read_text()}, does not start: {version.ending()}"
    described = runner.run([sys.executable, BUNDLE / "driver.py"], {})
    if described.status != 0:
        return f"no GPU answers: {described.ending()}"
    gpu = json.loads(described.stdout)
    with contextlib.suppress(OSError):
        runner.result["machine"]["driver"] = Path("/proc/driver/nvidia/version").read_text().partition("\n")[0]
    runner.is_simulated = gpu["name"].startswith("Simulated")
    runner.result.update(
        label="simulated" if runner.is_simulated else "hardware", cudiag=version.stdout.strip(), gpu=gpu
    )
    # Whether faults may be planted here is the self-test's decision.
    subject = runner.run([CUDIAG, "selftest-subject", "describe"], {})
    if subject.status != 0:
        return f"MPS cannot be ruled out, since cudiag could not ask the GPU: {subject.ending()}"
    obstacle = str(json.loads(subject.stdout)["obstacle"])
    gpu["uses_mps"] = obstacle != ""
    return obstacle


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-check.json"), help="the result file")
    parser.add_argument("--python", action="append", default=[], help="where to look for frameworks first")
    parser.add_argument("--fallback-python", action="append", default=[], help="where to look for them last")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the checks whose names match")
    parser.add_argument("--short", action="store_true", help="fewer modes and shorter timings")
    options = parser.parse_args()
    try:
        re.compile(options.only)
        options.output.open("a").close()
    except (re.error, OSError) as error:
        parser.error(str(error))
    for python in options.python:
        if shutil.which(python) is None:
            parser.error(f"{python} is not a program")
    return options


def main() -> int:
    options = parse_arguments()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the driver aborts after a GPU core dump
    found = map(shutil.which, [*options.python, sys.executable, "python3", "python", *options.fallback_python])
    pythons = list(dict.fromkeys(os.path.abspath(python) for python in found if python))
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        runner = Runner(options.output.resolve(), options.only, Path(scratch))
        try:
            obstacle = describe_machine(runner)
        except OSError as error:
            obstacle = str(error)
        if obstacle:
            runner.result["obstacle"] = obstacle
            runner.save()
            print(f"gpu-check: {obstacle}", file=sys.stderr)
            return 2
        label = f"{runner.result['label']}: {runner.result['gpu']['name']}"
        print(label, flush=True)
        Checks(runner, pythons, options.short).run_all()
    counts = Counter(check["status"] for check in runner.result["checks"])
    runner.result.update(finished=True, counts=counts)
    runner.save()
    summary = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
    print(f"{label}: {summary} in {runner.result['seconds']} s; see {options.output}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())

"""The jobs of real_jobs.py, as far as one GPU allows."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from running import PROGRAMS, Runner, SkippedError, Verdict
from scenarios import EXACT_MODES, Program, Scenario, framework_variables, run_scenario


def bad_label(job: str) -> Scenario:
    return Scenario("job", job, EXACT_MODES, "label-out-of-range", kernel="nll_loss", facts={"value": 3, "limit": 3})


BAD_JOBS = [
    bad_label("trainer"),
    Scenario("job", "generate", EXACT_MODES, "embedding-index-out-of-range", facts={"value": 32, "limit": 32}),
    Scenario("job", "compile", EXACT_MODES, "index-out-of-bounds", kernel="triton", mark="compiled"),
    bad_label("ddp"),
    bad_label("convolution"),
]
HEALTHY_JOBS = [Scenario("job", bad.case, EXACT_MODES) for bad in BAD_JOBS]
NEEDS = {"trainer": ("transformers", "accelerate"), "generate": ("transformers",), "compile": ("triton",)}
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=1")


def simulated_nccl() -> dict[str, object]:
    """It lies beside the simulator's other libraries, and is used only on request."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    nccl = next(path for folder in folders if (path := Path(folder).parent / "nccl/libnccl.so.2").exists())
    return {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')}:{nccl}"}


def job_program(runner: Runner, job: Scenario, python: str) -> Program:
    source = PROGRAMS / "real_jobs.py"
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]  # the Trainer would take them all
    variables = {**framework_variables(runner), "CUDA_VISIBLE_DEVICES": first_gpu, "HF_HUB_OFFLINE": 1}
    if job.case == "ddp" and runner.is_simulated:
        variables.update(simulated_nccl())
    launcher = TORCHRUN if job.case == "ddp" else ()
    return Program(source, [python, *launcher, source, job.case, *(["bad"] if job.cause else [])], variables, 120)


def run_job(runner: Runner, job: Scenario, mode: str, python: str) -> Verdict:
    """A job that fails without cudiag says nothing about cudiag. To save time, that is tried only after a failure."""
    problems, details = run_scenario(runner, job, mode, job_program(runner, job, python))
    if problems and runner.seconds_left() > 30:
        healthy = job_program(runner, replace(job, cause=""), python)
        alone = runner.run(healthy.command, healthy.variables, healthy.seconds)
        if alone.status not in (0, None):
            raise SkippedError(f"the job does not work here by itself: {alone.ending()}")
    return problems, details

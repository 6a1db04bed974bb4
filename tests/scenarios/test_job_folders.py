"""Many ranks and runs in shared folders: nodes are compared, and nothing is lost or said twice."""

import json
import re
import shutil
import stat

import pytest
from cluster import Job, groups, report, slurm_task
from harness import ROOT, nvcc

FORMATS = ROOT / "tests/formats"
FAULT = "--fault illegal-address@convolve"


def run_on(machine, gpu, env, *flags, sim=""):
    """The program has code for sm_80 alone."""
    return machine.run(nvcc("step.cu"), "check", sim=f"--gpus {gpu} {sim}", env=env, flags=flags)


def mixed_job(machine, gpus, **env):
    return [run_on(machine, gpu, slurm_task(rank, len(gpus), node=f"gpu{rank}") | env) for rank, gpu in enumerate(gpus)]


@pytest.mark.parametrize("gpus", [("sm_80", "sm_90", "sm_80", "sm_90"), ("sm_90", "sm_90", "sm_80")])
def test_nodes_are_compared_whichever_ends_first(machine, gpus):
    log = "".join(result.stderr for result in mixed_job(machine, gpus))
    line = "#SBATCH --exclude=" + ",".join(f"gpu{rank}" for rank, gpu in enumerate(gpus) if gpu == "sm_90")
    sentence = "failed on every Simulated sm_90 node, ran on every Simulated sm_80 node; the binary stops at sm_80"
    (finding,) = report(machine)["findings"]
    assert (finding["evidence"][-1], finding["fixes"][-1].splitlines()[1:]) == (sentence, [line])
    assert (log.count("error[missing-arch]"), log.count(sentence), log.splitlines().count(line)) == (1, 1, 1)
    assert line in machine.cudiag("report").stdout
    assert "gpu1" not in (machine.folder / "cudiag-reports/slurm-77.0/report.md").read_text()


def test_a_fault_on_one_of_two_like_nodes_blames_no_node(machine):
    for rank, sim in enumerate(["", FAULT]):
        run_on(machine, "sm_80", slurm_task(rank, 2, node=f"gpu{rank}"), sim=sim)
    assert "nodes" not in report(machine)


def test_many_ranks_that_fail_alike_lose_no_file_and_do_not_flood_the_log(machine):
    with Job(machine, nvcc("step.cu"), "check", size=24, sim=FAULT) as job:
        job.wait()
    (folder,) = (machine.folder / "cudiag-reports").iterdir()
    (finding,) = json.loads((folder / "report.json").read_text())["findings"]
    assert (finding["process_count"], finding["ranks"]) == (24, "0-23")
    assert job.log.count("error[") == 1
    assert sum(line.startswith("cudiag:") for line in job.log.splitlines()) <= 6, job.log
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.rglob("*")]} == {0}


def test_a_second_job_of_the_same_name_is_not_silenced(machine):
    assert [run_on(machine, "sm_90", slurm_task(0, 2)).shown for _ in range(2)] == [["missing-arch"]] * 2


def test_a_batch_script_is_not_one_rank_of_many(machine):
    machine.assert_healthy(run_on(machine, "sm_80", {"SLURM_JOB_ID": 5, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}))


def test_missing_and_half_written_ranks_are_named(machine):
    mixed_job(machine, ["sm_80", "sm_90", "sm_80", "sm_80"])
    (lost,), (cut,) = (machine.folder.glob(f"cudiag-reports/*/processes/rank{rank}-*") for rank in (2, 3))
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:200])
    document = report(machine)
    assert groups(document) == [
        "rank 1: failed with missing-arch",
        "ranks 2-3: left no report",
        "rank 0: ran to the end",
    ]
    (note,) = document["notes"]
    assert re.fullmatch("rank 3: cannot read .*: it is not whole JSON", note)


def test_runs_are_compared(machine):
    same = {"NCCL_DEBUG": "WARN"}
    kept = run_on(machine, "sm_80", slurm_task(0, 1, 1, "old") | same, "--keep", "--dir", "good")
    assert (kept.status, kept.stderr.splitlines()[-1]) == (0, "cudiag: kept for comparison: good")
    run_on(machine, "sm_90", slurm_task(0, 1, 2, "new") | same | {"CUDA_MODULE_LOADING": "LAZY"}, "--dir", "bad")
    document = report(machine, "good", "bad")
    tables = {table["title"]: table["rows"] for table in document["tables"]}
    assert tables["Runs"] == [["good", "did not fail"], ["bad", "failed with missing-arch"]]
    assert tables["What differs"] == [
        ["GPU", "Simulated sm_90 (sm_90)", "Simulated sm_80 (sm_80)"],
        ["node", "new", "old"],
        ["CUDA_MODULE_LOADING", "LAZY", "(unset)"],
        ["CUDA_SIM_GPUS", "sm_90", "sm_80"],
    ]
    assert document["nodes"][0]["directives"] == ["#SBATCH --exclude=new"]
    assert machine.cudiag("report", "--check", "good").status == 0


def test_a_healthy_run_is_kept_under_a_bare_preload(machine):
    result = machine.run(nvcc("step.cu"), "check", start="preload", env={"CUDIAG_KEEP": 1, "CUDIAG_DIR": "good"})
    assert (result.status, result.stderr, machine.records()) == (0, "", [])
    assert report(machine, "good")["processes"][0]["exit_status"] == 0


def test_site_advice_of_format_1(machine):
    site = {"CUDIAG_SITE": str(FORMATS / "site-1.toml")}
    _, failed = mixed_job(machine, ["sm_80", "sm_90"], **site)
    assert "use partition gpu-a100" in failed.stderr
    machine.environment |= site
    (finding,) = report(machine)["findings"]
    assert finding["advice"] == ["use partition gpu-a100", "write to the help desk with report.md"]
    assert finding["fixes"][-1].endswith("#SBATCH --exclude=gpu1\n#SBATCH --constraint=a100")


def test_a_broken_advice_file_costs_a_note_and_not_the_diagnosis(machine):
    (machine.temporary / "site.toml").write_text('format = 1\n[[advice]]\ncause = "missing-arch"\ntxet = "?"\n')
    result = run_on(machine, "sm_90", {"CUDIAG_SITE": machine.temporary / "site.toml"})
    result.only_finding("missing-arch")
    assert "site.toml: line 4: [[advice]] has `cause`, `gpu` and `text`, not `txet`" in result.stderr


def test_a_stored_job_folder_of_format_1_opens(machine):
    document = report(machine, shutil.copytree(FORMATS / "job-1", machine.folder / "job"))
    assert document["findings"][0]["summary"] == "rank 2 is behind: ranks 0-1, 3 waited in ncclAllReduce #3"


@pytest.mark.parametrize("seconds", ["soon", "-1", "nan"])
def test_a_bad_stall_time_is_refused(machine, seconds):
    result = machine.run("true", sim=None, flags=[f"--stall={seconds}"])
    assert (result.status, "number of seconds" in result.stderr) == (2, True)

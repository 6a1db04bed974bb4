"""A report folder may hold the user's own files, and the failure of a run that has since been repeated."""

import json
import re
import shutil
import sys
from datetime import datetime, timezone

import pytest
from cluster import Job, report, slurm_task
from harness import ROOT, nvcc

FAULT = "--fault illegal-address@convolve"
INTO = {"CUDIAG_DIR": "results"}
RELEASED = ROOT / "tests/formats/report-1"


def step(machine, sim="", env=INTO, **how):
    return machine.run(nvcc("step.cu"), "check", sim=sim, env=env, **how)


def job(machine, sim="", env=INTO, size=3, **how):
    with Job(machine, nvcc("step.cu"), "check", size=size, sim=sim, env=env, **how) as ranks:
        ranks.wait()
    return ranks.log


def by_hand(rank, size):
    return {"RANK": rank, "WORLD_SIZE": size}


def contents(folder):
    def of(path):
        return path.readlink() if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {path: of(path) for path in folder.rglob("*")}


def causes(machine, *folder):
    return [finding["cause"] for finding in report(machine, *folder)["findings"]]


def pointed_page(machine, log):
    return machine.folder / re.search("bug tracker: (.*)", log)[1]


def own_pages(results):
    (results / "report.json").write_text('{"accuracy": 0.9}')
    (results / "report.md").write_text("# My results\n")
    (results / "report.html").write_text("<p>mine")


def own_folders(results):
    for name in ("processes", "earlier", ".marks", "cudiag-report/processes"):
        (results / name).mkdir(parents=True)
        (results / name / "rank0-a-b-c-d.json").write_text("{}")


def own_links(results):
    (results / "kept").write_text("mine")
    (results / "report.md").hardlink_to(results / "kept")
    (results / "report.json").symlink_to("nowhere")
    (results / "empty").mkdir()
    (results / "processes").symlink_to("empty")
    for name in (".marks", "earlier", "cudiag-report"):
        (results / name).write_text("mine")


def own_empty_folders(results):
    for name in ("processes", "report.md"):
        (results / name).mkdir()


@pytest.mark.parametrize("fill", [own_pages, own_folders, own_links, own_empty_folders])
def test_the_users_files_outlive_every_kind_of_run(machine, fill):
    results = machine.folder / "results"
    results.mkdir()
    fill(results)
    before = contents(results)
    job(machine, variables=by_hand)
    step(machine, start="preload")
    assert (contents(results), causes(machine, "results")) == (before, [])

    log = job(machine, FAULT, variables=by_hand)
    assert (log.count("error["), report(machine, "results")["findings"][0]["process_count"]) == (1, 3)
    assert pointed_page(machine, log).read_text().startswith("# illegal-address")
    assert (pointed_page(machine, log).parent == results) == (fill is own_folders)
    job(machine, variables=by_hand)
    assert causes(machine, "results") == []
    assert pointed_page(machine, step(machine, FAULT, start="preload").stderr) == pointed_page(machine, log)
    assert causes(machine, "results") == ["illegal-address"]
    assert contents(results).items() >= before.items()


def test_a_page_that_the_program_writes_as_it_runs_is_its_own(machine, start):
    script = "import os; os.mkdir('results'); open('results/report.json', 'w').write('{}'); os.system(%r)"
    result = machine.run(sys.executable, "-c", script % f"{nvcc('step.cu')} check", sim=FAULT, env=INTO, start=start)
    assert pointed_page(machine, result.stderr) == machine.folder / "results/cudiag-report/report.md"
    assert (machine.folder / "results/report.json").read_text() == "{}"


def test_a_page_that_the_user_has_edited_is_theirs(machine):
    step(machine, FAULT)
    page = machine.folder / "results/report.md"
    page.write_text(edited := page.read_text().replace("## Diagnosis", "## My notes"))
    before = contents(machine.folder)
    assert (causes(machine, "results"), contents(machine.folder)) == (["illegal-address"], before)
    assert pointed_page(machine, step(machine, "--gpus sm_90").stderr).read_text().startswith("# missing-arch")
    assert not page.with_name("report.json").exists()  # it would be the earlier failure's
    step(machine)
    assert page.read_text() == edited


def test_a_healthy_job_removes_only_the_folders_that_it_made(machine):
    (machine.folder / "cudiag-reports").mkdir()
    job(machine, env={})
    job(machine, env={"CUDIAG_DIR": "a/b/c"})
    assert list(contents(machine.folder)) == [machine.folder / "cudiag-reports"]


def test_a_released_versions_folder_is_still_cudiags(machine):
    results = shutil.copytree(RELEASED, machine.folder / "results", copy_function=shutil.copy)
    assert pointed_page(machine, step(machine, "--gpus sm_90").stderr) == results / "report.md"
    step(machine)
    assert causes(machine, "results") == []
    assert set(contents(results / "earlier").values()) >= set(contents(RELEASED).values()) - {None}


@pytest.mark.parametrize("env", [INTO, {}], ids=["chosen", "default"])
def test_after_a_healthy_rerun_the_failure_is_an_earlier_one(machine, start, env):
    step(machine, FAULT, env, start=start)
    folder = list(env.values())
    date = datetime.strptime(report(machine, *folder)["date"], "%Y-%m-%dT%H:%M:%S%z")
    assert abs((datetime.now(timezone.utc) - date).total_seconds()) < 600
    for form in ("text", "markdown", "html"):
        assert f"{date:%F %T} UTC" in machine.cudiag("report", "--format", form, *folder).stdout

    assert re.sub("cudiag: watching.*\n", "", step(machine, env=env, start=start).stderr) == ""
    now = machine.cudiag("report", "--check", *folder)
    assert (now.status, "no CUDA failure in the latest run" in now.stdout) == (0, True)
    assert not (machine.folder / "results/report.json").exists()
    earlier = re.search(f"the run of {date:%F %T} UTC failed: cudiag report (.*)", now.stdout)[1]
    assert causes(machine, earlier) == ["illegal-address"]

    step(machine, "--gpus sm_90", env, start=start)
    assert causes(machine, *folder) == ["missing-arch"]


@pytest.mark.parametrize(
    "again", [slurm_task, lambda rank, size: slurm_task(rank, size, 78, "other")], ids=["same-job", "new-job"]
)
def test_a_healthy_rerun_of_a_job(machine, start, again):
    job(machine, FAULT, start=start)
    assert "error[" not in job(machine, variables=again, start=start)
    assert machine.cudiag("report", "--check", "results").status == 0
    assert report(machine, "results/earlier")["findings"][0]["process_count"] == 3


def test_a_later_rank_or_a_later_step_of_one_script_is_no_rerun(machine, start):
    step(machine, FAULT, INTO | {"RANK": 0}, start=start)
    step(machine, "", INTO | {"RANK": 1}, start=start)
    assert causes(machine, "results") == ["illegal-address"]
    script = f"{nvcc('step.cu', archs=('90',))} check; {nvcc('step.cu')} check; true"
    machine.run("sh", "-c", script, env={"CUDIAG_DIR": "script"}, start=start)
    assert json.loads((machine.folder / "script/report.json").read_text())["findings"][0]["cause"] == "missing-arch"

"""cudiag turned on for everyone: the spool, the history, and the files in examples/site."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from cluster import Job, isolated, program, ranks_program, report, slurm_task
from harness import BUILD, CUDIAG, PROGRAMS, ROOT, SIM, nvcc
from prometheus_client.parser import text_string_to_metric_families

EXAMPLES = ROOT / "examples/site"
FAULT = "--fault illegal-address@convolve"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be other users")


@pytest.fixture
def spool(machine, tmp_path):
    folder = tmp_path / "spool"
    folder.mkdir()
    folder.chmod(0o1777)
    site = tmp_path / "site.toml"
    site.write_text((EXAMPLES / "site.toml").read_text().replace("/var/spool/cudiag", str(folder)))
    machine.environment["CUDIAG_SITE"] = str(site)
    return folder


def run_job(machine, job, node, sim="", **how):
    env = slurm_task(0, 1, job, node) | how.pop("env", {})
    return machine.run(nvcc("step.cu"), "check", sim=sim, env=env, **how)


def history(machine, *arguments):
    result = machine.cudiag("history", "--format", "json", *arguments)
    assert result.status == 0, result.stderr
    return json.loads(result.stdout)


def nodes_in(document):
    return [(node["host"], node["jobs"], node["failed"], node["suspect"]) for node in document["nodes"]]


def test_the_node_that_keeps_failing(machine, spool):
    for job in range(18):
        node, turn = f"gpu0{job % 3 + 1}", job // 3
        run_job(machine, job, node, FAULT if (node == "gpu03" and turn < 5) or job == 1 else "")
    assert list(machine.folder.iterdir()) == []
    expected = [("gpu03", 6, 5, True), ("gpu02", 6, 1, False), ("gpu01", 6, 0, False)]
    assert nodes_in(history(machine)) == nodes_in(history(machine, "--since", "1h", spool, spool)) == expected
    assert nodes_in(history(machine, "--until", "2020-01-01")) == []
    assert "suspect: gpu03" in machine.cudiag("history").stdout

    families = text_string_to_metric_families(machine.cudiag("history", "--format", "prometheus").stdout)
    samples = {(one.name, one.labels["host"]): one for family in families for one in family.samples}
    assert [samples[f"cudiag_{name}", "gpu03"].value for name in ("node_jobs", "node_suspect", "failures")] == [6, 1, 5]
    assert samples["cudiag_failures", "gpu03"].labels["gpu"].startswith("GPU-")

    folders = sorted(spool.glob("*/slurm-*"))
    (finding,) = report(machine, *folders)["findings"]
    assert (finding["origin"]["host"], finding["facts"]["hosts"]) == ("gpu03", ["gpu03", "gpu02"])
    for folder in folders:
        os.utime(folder, (0, 0))
    subprocess.run([EXAMPLES / "clean-spool.sh", spool], check=True, env={"PATH": "/usr/bin:/bin"})
    assert (list(spool.glob("*/slurm-*")), nodes_in(history(machine))) == ([], expected)


def test_a_healthy_job_leaves_one_short_line(machine, spool, start):
    result = run_job(machine, 7, "gpu01", start=start, env={"CUDIAG_SPOOL": spool})
    machine.assert_healthy(result)
    assert ("async mode" in result.stderr) == (start == "run")
    (file,) = spool.glob("*/*")
    assert (len(file.read_text().splitlines()), file.stat().st_size < 150) == (1, True)


def test_within_a_job_the_report_is_that_jobs(machine, spool):
    run_job(machine, 7, "gpu01", FAULT)
    assert [folder.name for folder in spool.glob("*/slurm-*")] == ["slurm-7.0"]
    for job, expected in ((7, "stop\n"), (8, "none\n")):
        machine.environment["SLURM_JOB_ID"] = str(job)
        assert machine.cudiag("report", "--format", "action").stdout == expected


def test_reports_alone_give_a_history_and_a_hang_counts_for_its_culprit(machine):
    run_job(machine, 1, 'odd "node"\\', flags=["--keep"])
    with Job(machine, ranks_program(), "exit", 2, env={"NCCL_P2P_DISABLE": 1, "NCCL_SHM_DISABLE": 1}) as job:
        job.wait()
    (machine.folder / "loop").symlink_to(".")
    (machine.folder / "report.json").write_text('{"accuracy": 1}')
    (machine.folder / "cut.jobs").write_text('{"host": "no')
    document = history(machine, ".")
    assert nodes_in(document) == [("node1", 1, 1, False), ("node0", 1, 0, False), ('odd "node"\\', 1, 0, False)]
    assert "cut.jobs" in document["notes"][0]
    (jobs, *_) = text_string_to_metric_families(machine.cudiag("history", "--format", "prometheus", ".").stdout)
    assert jobs.samples[-1].labels == {"host": 'odd "node"\\'}


@pytest.mark.parametrize(
    ("arguments", "words"), [([], "no folder"), (["absent"], "cannot read"), (["--since", "May", "."], "7d")]
)
def test_bad_usage_of_history(machine, arguments, words):
    result = machine.cudiag("history", *arguments)
    assert (result.status, words in result.stderr) == (2, True)


def test_a_misspelt_cause_and_an_unfit_spool_are_named(machine, spool):
    with open(machine.environment["CUDIAG_SITE"], "a") as site:
        site.write('[[advice]]\ncause = "ilegal-address"\ntext = "x"\n[[advice]]\ncause = "*"\ntext = "ask us"\n')
    log = run_job(machine, 7, "gpu01", FAULT).stderr
    assert "line 5 of the site's advice names the cause `ilegal-address`" in log
    assert "did you mean `illegal-address`?" in log
    assert "ask us" in log
    spool.chmod(0o777)
    notes = machine.run(CUDIAG, "doctor", "--prolog", start="plain").stdout
    assert ("ilegal-address" in notes, "install -d -m 1777" in notes) == (True, True)


def test_env_says_when_the_sites_mode_is_lost_to_a_mistake(machine, spool):
    Path(machine.environment["CUDIAG_SITE"]).write_text('format = 1\nmode = "Async"\n')
    result = machine.cudiag("env")
    assert (result.status, "LD_PRELOAD" in result.stdout, "CUDIAG_MODE" in result.stdout) == (0, True, False)
    assert "line 2: `mode` must be sync, async or off" in result.stderr


@pytest.fixture
def public_folder():
    """With copies of all that a job needs, since other users may not reach the checkout."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o1777)
        for part, source in (("bin", BUILD / "bin"), ("lib", BUILD / "lib"), ("sim", SIM)):
            shutil.copytree(source, folder / part, ignore=shutil.ignore_patterns("*_tests", "*.a", "*_fuzzer"))
        shutil.copy(nvcc("step.cu"), folder)
        yield folder


@as_root
@pytest.mark.parametrize("way", ["spool", "--dir", "working folder"])
def test_users_share_a_folder_and_see_only_their_own(public_folder, way):
    def cudiag(user, *arguments, fault="illegal-address"):
        env = {"LD_LIBRARY_PATH": public_folder / "sim", "CUDA_SIM_FAULTS": f"{fault}@convolve"}
        env |= {"spool": {"CUDIAG_SPOOL": shared}, "--dir": {"CUDIAG_DIR": shared}}.get(way, {})
        command = [public_folder / "bin/cudiag", *arguments]
        return subprocess.run(
            command, cwd=public_folder, env=env, user=user, group=user, capture_output=True, text=True
        )

    shared = public_folder / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    (shared / "2002").mkdir(mode=0o777)  # another user has taken the name
    faults = {2001: "illegal-address", 2002: "misaligned-address", 2003: "illegal-instruction"}
    for user, fault in faults.items():
        assert "report for a bug tracker" in cudiag(user, "run", "./step", "check", fault=fault).stderr
    for user, fault in faults.items():
        findings = json.loads(cudiag(user, "report", "--format", "json").stdout)["findings"]
        assert [finding["cause"] for finding in findings] == [fault]
    assert {file.stat().st_mode & 0o077 for file in public_folder.rglob("*.json")} == {0}
    assert json.loads(cudiag(0, "history", "--format", "json", ".").stdout)["failed"] == 3


def installed(name, folder):
    text = (EXAMPLES / name).read_text().replace("/opt/cudiag", str(BUILD)).replace("/var/log", str(folder))
    (folder / name).write_text(text)
    (folder / name).chmod(0o755)
    return folder / name


def test_the_module_turns_it_on_and_off(machine, spool, tmp_path):
    module = f"{program('modulecmd')} sh"
    file = installed("modulefile", tmp_path)
    script = f"""
        eval "$({module} load {file})"; {nvcc("step.cu")} check; cudiag report --format json
        eval "$({module} unload {file})"; env >&2"""
    result = machine.run("sh", "-c", script, start="plain", sim=FAULT)
    assert json.loads(result.stdout)["processes"][0]["mode"] == "async"
    assert len(list(spool.glob("*/*/report.md"))) == 1
    assert [
        word
        for word in ("libcudiag", "CUDIAG_MODE", "CUDIAG_SPOOL")
        if word in result.stderr.partition("bug tracker")[2]
    ] == []


@pytest.mark.large
@as_root
def test_on_slurm_a_job_moves_retries_or_stops_and_a_broken_node_is_drained(machine, tmp_path):
    program("slurmctld")
    check = tmp_path / "check"
    check.write_text(f"""#!/bin/sh
        export PATH=/usr/bin:/bin
        [ -e {tmp_path}/broken-$SLURMD_NODENAME ] && action=1 || action=0
        exec {ROOT}/scripts/with-sim --recovery-action $action -- {installed("check-node.sh", tmp_path)}""")
    check.chmod(0o755)
    (machine.folder / "work.sh").write_text(f"""
        echo "$1 $SLURMD_NODENAME" >>tries
        case $1-$(grep -c "$1" tries) in
            move-1) export CUDA_SIM_FAULTS=ecc@convolve ;;
            retry-1) export CUDA_SIM_COMPUTE_MODE=prohibited ;;
            stop-*) export CUDA_SIM_FAULTS=illegal-address@convolve ;;
        esac
        exec {nvcc("step.cu", archs=("80", "90"))} check""")
    script = f"""
        export PATH={CUDIAG.parent}:$PATH
        for story in move retry stop; do
            {ROOT}/scripts/with-sim -- sbatch {EXAMPLES}/resilient-job.sh sh work.sh $story
        done
        while [ "$(squeue -h)" ] && ((SECONDS < 200)); do
            for job in $(squeue -h -o '%i %r' | grep BeginTime | cut -d' ' -f1); do
                sleep 2 && scontrol update job=$job StartTime=now
            done
            sleep 0.3
        done
        srun -w old touch {tmp_path}/broken-old
        until sinfo -h -N -o '%N %T' | grep drain || ((SECONDS > 250)); do sleep 0.2; done
    """
    command = (*isolated(), PROGRAMS / "with_slurm.sh", tmp_path / "slurm", script)
    result = machine.run(*command, start="plain", sim=None, env={"NODE_CHECK": check})
    tries = [line.split() for line in (machine.folder / "tries").read_text().splitlines()]
    assert sorted(story for story, _ in tries) == ["move", "move", "retry", "retry", "stop"], result.stderr
    assert {node for story, node in tries if story == "move"} == {"old", "new"}
    assert [line.split()[0] for line in result.stdout.splitlines() if "drain" in line] == ["old"]
    assert "a reset of the GPU" in (tmp_path / "cudiag-doctor.log").read_text()

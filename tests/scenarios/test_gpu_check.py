"""scripts/gpu-check, on the simulator, so that it works the first time that it meets a GPU."""

import json
import subprocess
import sys

import pytest
from harness import CACHE, ROOT, need

pytestmark = pytest.mark.large
GPU_CHECK = ROOT / "scripts/gpu-check"
TWO_GPUS = "--gpus sm_90,sm_90"


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """Moved after it is packed, as it would be to another machine."""
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run([GPU_CHECK, "--bundle", folder / "packed"], check=True)
    return (folder / "packed").rename(folder / "moved here")


def check(machine, bundle, *options, sim=TWO_GPUS, **how):
    result = machine.run(GPU_CHECK, "--from", bundle, *options, start="plain", sim=sim, **how)
    written = json.loads((machine.folder / "gpu-check.json").read_text())
    assert {path.name for path in machine.folder.iterdir()} == {"gpu-check.json", written.get("specimens")} - {None}
    assert machine.records() == []
    return result, written


def named(written, status):
    return {one["name"] for one in written["checks"] if one["status"] == status}


def test_everything_passes_on_the_simulator_and_is_labelled_so(machine, bundle, tmp_path):
    need(CACHE / "torch-2.11.0")
    sanitizer = tmp_path / "compute-sanitizer"  # a stand-in, since the real one needs a GPU
    sanitizer.write_text('#!/bin/sh\nexec "$@"\n')
    sanitizer.chmod(0o755)
    options = ("--short", "--only", "^(?!job/)|job/ddp/bad")  # test_real_jobs.py runs them all
    result, written = check(machine, bundle, *options, env={"PATH": f"{tmp_path}:{machine.environment['PATH']}"})
    assert result.status == 0, result.stdout
    assert (written["label"], written["finished"]) == ("simulated", True)
    assert result.stdout.splitlines()[-1].startswith("simulated: ")
    # CuPy and JAX hold NVIDIA's static runtime, which does not start on the simulator.
    assert {name for name in named(written, "skipped") if not name.startswith(("cupy/", "jax/"))} == {
        "probe/hardware_errors_are_sticky",
        "probe/older_releases",
        "probe/mig_and_device_order",
    }
    assert {"selftest", "torch/label/async", "triton/triton/async", "job/ddp/bad/async"} < named(written, "passed")
    assert {"timing/async", "timing/async-every-8", "timing/async-every-64"} < named(written, "passed")
    assert {"specimen/core-dump", "shared/graph/async/dump", "triton/triton/async/dump"} < named(written, "passed")
    specimens = machine.folder / written["specimens"]
    assert "Assertion `" in (specimens / "assertion.txt").read_text()
    assert json.loads((specimens / "label.json").read_text())["label"] == "simulated"


def test_it_refuses_a_gpu_that_an_old_driver_shares_through_mps(machine, bundle):
    result, written = check(machine, bundle, sim="--driver 12.2 --mps")
    assert (result.status, written["checks"], "NVML lists 1 MPS client" in written["obstacle"]) == (2, [], True)


def test_a_job_is_skipped_without_its_packages(machine, bundle):
    command = ("env", "PATH=/nowhere", sys.executable, bundle / "check.py", "--only", "job/generate/bad/sync")
    machine.run(*command, start="plain")
    (skipped,) = json.loads((machine.folder / "gpu-check.json").read_text())["checks"]
    assert (skipped["status"], skipped["note"]) == ("skipped", "no Python here has torch and transformers")


def test_it_goes_on_past_failures(machine, bundle):
    sim = f"{TWO_GPUS} --quirk no-stream-writes"
    result, written = check(machine, bundle, "--only", "markers_stop|refusals|shared/address/a?sync$", sim=sim)
    assert result.status == 1
    assert named(written, "failed") == {"probe/markers_stop_at_a_fault_and_stay_readable", "shared/address/async"}
    assert named(written, "passed") == {"probe/refusals_are_not_sticky", "shared/address/sync"}


def test_the_bundle_is_small_and_needs_only_glibc_and_python(machine, bundle):
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 64_000_000
    for line in subprocess.check_output(["ldd", bundle / "bin/cudiag"], text=True).splitlines():
        assert "=>" not in line or str(bundle) in line or line.split(".")[0].strip() in ("libc", "libm")
    alone = machine.run("python3", bundle / "check.py", start="plain", sim="--gpus none")
    assert (alone.status, "no GPU answers" in alone.stderr) == (2, True)
    assert "cuInit failed with 100" in json.loads((machine.folder / "gpu-check.json").read_text())["obstacle"]

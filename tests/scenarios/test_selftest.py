"""`cudiag selftest`, on simulated GPUs that work and that do not."""

import re
import subprocess

import pytest
from fake_system import System
from harness import CUDIAG, ROOT, TOOLKIT

OLD_DRIVER = "--driver 12.2"  # it cannot say whether MPS is in use


def selftest(machine, sim="", **how):
    result = machine.run(CUDIAG, "selftest", start="plain", sim=sim, **how)
    assert (list(machine.folder.iterdir()), list(machine.temporary.iterdir())) == ([], [])
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines() if "|" in line]
    return result, {row[0]: row[1:] for row in rows}


def test_every_mode_is_checked_and_timed(machine):
    result, rows = selftest(machine, env={"CUDIAG_MODE": "off", "CUDIAG_DIR": machine.folder / "unused"})
    assert (result.status, result.stderr) == (0, "")
    assert rows["sync"][:2] == rows["async"][:2] == ["ok: exact", "ok: exact"]
    assert rows["off"][:2] == ["ok: exact", "ok: one of 3 suspects"]
    assert rows["--dump"][:2] == ["ok: exact, with thread"] * 2
    for name in ("without cudiag", "sync", "async", "off"):
        assert all(re.fullmatch(r"[\d.]+ us \([\d.]+x\)", cell) for cell in rows[name][2:])
    assert "This GPU is simulated" in result.stdout


def test_a_driver_without_markers_fails_async_alone(machine):
    result, rows = selftest(machine, "--quirk no-stream-writes")
    assert (result.status, rows["sync"][1], rows["async"][1]) == (1, "ok: exact", "FAILED: one of 3 suspects")
    assert "Do not rely on mode async here" in result.stdout


def test_without_a_gpu_it_says_why(machine):
    result, _ = selftest(machine, "--gpus none")
    assert (result.status, result.stdout) == (2, "")
    assert "there is no GPU to test: cuInit failed with CUDA_ERROR_NO_DEVICE" in result.stderr


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
def test_nvidias_assembler_accepts_the_kernels(tmp_path, arch):
    (ptx,) = re.findall(r'R"ptx\((.*)\)ptx"', (ROOT / "cli/selftest/kernels.hpp").read_text(), re.DOTALL)
    (tmp_path / "kernels.ptx").write_text(ptx)
    subprocess.run([TOOLKIT / "bin/ptxas", f"-arch={arch}", "kernels.ptx"], cwd=tmp_path, check=True)
    assert b"selftest_assert" in (tmp_path / "elf.o").read_bytes()


@pytest.mark.parametrize(
    ("sim", "files", "variables", "reason"),
    [
        ("--mps", {}, {}, "this GPU is shared through MPS"),
        (f"{OLD_DRIVER} --mps --held-by 7:other:1G", {}, {}, "NVML lists 2 MPS clients"),
        (f"{OLD_DRIVER} --mps --gpus sm_60", {}, {}, "process 4194000 is an MPS server"),
        (OLD_DRIVER, {"proc/88/comm": "nvidia-cuda-mps\n"}, {}, "process 88 is part of MPS"),
        (OLD_DRIVER, {"tmp/nvidia-mps/control": ""}, {}, "/tmp/nvidia-mps/control exists"),
        (OLD_DRIVER, {}, {"CUDA_MPS_PIPE_DIRECTORY": "/somewhere"}, "CUDA_MPS_PIPE_DIRECTORY is set"),
    ],
)
def test_it_plants_no_fault_where_mps_is_not_ruled_out(machine, tmp_path, sim, files, variables, reason):
    system = System(tmp_path / "root")
    for path, text in files.items():
        system.write(path, text)
    result, _ = selftest(machine, sim, env={**system.env, **variables})
    assert (result.status, result.stdout) == (2, "")
    assert reason in result.stderr


def test_an_old_driver_whose_nvml_is_silent_does_not_rule_out_mps(machine, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").touch()
    command = ("sh", "-c", 'LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" exec "$@"', tmp_path, CUDIAG, "selftest")
    result = machine.run(*command, start="plain", sim=OLD_DRIVER, env=System(tmp_path / "root").env)
    assert (result.status, "NVML does not list the GPU's processes" in result.stderr) == (2, True)


def test_a_gpu_without_mps_is_tested_on_an_old_driver(machine, tmp_path):
    system = System(tmp_path / "root").write("proc/88/comm", "python\n")
    result, rows = selftest(machine, f"{OLD_DRIVER} --held-by 7:other:1G", env=system.env)
    assert (result.status, rows["sync"][:2]) == (0, ["ok: exact", "ok: exact"])

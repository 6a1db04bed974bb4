"""NVIDIA's own libraries, as far as they go without a GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CACHE, PROGRAMS, ROOT, TOOLKIT, assert_origin, cxx, need, nvcc, older_runtime, real_library

HAS_DRIVER = "libcuda.so.1" in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
needs_no_driver = pytest.mark.skipif(HAS_DRIVER, reason="this machine has a driver")
needs_no_gpu = pytest.mark.skipif(Path("/proc/driver/nvidia/gpus").exists(), reason="this machine has a GPU")
COMPAT = CACHE / "cuda-compat/cuda-compat"


def on_path(*folders):
    return {"sim": None, "env": {"LD_LIBRARY_PATH": ":".join(map(str, [*folders, TOOLKIT / "lib64"]))}}


def real_blas():
    cublas = real_library("libcublas.so.13")
    return cxx("blas.cpp", cublas, TOOLKIT / "lib64/libcudart.so.13", f"-Wl,-rpath,{cublas.parent}")


@needs_no_driver
def test_no_driver_is_not_an_old_driver(machine, start):
    finding = machine.run(nvcc("failing_calls.cu"), "nothing", start=start, **on_path()).only_finding("driver-missing")
    assert_origin(finding, "failing_calls.cu", "start")
    assert finding["consequences"][0]["status"] == "cudaErrorInsufficientDriver"


@pytest.mark.parametrize("runtime", ["shared", "real-static"])
def test_the_toolkits_stub(machine, tmp_path, runtime):
    (tmp_path / "libcuda.so.1").symlink_to(need(TOOLKIT / "lib64/stubs/libcuda.so"))
    result = machine.run(nvcc("failing_calls.cu", runtime=runtime), "nothing", **on_path(tmp_path))
    assert result.only_finding("stub-driver")["facts"]["driver"] == str(tmp_path / "libcuda.so.1")


@pytest.mark.large
@needs_no_gpu
@pytest.mark.parametrize("runtime", ["shared", "real-static"])
def test_the_real_driver_with_no_device(machine, start, runtime):
    result = machine.run(nvcc("failing_calls.cu", runtime=runtime), "nothing", start=start, **on_path(need(COMPAT)))
    assert "status 100" in result.stderr
    finding = result.only_finding("no-visible-device")
    assert_origin(finding, "failing_calls.cu", "start")
    assert "CUDA_ERROR_NO_DEVICE) from cuInit" in finding["consequences"][0]["detail"]


@pytest.mark.large
@needs_no_driver
@pytest.mark.parametrize(("has_driver", "cause"), [(False, "driver-missing"), (True, "no-visible-device")])
def test_real_cublas(machine, has_driver, cause):
    result = machine.run(real_blas(), 8, **on_path(*([need(COMPAT)] if has_driver else [])))
    finding = result.only_finding(cause)
    assert_origin(finding, "blas.cpp", "create")
    assert finding["consequences"][0]["status"] == "CUBLAS_STATUS_NOT_INITIALIZED"


@pytest.mark.large
@pytest.mark.parametrize(("which", "text"), [("cudnn", "tensorDesc"), ("nccl", "NULL")])
def test_real_error_texts_reach_both_the_program_and_the_report(machine, which, text):
    path = real_library({"cudnn": "libcudnn.so.9", "nccl": "libnccl.so.2"}[which])
    command = (sys.executable, PROGRAMS / "library_messages.py", which, path)
    plain, watched = (machine.run(*command, start=start, sim=None) for start in ("plain", "preload"))
    assert text in plain.stdout
    assert (watched.status, watched.stdout) == (plain.status, plain.stdout)
    assert text in watched.only_finding("bad-library-argument")["evidence"][0]


def client(name):
    return need(
        CACHE / ("torch-2.11.0" if name == "triton" else "clients") / "bin/python"
    ), PROGRAMS / f"with_{name}.py"


@pytest.mark.large
@needs_no_gpu
@pytest.mark.parametrize("name", ["cupy", "jax", "numba", "cuda_python", "triton"])
def test_each_client_on_the_real_driver(machine, name):
    result = machine.run(*client(name), sim=None, env={"LD_LIBRARY_PATH": need(COMPAT)})
    assert_origin(result.only_finding("no-visible-device"), f"with_{name}.py", "start")


@pytest.mark.large
@pytest.mark.parametrize("name", ["numba", "cuda_python", "triton"])
def test_each_client_that_runs_on_the_simulator(machine, name):
    caches = {"TRITON_CACHE_DIR": machine.temporary / "triton"}
    machine.assert_healthy(machine.run(*client(name), env=caches))
    finding = machine.run(*client(name), sim="--fault illegal-address@culprit", env=caches).only_finding(
        "illegal-address"
    )
    assert_origin(finding, f"with_{name}.py", "launch")
    assert finding["origin"]["kernel"] == "culprit"


@pytest.mark.large
@pytest.mark.parametrize(
    "find",
    [
        lambda: need(COMPAT) / "libcuda.so.1",
        lambda: older_runtime(11) / "lib/libcudart.so.11.0",
        lambda: older_runtime(12) / "lib/libcudart.so.12",
        *(
            lambda name=name: real_library(name, CACHE / "torch-2.10.0")
            for name in ["libcublas.so.12", "libcublasLt.so.12"]
        ),
        *(
            lambda name=name: real_library(name)
            for name in ["libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13", "libcudnn.so.9", "libnccl.so.2"]
        ),
    ],
    ids=["driver", "cudart11", "cudart12", "cublas12", "lt12", "cudart13", "cublas13", "lt13", "cudnn9", "nccl"],
)
def test_the_table_knows_every_export(find):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", find()], text=True)
    exports = re.findall(r" [TW] ((?:__cu|cu|nccl)\w+)(?:@@\w+\.so\.(\S+))?", symbols)
    rows = [line.split("\t") for line in (ROOT / "api/functions.tsv").read_text().splitlines()]
    known = {(row[1], version.strip("-")) for row in rows for version in row[4].split(",")}
    assert len(exports) > 40
    assert set(exports) - known == set()


@pytest.mark.large
@needs_no_gpu
def test_the_real_driver_takes_the_settings_for_a_dump(machine):
    script = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
for attribute, value in [(1, ctypes.c_bool()), (7, ctypes.c_uint()), (5, ctypes.create_string_buffer(1024))]:
    size = ctypes.c_size_t(ctypes.sizeof(value))
    driver.cuCoredumpGetAttributeGlobal(attribute, ctypes.byref(value), ctypes.byref(size))
    print(value.value)
"""
    result = machine.run("python3", "-c", script, sim=None, flags=["--dump"], env={"LD_LIBRARY_PATH": need(COMPAT)})
    is_on, flags, file = result.stdout.splitlines()
    without_any_memory = 0b101111
    assert (is_on, int(flags), "WARNING" in result.stderr) == ("True", without_any_memory, False)
    assert file.startswith(f"b'{machine.temporary}/cudiag-")

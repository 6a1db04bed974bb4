"""Binaries with no code for the GPU: the framework's, an extension's and a program's own."""

import ast
import shutil
import sys

import pytest
from harness import PROGRAMS, TORCH_PYTHON, Machine, assert_origin, nvcc

CLASSIFIER = (TORCH_PYTHON, PROGRAMS / "classifier.py", 200)


def extension(arch):
    return nvcc("extension.cu", "-shared", "-Xcompiler=-fPIC", archs=[arch], name="intersect.so")


@pytest.fixture(scope="module")
def pytorch_archs(tmp_path_factory):
    machine, script = Machine(tmp_path_factory.mktemp("archs")), "import torch; print(torch.cuda.get_arch_list())"
    return ast.literal_eval(machine.run(TORCH_PYTHON, "-c", script, start="plain").stdout)


@pytest.mark.large
@pytest.mark.xdist_group("pytorch_archs")
@pytest.mark.parametrize(("gpu", "advice"), [("sm_110", "CUDA 13.0 or later"), ("sm_70", "whl/cu126")])
def test_pytorch_on_a_gpu_that_it_was_not_built_for(machine, start, gpu, advice, pytorch_archs):
    finding = machine.run(*CLASSIFIER, start=start, sim=f"--gpus {gpu}").only_finding("missing-arch")
    assert_origin(finding, "classifier.py", "forward")
    assert finding["facts"]["binary_archs"] == pytorch_archs
    assert finding["facts"]["device_arch"] == gpu
    assert finding["facts"]["binary"].endswith("torch/lib/libtorch_cuda.so")
    assert advice in finding["fixes"][0]


@pytest.mark.large
def test_pytorch_on_its_newest_gpu_is_healthy(machine, start):
    machine.assert_healthy(machine.run(*CLASSIFIER, start=start, sim="--gpus sm_120"))


def test_an_old_framework_on_an_a100_is_told_the_wheel(machine, tmp_path, start):
    package = tmp_path / "site-packages/torch"
    (package / "lib").mkdir(parents=True)
    (package / "version.py").write_text("__version__ = '1.10.0+cu102'\n")
    (package.parent / "torchvision-0.11.1.dist-info").mkdir()
    binary = shutil.copy(extension("75"), package / "lib/libtorch_cuda.so")
    script = f"import ctypes; ctypes.CDLL('{binary}').intersect_wrapper(None)"
    result = machine.run(sys.executable, "-c", script, start=start)
    finding = result.only_finding("missing-arch")
    assert finding["summary"].startswith("PyTorch 1.10.0+cu102 has no code")
    assert (finding["facts"]["binary_archs"], finding["facts"]["install"]) == (["sm_75"], "cu113")
    assert " torch==1.10.0 torchvision --index-url " in finding["fixes"][0]


@pytest.mark.large
def test_an_extension_in_spawned_children(machine, start):
    binary = extension("86")
    result = machine.run(TORCH_PYTHON, PROGRAMS / "spawns_extension.py", binary, start=start, sim="--gpus sm_75")
    assert "terminated with exit code 255" in result.stderr
    finding = result.only_finding("missing-arch")
    assert_origin(finding, "extension.cu", "launch")
    facts = finding["facts"]
    assert (facts["binary"], facts["binary_archs"], facts["device_arch"]) == (str(binary), ["sm_86"], "sm_75")
    assert 'TORCH_CUDA_ARCH_LIST="7.5"' in finding["fixes"][0]
    assert "-gencode arch=compute_75,code=sm_75" in finding["fixes"][1]
    assert finding["python_stack"][0]["function"] == "work"


@pytest.mark.large
def test_an_extension_built_for_the_gpu_is_healthy(machine, start):
    command = (TORCH_PYTHON, PROGRAMS / "spawns_extension.py", extension("75"))
    machine.assert_healthy(machine.run(*command, start=start, sim="--gpus sm_75"))


@pytest.mark.parametrize("runtime", ["shared", "static"])
def test_invalid_device_function_on_an_older_gpu(machine, start, runtime):
    program = nvcc("step.cu", archs=["86"], runtime=runtime)
    result = machine.run(program, "check", start=start, sim="--gpus sm_80 --quirk invalid-device-function")
    assert "cuda runtime error: invalid device function" in result.stderr
    finding = result.only_finding("missing-arch")
    assert_origin(finding, "step.cu", "prepare")
    assert (finding["facts"]["device_arch"], finding["facts"]["binary_archs"]) == ("sm_80", ["sm_86"])
    assert finding["confidence"] == "certain"


@pytest.mark.parametrize("flags", [[], ["-O2"]], ids=["plain", "optimised"])
def test_a_program_that_never_checks_is_told_that_its_kernel_never_ran(machine, start, flags):
    result = machine.run(nvcc("step.cu", *flags, archs=["86"]), start=start)
    assert result.status == 0
    assert_origin(result.only_finding("missing-arch"), "step.cu", "prepare")
    assert "`prepare` never ran, although the program exited with status 0" in result.stderr


@pytest.mark.parametrize("gpu", ["sm_80", "sm_86"])
def test_a_program_built_for_the_gpus_family_is_healthy(machine, start, gpu):
    machine.assert_healthy(machine.run(nvcc("step.cu"), "check", start=start, sim=f"--gpus {gpu}"))


def test_the_list_is_what_nvcc_was_asked_for(machine):
    program = nvcc("step.cu", "-gencode=arch=compute_120,code=compute_120", archs=["90a", "100f"])
    finding = machine.run(program).only_finding("missing-arch")
    assert finding["facts"]["binary_archs"] == ["sm_90a", "sm_100f", "compute_120"]

"""`cudiag doctor`: the machine, and the binaries of an environment."""

import os
import subprocess
import sys

import pytest
from fake_system import VERSION, System, install_driver, text_of
from harness import CACHE, CUDIAG, NVIDIA, SIM, TOOLKIT, cxx, library, need, nvcc
from report_schema import validated
from test_archs import compiled, on_terminal
from test_gpu_state import FELL_OFF
from test_libraries import provider, put, sparse_and_links, user, with_ptx_version
from test_missing_arch import extension
from test_real_libraries import COMPAT, needs_no_driver, needs_no_gpu


@pytest.fixture
def system(tmp_path):
    return System(tmp_path / "root")


@pytest.fixture
def python(tmp_path):
    """An empty environment."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "an env"], check=True)
    return tmp_path / "an env/bin/python"


@pytest.fixture
def site(python):
    return next(python.parents[1].glob("lib/python*/site-packages"))


@pytest.fixture
def doctor(machine, system, python):
    def run(*arguments, sim="", **env):
        env = {**system.env, "PATH": f"{python.parent}:{os.environ['PATH']}", **env}
        result = machine.run(CUDIAG, "doctor", "--format", "json", *arguments, start="plain", sim=sim, env=env)
        assert (result.status, result.stderr) == (0, "")
        return validated(result.stdout)

    return run


def causes(report):
    return [finding["cause"] for finding in report["findings"]]


def verdicts(report):
    return {os.path.basename(binary["path"]): binary["runs_on"] for binary in report["binaries"]}


def test_the_table(machine, system, python, site):
    put(extension("80"), site / "geometry")
    sim = "--gpus sm_80,sm_75,sm_90 --held-by 7:other:1G@2"
    env = {**system.env, "CUDA_VISIBLE_DEVICES": "2,0"}
    result = machine.run(CUDIAG, "doctor", "--check", "--python", python, start="plain", sim=sim, env=env)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    for line in [
        "checked runs on sm_90 runs on sm_80 found",
        f"driver {VERSION}, up to CUDA 13.0, {SIM}/libcuda.so.1",
        "CUDA_VISIBLE_DEVICES 2,0",
        "GPU 1 Simulated sm_75, sm_75, 8.00 GiB, not visible",
        "GPU 2 Simulated sm_90, sm_90, 8.00 GiB, cuda:0, 1.00 GiB held by 1 process",
        "geometry: intersect.so NO yes sm_80",
        "cudiag: error[missing-arch]: intersect.so has no code for this GPU (Simulated sm_90, sm_90)",
    ]:
        assert line in lines, result.stdout
    assert "-gencode arch=compute_90,code=sm_90" in result.stdout
    assert (result.status, list(machine.folder.iterdir())) == (1, [])


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_sound_machine(machine, system, form):
    command = (CUDIAG, "doctor", "--check", "--format", form, nvcc("step.cu"))
    result = machine.run(*command, start="plain", sim="--held-by 7:other:1G", env=system.env)
    assert (result.status, "no problem was found" in result.stdout, "sm_80" in result.stdout) == (0, True, True)


@pytest.mark.parametrize(
    ("sim", "env", "cause", "words"),
    [
        ("--gpus none", {}, "no-visible-device", "reports 0 GPUs"),
        ("", {"CUDA_VISIBLE_DEVICES": ""}, "no-visible-device", "hides every GPU"),
        ("", {"CUDA_VISIBLE_DEVICES": "0,0"}, "visible-devices-invalid", "names a GPU twice"),
        ("", {"CUDA_VISIBLE_DEVICES": "0,1"}, "visible-devices-invalid", "export CUDA_VISIBLE_DEVICES=0"),
        ("--compute-mode exclusive --held-by 7:other:1G", {}, "device-busy", "process 7 (other)"),
        ("--driver-state mismatched", {}, "driver-mismatch", f"kernel module is version {VERSION}"),
        ("--driver-state no-fabric", {}, "driver-not-ready", "nvidia-fabricmanager"),
        ("--driver-state crashing", {}, "driver-not-ready", "crashed in cuInit"),
        ("--driver-state lost-gpu", {}, "hardware-fault", "GPU 0 no longer answers"),
        ("--ecc-errors 3", {}, "hardware-fault", "3 uncorrected ECC errors"),
    ],
)
def test_a_flawed_machine(doctor, sim, env, cause, words):
    report = doctor(sim=sim, **env)
    assert causes(report) == [cause]
    assert words in text_of(report["findings"][0])


def test_a_driver_that_hangs_is_left_and_the_rest_is_still_checked(doctor):
    report = doctor("--timeout", 1, nvcc("step.cu"), sim="--driver-state hanging")
    assert causes(report) == ["driver-not-ready"]
    assert report["findings"][0]["summary"] == "the driver did not return from cuInit within 1 second"
    assert report["binaries"][0]["cubin"] == ["sm_80"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-DWHEN_LOADED=for (;;) pause()"], "did not return from loading libcuda.so.1"),
        (['-DWHEN_LOADED=puts("noise"), fflush(stdout), abort()'], "signal 6"),
        (["-DWHEN_LOADED=exit(0)"], "crashed in loading libcuda.so.1"),
        (["-DWHEN_LOADED="], "lacks the driver's functions"),
        (None, "file too short"),
    ],
)
def test_a_broken_driver_file(doctor, tmp_path, flags, words):
    (tmp_path / "libcuda.so.1").write_bytes(library("broken_driver.cpp", *flags).read_bytes() if flags else b"")
    report = doctor("--timeout", 2, sim=None, LD_LIBRARY_PATH=tmp_path)
    assert causes(report) == ["driver-not-ready"]
    assert words in text_of(report["findings"][0])


def test_waiting_shows_on_a_terminal(machine, python):
    how = machine.prepare([CUDIAG, "doctor", "--timeout", 2, "--python", python], "plain", sim="--driver-state hanging")
    shown = on_terminal(how["args"], env={**how["env"], "TERM": "xterm"})
    assert ("waiting for the driver" in shown, shown.endswith("\r\x1b[K")) == (True, True)


def test_an_xid_in_the_log(doctor, system):
    system.log("NVRM: Xid (PCI:0000:01:00): 31, pid=1, MMU Fault", seconds_ago=5)
    assert causes(doctor()) == []
    system.log(FELL_OFF, seconds_ago=5)
    (finding,) = doctor()["findings"]
    assert (finding["cause"], finding["confidence"], finding["facts"]["xid"]) == ("hardware-fault", "possible", 79)


@needs_no_driver
def test_no_driver_and_the_stub(doctor, tmp_path):
    assert causes(doctor(sim=None)) == ["driver-missing"]
    (tmp_path / "libcuda.so.1").symlink_to(need(TOOLKIT / "lib64/stubs/libcuda.so"))
    real = install_driver(tmp_path / "driver", VERSION)
    (finding,) = doctor(sim=None, LD_LIBRARY_PATH=f"{tmp_path}:{real}")["findings"]
    assert (finding["cause"], finding["facts"]["path_entry"]) == ("stub-driver", str(tmp_path))


@pytest.mark.large
@needs_no_gpu
def test_the_real_driver_with_no_device(doctor):
    report = doctor(sim=None, LD_LIBRARY_PATH=need(COMPAT))
    assert causes(report) == ["no-visible-device"]
    assert report["machine"]["driver"]["version"] == (COMPAT / "libcuda.so.1").resolve().name.split(".so.")[1]


def test_a_driver_too_old_for_the_runtime_inside_a_program(doctor):
    program = nvcc("step.cu", "-Xlinker=--strip-all", runtime="real-static")
    (finding,) = doctor(program, sim="--driver 12.4")["findings"]
    assert (finding["cause"], finding["facts"]["runtime_major"]) == ("driver-too-old", 13)
    assert causes(doctor(program)) == []


def test_a_driver_too_old_for_a_program_or_its_ptx(doctor, tmp_path):
    (finding,) = doctor(nvcc("step.cu"), sim="--driver 12.2")["findings"]
    assert (finding["cause"], finding["facts"]["runtime_major"]) == ("driver-too-old", 13)
    later = with_ptx_version(tmp_path, 2, archs=["75"])
    assert causes(doctor(later)) == ["ptx-too-new"]
    assert verdicts(doctor(later, sim="--driver 13.2 --gpus sm_75,sm_80")) == {"step": {"sm_75": "yes", "sm_80": "ptx"}}


def test_arch_answers_without_touching_the_driver(doctor):
    report = doctor("--arch", "sm_86", "--arch", "7.5,sm_90a", nvcc("step.cu"), sim="--driver-state hanging")
    assert verdicts(report) == {"step": {"sm_86": "yes", "sm_75": "no", "sm_90": "no"}}
    assert [finding["facts"]["device_arch"] for finding in report["findings"]] == ["sm_75", "sm_90"]
    assert (report["findings"][0]["facts"]["binary_archs"], "machine" in report) == (["sm_80"], False)


def test_only_code_with_kernels_counts(doctor, tmp_path):
    """nvcc's link step adds an empty cubin for its default target, sm_75."""
    object_file = nvcc("extension.cu", "-Xcompiler=-fPIC", "-c", archs=["90"], name="extension.o")
    linked = tmp_path / "linked.so"
    subprocess.run([TOOLKIT / "bin/nvcc", "-cudart=shared", "-shared", object_file, "-o", linked], check=True)
    assert verdicts(doctor("--arch", "sm_75,sm_90", linked)) == {"linked.so": {"sm_75": "no", "sm_90": "yes"}}


def test_a_program_with_one_source_file_built_for_another_gpu(doctor, tmp_path):
    mixed = tmp_path / "mixed.fatbin"
    mixed.write_bytes(
        b"".join(compiled("-fatbin", f"-gencode=arch=compute_{n},code=sm_{n}").read_bytes() for n in (80, 90))
    )
    (finding,) = doctor(mixed)["findings"]
    assert (finding["confidence"], finding["facts"]["binary_archs"]) == ("likely", ["sm_90"])
    assert finding["evidence"][0].startswith("1 of the 2 fat binaries")


def test_a_programs_own_library_is_checked_too(doctor):
    kernels = extension("75")
    program = cxx(
        "stand_in.cpp",
        "-DPROGRAM",
        "-DCALLS=intersect_wrapper",
        f"-L{kernels.parent}",
        "-l:intersect.so",
        f"-Wl,-rpath-link,{SIM}",
    )
    (finding,) = doctor(program, LD_LIBRARY_PATH=kernels.parent)["findings"]
    assert (finding["cause"], finding["facts"]["binary"]) == ("missing-arch", str(kernels))


def test_an_environment_with_variants_links_and_damage(doctor, site, tmp_path):
    for arch, name in [("75", "libq_cuda118.so"), ("80", "libq_cuda130.so")]:
        put(extension(arch), site / "quantise").rename(site / "quantise" / name)
    put(extension("90a"), site / "quantise").rename(site / "quantise/hopper.so")
    put(extension("75"), tmp_path / "checkout/mine")
    (site / "mine.pth").write_text(str(tmp_path / "checkout"))
    (site / "quantise/loop").symlink_to(site)
    (site / "cut.so").write_bytes(extension("80").read_bytes()[:5000])
    (site / "script.so").write_text("INPUT(libc.so.6)\n")
    report = doctor()
    assert [finding["facts"]["binary"] for finding in report["findings"]] == [
        str(tmp_path / "checkout/mine/intersect.so")
    ]
    assert len(report["binaries"]) == 4
    cut, hopper = report["notes"]
    assert ("cut.so was not checked: the file is cut short" in cut, hopper.startswith("hopper.so")) == (True, True)


def test_libraries_of_an_environment(doctor, site, tmp_path):
    _, _, old = sparse_and_links(site, tmp_path)
    cudnn = provider("libcudnn.so.7", "cudnnGetVersion")
    put(user(cudnn, "cudnnGetVersion"), site / "vision")
    report = doctor("--arch", "sm_80", sim=None, LD_LIBRARY_PATH=old.parent)
    found = {finding["cause"]: finding["facts"]["library"] for finding in report["findings"]}
    assert found == {"library-mismatch": "libnvJitLink.so.12", "library-missing": "libcudnn.so.7"}
    put(cudnn, site / "nvidia/cudnn/lib")
    assert causes(doctor("--arch", "sm_80", sim=None)) == []


def test_a_library_off_the_path_matters_less_for_another_machine(doctor, system):
    runtime = put(SIM / "libcudart.so.13", system.root / "usr/local/cuda-13.0/lib64")
    report = doctor("--arch", "sm_80", nvcc("step.cu"), sim=None)
    assert (causes(report), str(runtime) in report["notes"][0]) == ([], True)
    assert "library-missing" in causes(doctor(nvcc("step.cu"), sim=None))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--arch", "a100"], "--arch must be like sm_80"),
        (["--arch", ""], "--arch must be like sm_80"),
        (["--timeout", "soon"], "--timeout must be from 1"),
        (["--python", "/nowhere/python"], "cannot ask /nowhere/python for its packages: No such file"),
        (["--python", "/bin/true"], "did not answer as Python does"),
        ([__file__], "is not an executable"),
    ],
)
def test_bad_usage(machine, arguments, words):
    result = machine.cudiag("doctor", *arguments)
    assert (result.status, result.stdout, words in result.stderr) == (2, "", True), result.stderr


@pytest.mark.large
def test_pytorch_on_a_login_node(doctor):
    fitting = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_100", "sm_120"]
    report = doctor("--python", need(NVIDIA) / "bin/python", "--arch", ",".join([*fitting, "sm_70"]), sim=None)
    assert verdicts(report)["libtorch_cuda.so"] == {**dict.fromkeys(fitting, "yes"), "sm_70": "no"}
    (finding,) = report["findings"]
    assert finding["facts"]["binary"].endswith("torch/lib/libtorch_cuda.so")
    assert (finding["facts"]["device_arch"], finding["facts"]["install"]) == ("sm_70", "cu126")


@pytest.mark.large
def test_pytorch_with_an_older_driver(doctor):
    (finding,) = doctor("--python", need(NVIDIA), sim="--driver 12.4")["findings"]
    assert (finding["cause"], finding["facts"]["install"]) == ("driver-too-old", "cu128")


@pytest.mark.large
@pytest.mark.parametrize("environment", ["torch-2.11.0", "torch-2.10.0", "clients"])
def test_sound_environments(doctor, environment):
    report = doctor("--python", need(CACHE / environment), sim="--gpus sm_80,sm_90")
    assert (causes(report), len(report["binaries"]) > 5) == ([], True)

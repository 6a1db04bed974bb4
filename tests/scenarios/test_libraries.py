"""Libraries that are missing or clash, PTX that is too new, and data types that the GPU lacks."""

import json
import shutil
import sys

import pytest
from fake_system import System, text_of
from harness import PROGRAMS, SIM, TORCH_PYTHON, assert_origin, cxx, library, nvcc

LOADS = (sys.executable, PROGRAMS / "loads.py")
OLD, NEW = "__nvJitLinkCreate_12_0", "__nvJitLinkComplete_12_4"
BF16, FLOAT, COMPLEX = 14, 0, 4


def provider(soname, symbol, result=0, versioned=True):
    flags = [
        f"-DDEFINES={symbol}",
        f"-DRESULT={result}",
        f"-Wl,-soname,{soname}",
        *["-Wl,--default-symver"] * versioned,
    ]
    return library("stand_in.cpp", *flags, name=soname)


def user(of, symbol, *flags, name="extension.so"):
    return library("stand_in.cpp", f"-DCALLS={symbol}", of, "-Wl,-z,now", *flags, name=name)


def put(file, folder, version=None):
    folder.mkdir(parents=True, exist_ok=True)
    if version is None:
        return folder / shutil.copy(file, folder)
    real = shutil.copy(file, folder / f"{file.name.split('.so')[0]}.so.{version}")
    (folder / file.name).symlink_to(real)
    return folder / file.name


@pytest.fixture
def run(machine, tmp_path):
    """With no simulator, and none of this machine's toolkits."""
    system = System(tmp_path / "root")
    return lambda *command, start="run", **env: machine.run(*command, start=start, sim=None, env={**system.env, **env})


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site-packages"


def test_a_library_that_is_installed_where_the_loader_does_not_look(run, site, start):
    cudnn = put(provider("libcudnn.so.7", "cudnnGetVersion"), site / "nvidia/cudnn/lib")
    script = put(PROGRAMS / "loads.py", site / "tool")
    finding = run(sys.executable, script, "libcudnn.so.7", start=start).only_finding("library-missing")
    assert_origin(finding, "loads.py", "load")
    assert (finding["facts"]["library"], finding["facts"]["found"]) == ("libcudnn.so.7", str(cudnn))
    assert finding["confidence"] == {"run": "certain", "preload": "likely"}[start]
    assert f"export LD_LIBRARY_PATH={cudnn.parent}$" in finding["fixes"][0]


def test_a_program_that_cannot_even_start(run, tmp_path):
    program = cxx("stand_in.cpp", "-DPROGRAM", "-DCALLS=cudaFree", provider("libcudart.so.10.2", "cudaFree"))
    other = put(provider("libcudart.so.12", "cudaFree"), tmp_path / "cuda 12")
    result = run(program, LD_LIBRARY_PATH=other.parent)
    finding = result.only_finding("library-missing")
    assert (result.status, finding["facts"]["binary"]) == (127, str(program))
    assert finding["evidence"][:2] == [
        f"it is not in {other.parent}, nor in the system's library folders",
        f"only other versions are installed: {other}",
    ]


@pytest.mark.parametrize("status", [0, 3])
def test_a_library_that_the_program_did_without(machine, run, tmp_path, start, status):
    fallback = put(provider("libnvrtc.so.12", "nvrtcVersion"), tmp_path / "lib")
    plain, watched = (run(*LOADS, "libnvrtc.so.7", fallback, status, start=how) for how in ("plain", start))
    assert "libnvrtc.so.7: cannot open" in plain.stdout
    assert (watched.status, watched.stdout, watched.shown, machine.records()) == (status, plain.stdout, [], [])


def test_a_missing_library_that_is_not_cudas(run, start):
    assert run(*LOADS, "libcurl.so.99", start=start).shown == []


def sparse_and_links(site, tmp_path):
    """cuSPARSE as its wheel links it, the nvJitLink of that wheel, and an older toolkit's."""
    new = provider("libnvJitLink.so.12", NEW)
    sparse = user(new, NEW, "-Wl,-rpath,$ORIGIN/../../nvjitlink/lib", name="libcusparse.so.12")
    old = put(provider("libnvJitLink.so.12", OLD), tmp_path / "cuda-12.1/lib64", "12.1.105")
    return put(sparse, site / "nvidia/cusparse/lib"), put(new, site / "nvidia/nvjitlink/lib"), old


def test_an_older_toolkit_on_the_path_beats_the_wheels_own(run, site, tmp_path, start):
    sparse, new, old = sparse_and_links(site, tmp_path)
    finding = run(*LOADS, sparse, start=start, LD_LIBRARY_PATH=old.parent).only_finding("library-mismatch")
    facts = finding["facts"]
    assert (facts["symbol"], facts["loaded"], facts["found"]) == (NEW, str(old), str(new))
    assert f"{old} (12.1.105) is taken because LD_LIBRARY_PATH has {old.parent}" in finding["evidence"]
    assert finding["fixes"] == ["take that entry out: unset LD_LIBRARY_PATH"]


def test_an_older_toolkit_off_the_path_is_harmless(machine, run, site, tmp_path):
    sparse, _, old = sparse_and_links(site, tmp_path)
    result = run(*LOADS, sparse, start="preload", CUDA_HOME=old.parent.parent)
    machine.assert_healthy(result)


def test_an_old_nccl(run, tmp_path):
    extension = user(provider("libnccl.so.2", "ncclOfTheFuture", versioned=False), "ncclOfTheFuture")
    old = put(provider("libnccl.so.2", "ncclCommAbort", versioned=False), tmp_path / "lib")
    facts = run(*LOADS, extension, LD_LIBRARY_PATH=old.parent).only_finding("library-mismatch")["facts"]
    assert (facts["library"], facts["symbol"], facts["loaded"]) == ("libnccl.so.2", "ncclOfTheFuture", str(old))


def test_an_old_nccl_that_lacks_a_function_which_the_shim_has(run, tmp_path):
    new = provider("libnccl.so.2", "ncclCommRegister", versioned=False)
    old = put(provider("libnccl.so.2", "ncclCommAbort", versioned=False), tmp_path / "lib")
    program = cxx("stand_in.cpp", "-DPROGRAM", "-DCALLS=ncclCommRegister", new)
    finding = run(program, LD_LIBRARY_PATH=old.parent).only_finding("library-mismatch")
    assert_origin(finding, "stand_in.cpp", "call")
    assert (finding["facts"]["symbol"], finding["facts"]["loaded"]) == ("ncclCommRegister", str(old))


@pytest.mark.parametrize(("version", "cause"), [("9.1.0", "library-mismatch"), ("9.10.2", None)])
def test_parts_of_cudnn_from_two_places(run, tmp_path, version, cause):
    not_initialised = 1001
    graph, main = provider("libcudnn_graph.so.9", "part"), provider("libcudnn.so.9", "cudnnCreate", not_initialised)
    linking = ["-Wl,--no-as-needed", main, graph, "-Wl,--disable-new-dtags,-rpath,$ORIGIN"]  # beats the simulator's
    program = put(cxx("stand_in.cpp", "-DPROGRAM", "-DCALLS=cudnnCreate", *linking), tmp_path / "app")
    put(main, tmp_path / "app", "9.10.2")
    other = put(graph, tmp_path / "other", version)
    result = run(program, LD_LIBRARY_PATH=f"{other.parent}:{SIM}", LD_PRELOAD="libcuda.so.1")
    if cause is None:
        assert (result.status, "library-mismatch" in result.shown) == (1, False)
        return
    finding = result.only_finding(cause)
    assert_origin(finding, "stand_in.cpp", "call")
    assert finding["summary"] == "the parts of cuDNN come from two releases, 9.10.2 and 9.1.0"
    assert finding["fixes"] == [f"take that entry out: export LD_LIBRARY_PATH={SIM}"]


def with_ptx_version(tmp_path, minor, archs):
    """Stands for a program of a later toolkit: the version in each PTX image's header is raised from 9.0."""
    program = nvcc("step.cu", "-gencode=arch=compute_75,code=compute_75", archs=archs)
    header = b"\x00\x00\x09\x00" + (75).to_bytes(4, "little")
    assert header in program.read_bytes()
    later = put(program, tmp_path / "later")
    later.write_bytes(program.read_bytes().replace(header, bytes([minor]) + header[1:]))
    return later


def test_ptx_from_a_later_toolkit(machine, tmp_path, start):
    program = with_ptx_version(tmp_path, 2, archs=["75"])
    finding = machine.run(program, "check", start=start).only_finding("ptx-too-new")
    assert_origin(finding, "step.cu", "prepare")
    facts = finding["facts"]
    assert (facts["ptx_version"], facts["driver_ptx"], facts["toolkit"]) == ("9.2", "9.0", "13.2")
    assert "-gencode arch=compute_80,code=sm_80" in finding["fixes"][0]
    assert "driver 595 or later" in text_of(finding)


@pytest.mark.parametrize("sim", ["--gpus sm_75", "--driver 13.2"])
def test_later_ptx_with_machine_code_or_a_later_driver(machine, tmp_path, sim):
    machine.assert_healthy(machine.run(with_ptx_version(tmp_path, 2, archs=["75"]), "check", sim=sim))


def product():
    return cxx("typed_product.cpp", SIM / "libcublas.so.13", SIM / "libcudart.so.13")


def test_bfloat16_on_a_gpu_without_it(machine, start):
    finding = machine.run(product(), BF16, BF16, start=start, sim="--gpus sm_75").only_finding("unsupported-dtype")
    assert_origin(finding, "typed_product.cpp", "multiply")
    expected = {"dtype": "bfloat16", "device_arch": "sm_75", "needs_arch": "sm_80"}
    assert (finding["confidence"], finding["facts"]) == ("certain", expected)


@pytest.mark.large
def test_bfloat16_in_pytorch(machine):
    script = "import torch; x = torch.empty(8, 8, dtype=torch.bfloat16, device='cuda'); x @ x"
    finding = machine.run(TORCH_PYTHON, "-c", script, sim="--gpus sm_75").only_finding("unsupported-dtype")
    assert (finding["facts"]["dtype"], finding["fixes"][0][:17]) == ("bfloat16", "use torch.float16")


def test_bfloat16_on_a_gpu_with_it_and_a_mix_that_no_gpu_takes(machine):
    machine.assert_healthy(machine.run(product(), BF16, BF16, sim="--gpus sm_80"))
    result = machine.run(product(), COMPLEX, FLOAT, sim="--gpus sm_75")
    assert "CUBLAS_STATUS_NOT_SUPPORTED" in json.dumps(result.findings)
    assert "unsupported-dtype" not in result.shown

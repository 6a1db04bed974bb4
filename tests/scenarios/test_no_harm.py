"""A healthy program behaves as it does without cudiag."""

import os
import re
import signal
import subprocess
import sys

import pytest
from harness import PROGRAMS, ROOT, SHIM, SIM, TOOLKIT, TORCH_PYTHON, assert_origin, cxx, library, nvcc

FAULT = "--fault illegal-address@culprit"


def assert_unchanged(machine, *command, **how):
    plain, watched = (machine.run(*command, start=start, **how) for start in ("plain", "preload"))
    assert plain.status == 0, plain.stderr
    assert watched == plain
    assert machine.records() == []
    return plain


def test_arguments_errno_dlerror_probes_and_exceptions(machine):
    result = assert_unchanged(machine, cxx("odd_calls.cpp", library("odd_library.cpp")), sim=None)
    assert "1 2 3 4 5 6 7 8 9 10 11 0.5 12 13 0.25 14 15\n2 AZ 1\n" in result.stdout
    assert "[mode must not be negative] [libabsent.so: cannot open" in result.stdout
    assert "cudaMalloc 1 absent" in result.stdout


def test_another_interposer_keeps_its_place(machine):
    env = {"LD_PRELOAD": library("next_puts.cpp")}
    result = assert_unchanged(machine, nvcc("busy_process.cu"), "nothing", env=env)
    assert "[wrapped] device 7" in result.stdout
    assert result.stdout.endswith("[wrapped] done\n")


@pytest.mark.parametrize(
    "script",
    [
        "for word in a b; do (echo $word | tr a-z A-Z); done; ls /proc/self/fd; kill -l 6",
        "git init -q repository && cd repository && echo text > file && git add file && git write-tree",
        "echo 'int main() { return 0; }' | gcc -x c -o program - && ./program",
        "echo 'project(p C)' > CMakeLists.txt && rm -rf out && cmake -Wno-dev -B out > /dev/null && ls out",
    ],
)
def test_everyday_tools(machine, script):
    assert_unchanged(machine, "bash", "-c", script, sim=None)


@pytest.mark.large
def test_data_loader_workers(machine):
    assert assert_unchanged(machine, TORCH_PYTHON, PROGRAMS / "data_loader.py").stdout == "496.0\n"


def test_descriptors_and_all_signal_handlers_but_one_are_left_alone(machine):
    script = (
        "import ctypes, os; runtime = ctypes.CDLL('libcudart.so.13');"
        "runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 4);"
        "print(os.listdir('/proc/self/fd'), os.listdir('/proc/self/task') == [str(os.getpid())]);"
        "masks = [int(line.split()[1], 16) for line in open('/proc/self/status') if line[:6] in ('SigCgt', 'SigBlk')];"
        f"print(masks[0], masks[1] & ~{1 << (signal.SIGSEGV - 1)})"
    )
    assert "True" in assert_unchanged(machine, sys.executable, "-c", script).stdout


def test_it_never_initialises_cuda_or_makes_a_context(machine):
    assert_unchanged(machine, cxx("no_context.cpp", SIM / "libcuda.so.1"))


def test_it_does_not_wait_for_the_gil(machine):
    result = machine.run(sys.executable, PROGRAMS / "holds_gil.py", library("holds_gil.cpp", SIM / "libcudart.so.13"))
    assert result.only_finding("bad-device-ordinal")["python_stack"][0]["function"] == "worker"


def test_its_waits_spare_even_a_capture_that_it_did_not_see_begin(machine):
    machine.assert_healthy(machine.run(nvcc("unseen_capture.cu"), mode="sync"))


def test_a_graph_that_is_captured_again_gains_nothing(machine, mode):
    machine.assert_healthy(machine.run(nvcc("recapture.cu"), mode=mode, sim="--driver 13.3"))


def test_a_hook_with_no_target_returns_an_error(machine):
    assert machine.run(cxx("weak_reference.cpp"), start="preload", sim=None).status == 3


def test_unloading_a_runtime(machine):
    # NVIDIA's runtime, because the simulator's is C++ that cannot be unloaded.
    plugin = library("plugin.cpp", TOOLKIT / "lib64/libcudart.so.13", f"-Wl,-rpath,{TOOLKIT}/lib64")
    assert assert_unchanged(machine, cxx("reloads.cpp"), plugin, sim=None).stdout.count("still loaded: 0") == 4


@pytest.mark.parametrize("case", ["threads", "fork", "exec", "destructors", "reset", "streams"])
def test_a_busy_process(machine, mode, case):
    result = machine.run(nvcc("busy_process.cu"), case, mode=mode)
    machine.assert_healthy(result)
    assert result.stdout == "done\n"


@pytest.mark.parametrize(("case", "deadlines"), [("host", 1), ("two-gpus", 1), ("nccl-kernel", 0), ("nccl-call", 0)])
def test_kernels_that_wait_for_the_host_cannot_deadlock(machine, mode, case, deadlines):
    program = nvcc("waiting_kernels.cu", "-Xlinker", library("nccl_group.cpp"))
    result = machine.run(
        program, case, mode=mode, sim="--gpus sm_80,sm_80 --spin spin", env={"CUDIAG_DEADLINE_MS": 1000}
    )
    machine.assert_healthy(result)
    assert int(result.stdout) == (deadlines if mode == "sync" else 0)


@pytest.mark.parametrize("obstacle", ["TMPDIR=/proc", "ulimit -f 0", "ulimit -f 64"])
def test_with_no_room_on_disk_the_diagnosis_still_comes(machine, start, obstacle):
    how = machine.prepare([nvcc("endings.cu"), "_exit"], start=start, sim=FAULT)
    how["args"] = ["bash", "-c", f'{obstacle}; exec "$@"', "-", *how["args"]]
    done = subprocess.run(**how, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (3, "past the fault\n")
    assert done.stderr.count("cudiag: error[illegal-address]") == 1
    assert machine.records() == []


def test_a_full_disk(machine):
    mount = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64k none "$TMPDIR" && "$@"',
        "-",
    ]
    if machine.run(*mount, "true", start="plain", sim=None).status != 0:
        pytest.skip("this user cannot mount a small file system")
    how = machine.prepare([nvcc("endings.cu"), "return"], sim=FAULT)
    assert subprocess.run(**{**how, "args": mount + how["args"]}, timeout=60).returncode == 0
    assert_origin(machine.findings()[0], "endings.cu", "culprit")


def test_with_no_memory_it_says_one_line_and_turns_off(machine):
    script = (
        "import ctypes, resource; runtime = ctypes.CDLL('libcudart.so.13'); ctypes.CDLL('libcuda.so.1');"
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize();"
        "resource.setrlimit(resource.RLIMIT_AS, (size + (3 << 20),) * 2);"
        "print([runtime.cudaSetDevice(device) for device in (0, 5, 0)])"
    )
    result = machine.run(sys.executable, "-c", script, start="preload")
    assert (result.status, result.stdout) == (0, "[0, 101, 0]\n")
    assert result.stderr == "cudiag: there is no memory for a record, so this process is not watched\n"


@pytest.mark.large
def test_memory_does_not_grow_with_launches(machine):
    def peak_kilobytes(launches):
        process = subprocess.Popen(**machine.prepare([nvcc("endings.cu"), "return", launches], start="preload"))
        return os.wait4(process.pid, 0)[2].ru_maxrss

    assert peak_kilobytes(400_000) - peak_kilobytes(40_000) < 1024


def test_it_exports_the_hooks_alone_and_needs_only_glibc():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", SHIM], text=True)
    exported = {name.partition("@")[0] for name in re.findall(r" [TWDBVRiu] (\S+)", symbols)}
    rows = [line.split("\t") for line in (ROOT / "api/functions.tsv").read_text().splitlines()]
    others = {"__cudaRegisterFatBinary", "__cudaRegisterFunction", "cudnnGetLastErrorString"}
    libc = {"dlsym", "dlerror", "dlclose", "dladdr", "_exit", "_Exit", "__asan_default_options"}
    assert exported == {row[1] for row in rows if row[2] == "status"} | others | libc
    needed = re.findall(r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", SHIM], text=True))
    assert all(re.match(r"lib(c|dl|pthread)\.so|ld-linux", name) for name in needed), needed

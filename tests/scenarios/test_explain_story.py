"""`explain` finds how a job ended, asks what led there, and fits its fix to the program and the system."""

import re
import subprocess
from random import Random

import pytest
from explainer import findings_in
from harness import CUDIAG
from log_forms import SAVED
from test_explain_rules import CASES

NO_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 23.69 GiB total capacity; "
    "21.10 GiB already allocated; 1.02 GiB free; 21.40 GiB reserved in total by PyTorch)\n"
)
ADDRESS = "RuntimeError: CUDA error: an illegal memory access was encountered\n"
OLD_DRIVER = "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 11040).\n"
REMARK = "ERROR [attention.py:40] fast attention is only supported on GPUs with compute capability 8.0\n"
LOST = "[rank0]: ncclRemoteError: A call failed possibly due to a network error or a remote process exiting.\n"
LINK = "[rank0]: NET/IB : Got completion from peer 192.0.2.9<5100> with error 12, opcode 0, len 0, vendor err 129\n"
TIMEOUT = "[rank0]:[E] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=77, Timeout(ms)=600000)\n"
TIME_LIMIT = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-03-01T10:00:00 DUE TO TIME LIMIT ***\n"
HOST_KILL = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.\n"
FATAL = {
    "illegal-address": ADDRESS,
    "device-assert": "RuntimeError: CUDA error: device-side assert triggered\n",
    "bad-device-ordinal": "RuntimeError: CUDA error: invalid device ordinal\n",
    "invalid-launch-config": "RuntimeError: CUDA error: invalid configuration argument\n",
    "misaligned-address": "RuntimeError: CUDA error: misaligned address\n",
    "hardware-fault": "RuntimeError: CUDA error: uncorrectable ECC error encountered\n",
    "missing-arch": "RuntimeError: CUDA error: no kernel image is available for execution on the device\n",
}


def report(text, *arguments):
    done = subprocess.run([CUDIAG, "explain", *arguments], input=text, capture_output=True, text=True, check=True)
    return done.stdout


def causes(text):
    return [finding["cause"] for finding in findings_in(text)]


def fixes(text):
    return "\n".join(fix for finding in findings_in(text) for fix in finding["fixes"])


def steps(count, start=0):
    return "".join(f"step {step} loss=0.5\n" for step in range(start, start + count))


def raised(error, file="train.py", source="step()"):
    return f'Traceback (most recent call last):\n  File "{file}", line 9, in <module>\n    {source}\n{error}'


def distinct_warnings(count):
    draw = Random(0)
    words = re.findall(".{8}", "".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=8 * count)))
    return "".join(f"{word}: CUDA out of memory in {word[::-1]}. Tried to allocate 2.00 GiB\n" for word in words)


SURVIVED = {
    "once": raised(NO_MEMORY),
    "long ago": raised(NO_MEMORY) + steps(1000),
    "at every step": "".join(steps(1, step) + "CUDA error: out of memory\n" for step in range(20)),
    "a flood": "CUDA error: out of memory\n" * 5000,
    "a flood in other words": distinct_warnings(30000),
}


@pytest.mark.parametrize("before", SURVIVED)
def test_memory_that_ran_out_earlier_hides_no_fatal_error(before):
    assert {cause: causes(SURVIVED[before] + raised(error))[0] for cause, error in FATAL.items()} == {
        cause: cause for cause in FATAL
    }


def test_an_error_amid_a_flood_is_read():
    assert causes(distinct_warnings(20000) + ADDRESS + distinct_warnings(20000))[0] == "illegal-address"


def test_a_failed_allocation_is_the_cause_of_the_null_pointers_fault():
    assert (
        causes("cudaMalloc: out of memory\nCUDA error: an illegal memory access was encountered\n")[0]
        == "out-of-memory"
    )


@pytest.mark.parametrize(
    "harmless", [REMARK, OLD_DRIVER + steps(5), "WARNING libcudnn.so.8: cannot open shared object\n"]
)
def test_a_remark_or_a_warning_never_displaces_the_ending(harmless):
    (finding,) = findings_in(harmless + raised(NO_MEMORY))
    assert (finding["cause"], finding["confidence"]) == ("out-of-memory", "certain")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (steps(9) + TIME_LIMIT, "at its time limit"),
        (steps(9) + LOST + HOST_KILL, "the host's memory"),
        (TIME_LIMIT + LINK + "CUDA error: driver shutting down\n", "at its time limit"),
        ("[rank1]: KeyError: 'mask'\n" + LOST, "it ended with KeyError (rank 1)"),
        ("RuntimeError: DataLoader worker (pid 7) exited unexpectedly\n", "it ended with RuntimeError"),
        ("failed (exitcode: -9) local_rank: 1\nChildFailedError: train.py\n", "SIGKILL"),
        ("Segmentation fault (core dumped)\n", "a signal (Segmentation fault)"),
        (raised(NO_MEMORY) + steps(9) + "Training completed\n", "no CUDA failure ended this job"),
        (raised(NO_MEMORY) + steps(9) + TIME_LIMIT, "line 4 has an earlier error"),
        ("Cannot dlopen some GPU libraries\n" + steps(9), "line 1 warns of library-missing"),
        (REMARK + steps(9), "line 1 has an earlier error"),
        ("[rank0]: KeyError: 'a'\n[rank1]: OSError: full\n", "rank 0 ended in another way"),
    ],
    ids=range(12),
)
def test_an_ending_that_is_not_the_gpus_is_named_and_no_finding(text, said):
    shown = report(text)
    assert "error[" not in shown
    assert said in shown


def test_a_link_that_failed_first_is_the_cause_however_the_job_ended():
    assert causes(LINK + TIMEOUT + TIME_LIMIT) == ["network-failure"]


def test_a_timeout_tells_of_the_kill_that_it_followed():
    (finding,) = findings_in("failed (exitcode: -9) local_rank: 1\n" + TIMEOUT)
    assert "SIGKILL" in " ".join(finding["evidence"])
    assert "host memory" in finding["fixes"][0]


def test_nccls_last_error_is_quoted():
    text = "[rank0]: ncclInternalError: Internal check failed.\n[rank0]: Last error:\n[rank0]: ring 3 does not loop\n"
    assert "NCCL's last error: ring 3 does not loop" in findings_in(text)[0]["evidence"]


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        (raised("OSError: libcudnn.so.9: cannot open shared object file\n"), "LD_LIBRARY_PATH", "PATH;"),
        ("Could not locate cudnn_ops64_9.dll\n", "to PATH", "LD_LIBRARY_PATH"),
        ("CUDA unknown error - this may be due to", "rmmod nvidia_uvm", "container"),
        ("$ docker run a\nCUDA unknown error - this may be due to", "restart the container", "end all CUDA"),
        (TIMEOUT, "timeout=timedelta", "NCCL_P2P_DISABLE"),
        ("INFO vllm serve m\nCUDA error: out of memory\n", "--gpu-memory-utilization", "batch"),
        ("ggml_cuda: cudaMalloc failed: out of memory\n", "num_gpu", "batch"),
        (raised(ADDRESS, "/w/fit.py"), "`cudiag run python fit.py`", "train.py"),
        ("Cuda driver error 700 in call at file 'pair.h' in line 3\n", "put `cudiag run` before", "python"),
        (raised(ADDRESS, "C:\\w\\fit.py"), "CUDA_LAUNCH_BLOCKING", "cudiag"),
        ("Sender: LSF System\nNo CUDA GPUs are available\n", "bsub", "--gres"),
        ("srun: job 7\nibv_reg_mr: Call to ibv_reg_mr failed with error Cannot allocate memory\n", "slurmd", "docker"),
        (
            "torch 2.6.0+cu124 torchvision torchaudio\ndriver on your system is too old (found version 11040)",
            "torch==2.6.0 torchvision torchaudio --index-url https://download.pytorch.org/whl/cu118",
            "name torchvision",
        ),
        (
            "torch 2.7.1+cu118 NVIDIA GeForce RTX 5090\n" + FATAL["missing-arch"],
            "torch==2.7.1 --index-url https://download.pytorch.org/whl/cu128",
            "cu130",
        ),
        (
            "torch 2.4.1+cu121 NVIDIA GeForce RTX 5090\n" + FATAL["missing-arch"],
            "torch --index-url https://download.pytorch.org/whl/cu130",
            "==",
        ),
        ("x, compute capability 10.7\n" + FATAL["missing-arch"], "CUDA 13.4 or later", "knows"),
    ],
    ids=range(16),
)
def test_the_fix_fits_the_program_and_the_system(text, wanted, unwanted):
    advice = fixes(text)
    assert wanted in advice
    assert unwanted not in advice


@pytest.mark.parametrize(
    ("setting", "unfit"),
    [
        ("srun: job 7 has been allocated resources\n", r"(unset|export|set|GPU with) CUDA_VISIBLE_DEVICES"),
        ("C:\\Python\\Lib\\site-packages\\a.py\n", r"LD_LIBRARY_PATH|modprobe|ulimit -l|`cudiag (run|doctor)"),
    ],
    ids=["scheduler", "windows"],
)
def test_no_message_gets_a_fix_that_is_unfit_there(setting, unfit):
    assert [title for _, title, text in CASES if re.search(unfit, fixes(setting + text))] == []


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("x, compute capability 14.0\n" + FATAL["missing-arch"], "sm_140"),
        ("torch 2.20.0+cu141\n" + FATAL["missing-arch"], "CUDA 14.1"),
        ("torch 2.20.0+cu141\nCUDA driver version is insufficient\n", "CUDA 14.1"),
    ],
    ids=range(3),
)
def test_a_version_past_the_tables_is_called_so(text, version):
    assert f"{version} is newer than cudiag knows" in report(text)


def test_a_bare_status_has_three_candidates_and_a_decided_one_has_none():
    status = "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED\n"
    assert len(causes(status)) == 3
    assert causes("torch 1.9.0+cu102 on NVIDIA GeForce RTX 3080\n" + status) == ["missing-arch"]


def test_a_kernels_file_in_the_message_beats_pythons_frame():
    log = raised("RuntimeError: CUDA error at raster.cu:371: an illegal memory access was encountered\n")
    origin = findings_in(log)[0]["origin"]
    assert (origin["file"], origin["line"], origin["only_surfaced"]) == ("raster.cu", 371, True)


@pytest.mark.parametrize(
    "prose",
    [
        "I don't think the GPU is out of memory, since nvidia-smi shows 20 GB free.\n",
        "At first I got `CUDA error: invalid device ordinal`, but that is mended.\n",
        "Could it be an illegal memory access in the driver? It ran on my NVIDIA A100 with 1.10.0+cu102.\n",
        "My model has an embedding layer and attention.\n",
    ],
    ids=range(4),
)
def test_a_posts_prose_is_no_evidence(prose):
    log = raised("RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`\n")
    assert causes(prose + log + prose) == causes(log)


def test_prose_alone_counts_only_where_it_quotes_a_message():
    assert causes("I wonder whether the GPU is out of memory\n") == []
    assert causes("I get RuntimeError: CUDA error: invalid device ordinal\n") == ["bad-device-ordinal"]


@pytest.mark.parametrize("form", ["wrapped at words", "wrapped within words"])
def test_a_wrapped_log_keeps_its_figures_and_its_line_numbers(form):
    text = SAVED[form](raised(NO_MEMORY, "/" + "long/" * 30 + "train.py"))
    (finding,) = findings_in(text)
    line = text[: text.index("torch.OutOf")].count("\n") + 1
    assert (finding["facts"]["reserved_bytes"], finding["facts"]["log_line"]) == (int(21.4 * 2**30), line)
    assert finding["origin"]["file"].endswith("/long/long/train.py")


@pytest.mark.parametrize("filler", [distinct_warnings(100), ("x" * 80 + "\nstep 1\nstep 2\n") * 50], ids=range(2))
def test_lines_of_one_length_are_not_taken_for_wrapped_ones(filler):
    error = "solver: an illegal memory access was encountered"
    assert findings_in(filler + error)[0]["evidence"][0].endswith(f"line {filler.count(chr(10)) + 1}: {error}")


def test_a_windows_path_keeps_its_backslashes():
    assert findings_in(raised(ADDRESS, "D:\\w\\_fit.py"))[0]["origin"]["file"] == "D:\\w\\_fit.py"


@pytest.mark.parametrize(
    "place",
    ["fill(float *, int)+0x70 in fill.cu:9", "0x70 in fill.cu:9:fill(float *, int)", "fill():0x70 in fill.cu:9"],
)
def test_compute_sanitizers_report(place):
    lines = [
        "Invalid __global__ write of size 4 bytes",
        f"    at {place}",
        "    by thread (31,0,0) in block (3,0,0)",
        "    Address 0x7f2c14a00200 is out of bounds",
        "    and is 1 bytes after the nearest allocation at 0x7f2c14a00000 of size 512 bytes",
    ]
    text = "".join(f"========= {line}\n" for line in lines) + raised(
        "RuntimeError: CUDA error: unspecified launch failure\n"
    )
    (finding,) = findings_in(text)
    origin, facts = finding["origin"], finding["facts"]
    assert (origin["kernel"], origin["file"], origin["line"], origin["exact"]) == ("fill", "fill.cu", 9, True)
    assert (facts["thread"], facts["block"], facts["address"]) == ("(31,0,0)", "(3,0,0)", "0x7f2c14a00200")
    assert "that is 1 bytes after the nearest allocation, which has 512 bytes" in finding["evidence"]
    assert not re.search("compute-sanitizer|cudiag run", fixes(text))


@pytest.mark.parametrize("kernel", ["scatter_rows", None])
def test_the_drivers_lines_about_a_core_dump(kernel):
    lines = [
        "Detected an exception of type CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS (14)",
        "  - Device: 1",
        "  - Warp: 3" if kernel else "  - Warp: exception was detected after the warp has exited",
        "  - PC 0x7f0000000310",
        *(
            ["Stack trace (lane masks: active 0x1, valid 0x1):", "  #0\t0x7f0000000620\t_Z12scatter_rowsPfi"]
            if kernel
            else []
        ),
        "Writing ELF file to /tmp/core_7.nvcudmp",
    ]
    (finding,) = findings_in("".join(f"[10:00:00.000001] coredump: {line}\n" for line in lines))
    assert (finding["cause"], finding["origin"].get("kernel"), finding["facts"]["device"]) == (
        "illegal-address",
        kernel,
        1,
    )
    assert "`cudiag explain /tmp/core_7.nvcudmp`" in finding["fixes"][0]

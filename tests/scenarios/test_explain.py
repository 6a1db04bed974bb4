"""What `cudiag explain` says of a log, and how it takes its input."""

import gzip
import json
import os
import pty
import subprocess
import sys
import time
from random import Random

import pytest
from harness import BUILD, CUDIAG, ROOT, fuzz_rounds, need
from log_forms import ENCODINGS, REWRITES

ASSERTION = (
    "../aten/src/ATen/native/cuda/Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], "
    "thread: [{},0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
)
TRACEBACK = """Traceback (most recent call last):
  File "/home/zoé/main.py", line 60, in <module>
    fit()
  File "/home/zoé/train.py", line 42, in fit
    loss.backward()
  File "/env/lib/python3.11/site-packages/torch/_tensor.py", line 525, in backward
    torch.autograd.backward(self)
"""
CUBLAS = "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`\n"
BAD_LABEL = "epoch 1\n" + "".join(ASSERTION.format(thread) for thread in range(5)) + TRACEBACK + CUBLAS
ORDINAL = "RuntimeError: CUDA error: invalid device ordinal\n"
TIMEOUT = "[rank{0}]:[E ProcessGroupNCCL.cpp:607] [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL\n"


def explain(*arguments, data=b""):
    data = data.encode() if isinstance(data, str) else data
    return subprocess.run([CUDIAG, "explain", *arguments], input=data, capture_output=True, check=False)


def findings(*arguments, data=b""):
    done = explain("--format", "json", *arguments, data=data)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["findings"]


def of_rank(rank, text):
    return [f"[rank{rank}]: {line}" for line in text.splitlines(keepends=True)]


def test_the_first_fault_is_the_cause_and_the_rest_follows():
    (finding,) = findings(data=BAD_LABEL)
    assert (finding["cause"], finding["confidence"]) == ("label-out-of-range", "certain")
    assert finding["evidence"][0] == "line 2: " + ASSERTION.format(0).strip()
    assert finding["origin"]["source"] == "loss.backward()"
    (then,) = finding["consequences"]
    assert (then["call"], then["status"]) == ("cublasCreate", "CUBLAS_STATUS_ALLOC_FAILED")
    assert then["remark"] == "line 14; memory is not the problem"
    assert b"train.py:42 in fit (only where the error surfaced)" in explain(data=BAD_LABEL).stdout


@pytest.mark.parametrize("form", [*REWRITES, *ENCODINGS])
def test_every_form_gives_the_same_details(form):
    data = ENCODINGS[form](BAD_LABEL) if form in ENCODINGS else REWRITES[form](BAD_LABEL, Random(form))
    (finding,) = findings(data=data)
    origin = finding["origin"]
    assert (origin["file"], origin["line"], origin["exact"]) == ("/home/zoé/train.py", 42, False)
    assert (finding["facts"]["assertion"], finding["facts"]["assertion_count"]) == ("t >= 0 && t < n_classes", 5)
    assert [then["status"] for then in finding["consequences"]] == ["CUBLAS_STATUS_ALLOC_FAILED"]


@pytest.mark.parametrize(
    ("text", "file", "line"),
    [
        (TRACEBACK, "/home/zoé/train.py", 42),
        (
            'File "D:\\w\\a.py", line 7, in f\nFile "C:\\py\\Lib\\site-packages\\torch\\b.py", line 9, in g\n',
            "D:\\w\\a.py",
            7,
        ),
        ("Cell In[3], line 2\n----> 2 go()\nFile ~/e/site-packages/torch/a.py:9, in f(x)\n", "Cell In[3]", 2),
        ("<ipython-input-4-ab> in <module>\n      5 a = 1\n----> 6 go()\n", "<ipython-input-4-ab>", 6),
        ("│ /w/run.py:31 in main   │\n│ ❱ 31 │   go()   │\n╰───╯\n", "/w/run.py", 31),
        ("tests/test_a.py:12: in test_a\n    go()\nE   ", "tests/test_a.py", 12),
        ("setup.cu:19: ", "setup.cu", 19),
    ],
)
def test_the_users_innermost_frame(text, file, line):
    origin = findings(data=text + ORDINAL)[0]["origin"]
    assert (origin["file"], origin["line"], origin["exact"]) == (file, line, True)


def test_another_exceptions_frames_are_not_taken():
    assert "file" not in findings(data=TRACEBACK + "KeyError: 'x'\nretrying\n" + ORDINAL)[0]["origin"]


def test_interleaved_ranks_keep_their_own_frames():
    other = of_rank(0, TRACEBACK.replace("42", "99") + "RuntimeError: NCCL communicator was aborted on rank 0\n")
    lines = [line for pair in zip(other, of_rank(2, TRACEBACK + ORDINAL)) for line in pair]
    (finding,) = findings(data="".join(lines))
    assert (finding["cause"], finding["origin"]["rank"], finding["origin"]["line"]) == ("bad-device-ordinal", 2, 42)


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("".join(TIMEOUT.format(rank) for rank in range(300) if rank != 170), 170),
        ("[rank5]: KeyError: 'mask'\n" + TIMEOUT.format(0), 5),
        (TIMEOUT.format(0) + "".join(f"[rank{n}]: last enqueued NCCL work: {9 - (n == 1)}\n" for n in range(3)), 1),
        (TIMEOUT.format(3), None),
    ],
    ids=["silent", "raised", "behind", "unknown"],
)
def test_a_timeout_blames_the_rank_that_was_waited_for(text, rank):
    (finding,) = findings(data=text)
    assert (finding["cause"], finding["origin"].get("rank")) == ("collective-timeout", rank)


def test_files_are_one_job_but_keep_their_own_problems(tmp_path):
    texts = {"0.out": TIMEOUT.format(0), "1.out": "".join(of_rank(1, ORDINAL)), "2.err": "", "3.out": BAD_LABEL}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    paths = [tmp_path / name for name in texts]
    (finding,) = findings(*paths[:3])
    assert (finding["cause"], finding["origin"]["rank"]) == ("bad-device-ordinal", 1)
    assert finding["evidence"][0].startswith(f"{paths[1]}:1: ")
    assert {finding["cause"] for finding in findings(*paths)} == {"bad-device-ordinal", "label-out-of-range"}


def test_the_arithmetic_on_memory():
    text = "CUDA out of memory. Tried to allocate 3.00 GiB (GPU 1; 16.00 GiB total capacity; 12.00 GiB already "
    (finding,) = findings(data=text + "allocated; 512.00 MiB free; 14.00 GiB reserved in total by PyTorch)")
    assert (finding["cause"], finding["facts"]["requested_bytes"]) == ("out-of-memory", 3 << 30)
    assert "together (2.50 GiB) are less than the request (3.00 GiB)" in finding["evidence"][-1]


def test_a_build_tag_and_a_gpu_name_the_build_to_install():
    text = "torch==1.10.0+cu102\ngpu: NVIDIA A100\nCUDA error: no kernel image is available for execution on the device"
    (finding,) = findings(data=text)
    assert (finding["facts"]["device_arch"], finding["facts"]["build_cuda"]) == ("sm_80", "10.2")
    assert "sm_30 to sm_75" in " ".join(finding["evidence"])
    assert "download.pytorch.org/whl/cu1" in finding["fixes"][0]


def test_a_code_is_read_after_many_lines_of_its_form():
    (first, *_) = findings(data="cudaMalloc returned 0\n" * 500 + "cudaMalloc returned 2\n")
    assert (first["cause"], first["facts"]["log_line"]) == ("out-of-memory", 501)


def test_a_notebooks_exception():
    frames = [
        "\x1b[0;31mRuntimeError\x1b[0m      Traceback (most recent call last)",
        "Cell \x1b[0;32mIn[7], line 2\x1b[0m\n\x1b[1;32m      1\x1b[0m n = 3\n\x1b[0;32m----> 2\x1b[0m x.to(n)\n",
        "\x1b[0;31mRuntimeError\x1b[0m: CUDA error: invalid device ordinal\n",
    ]
    error = {"ename": "RuntimeError", "evalue": "CUDA error: invalid device ordinal\n", "traceback": frames}
    (finding,) = findings(data=json.dumps({"cells": [{"cell_type": "code", "outputs": [error]}]}, indent=1))
    assert [finding["origin"][key] for key in ("file", "line", "source")] == ["Cell In[7]", 2, "x.to(n)"]


def test_candidates_come_with_the_command_that_decides():
    first, *others = findings(data=CUBLAS)
    assert {finding["confidence"] for finding in [first, *others]} == {"possible"}
    assert len(others) >= 2
    assert "cudiag run" in first["fixes"][-1]


@pytest.mark.parametrize(
    ("word", "cause", "shown"),
    [
        ("710", "device-assert", "until the process restarts"),
        ("cudaErrorAssert", "device-assert", "device-side assert triggered"),
        ("cuda_error_illegal_address", "illegal-address", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("CUBLAS_STATUS_ALLOC_FAILED", "out-of-memory", "label-out-of-range"),
        ("59", "device-assert", "before CUDA 10.1"),
        ("4", "call-after-shutdown", "cudaErrorLaunchFailure"),
        ("xid79", "hardware-fault", "fell off the bus"),
        ("missing-arch", "missing-arch", "no kernel image"),
        ("CUDA error: invalid device ordinal", "bad-device-ordinal", "line 1"),
    ],
)
def test_a_code_or_a_cause(word, cause, shown):
    assert findings(word)[0]["cause"] == cause
    assert shown in explain(word).stdout.decode()


def test_check_sets_the_exit_status():
    assert [explain("--check", data=text).returncode for text in (ORDINAL, "all is well\n")] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        ([], b"", "the standard input is empty"),
        (["-"], Random(1).randbytes(5000), "binary file"),
        ([CUDIAG], b"", "start it with cudiag run"),
        (["/dev/zero"], b"", "binary file"),
        ([ROOT / "tests/formats/record-1.xz"], b"", "xzcat"),
        (["absent.log"], b"", "cannot read absent.log: No such file"),
        ([ROOT], b"", "is a folder"),
        (["12345"], b"", "is no status"),
        (["-", "710"], b"", "710 is no file"),
    ],
    ids=range(9),
)
def test_bad_input_is_named(arguments, data, message):
    done = explain(*arguments, data=data)
    assert (done.returncode, done.stdout) == (2, b"")
    assert message in done.stderr.decode()


def test_a_damaged_log_is_read_as_far_as_it_goes():
    done = explain(data=gzip.compress(BAD_LABEL.encode() + Random(1).randbytes(50000).hex().encode())[:-9000])
    assert b"error[label-out-of-range]" in done.stdout
    assert b"the gzip data is cut short" in done.stdout
    assert findings(data=bytes(300000) + BAD_LABEL.encode())[0]["cause"] == "label-out-of-range"


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_control_characters_are_never_shown(form):
    hostile = "\x1b]0;title\x07\x1bc\x9b2J\x08\x7f\u202e&#27;[2J&#155;"
    text = TRACEBACK.replace("train", hostile) + ORDINAL.replace("\n", hostile)
    shown = explain("--format", form, data=text).stdout.decode()
    assert "bad-device-ordinal" in shown
    assert all(letter.isprintable() for letter in shown.replace("\n", ""))


def test_a_slow_read_shows_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": theirs}
    with subprocess.Popen([CUDIAG, "explain"], env=environment, **pipes) as reader:
        os.close(theirs)
        for _ in range(3):
            reader.stdin.write(b"step 1\n" * 50000)
            time.sleep(0.6)
    assert b"reading the standard input" in os.read(ours, 4096)
    os.close(ours)


@pytest.mark.parametrize("piece", [ASSERTION.format(7), ASSERTION.format(7).strip()], ids=["flood", "endless line"])
def test_memory_is_bounded_and_every_assertion_is_counted(piece):
    command = [CUDIAG, "explain", "--format", "json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        for _ in range(500):
            reader.stdin.write(piece.encode() * 1000)
        with open(f"/proc/{reader.pid}/status") as status:
            (peak,) = (int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        output, _ = reader.communicate()
    assert peak < 64 << 10
    assert json.loads(output)["findings"][0]["facts"]["assertion_count"] == 500000


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("raise RuntimeError('Cannot re-initialize CUDA in forked subprocess.')", ["fork-after-init"]),
        ("raise RuntimeError('FlashAttention only supports Ampere GPUs or newer.')", ["unsupported-dtype"]),
        ("sys.exit('Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1000')", ["duplicate-gpu"]),
        ("print('CUDA error: out of memory', file=sys.stderr)", []),
        ("print('CUDA error: out of memory', file=sys.stderr); {}['key']", []),
        ("warnings.warn('The NVIDIA driver on your system is too old'); sys.exit(1)", []),
    ],
)
def test_run_reads_stderr_when_no_record_tells(machine, code, shown):
    assert machine.run(sys.executable, "-c", "import sys, warnings; " + code, sim=None).shown == shown


@pytest.mark.large
def test_fuzzed_logs():
    fuzzer = need(BUILD / "asan/bin/log_fuzzer")
    rounds = fuzz_rounds(250)
    command = ["setarch", "-R", fuzzer, str(rounds), "1", ROOT / "tests/logs/messages.txt"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert rounds / 4 < int(done.stdout) < rounds

"""A label out of range, hidden behind a cuBLAS status."""

import pytest
from harness import CACHE, PROGRAMS, TORCH_PYTHON, assert_origin, line_of, need

pytestmark = pytest.mark.large
CLASSIFIER = (TORCH_PYTHON, PROGRAMS / "classifier.py")


def test_plain_pytorch_blames_cublas_in_backward(machine):
    result = machine.run(*CLASSIFIER, 2, start="plain")
    assert "loss.backward()" in result.stderr
    assert result.stderr.endswith("CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`\n")


def test_names_the_label_its_position_and_the_line(machine, start, mode):
    result = machine.run(*CLASSIFIER, 2, start=start, mode=mode)
    finding = result.only_finding("label-out-of-range")
    assert result.status == 1
    # Only `cudiag run` reads the assertion's text, and without it mode off has no proof.
    is_proved = (start, mode) != ("preload", "off")
    assert_origin(finding, "classifier.py", "loss", exact=is_proved)
    assert finding["confidence"] == ("certain" if is_proved else "likely")
    assert finding["origin"]["kernel"].startswith("nll_loss_forward_reduce_cuda_kernel_2d")
    assert finding["facts"]["limit"] == 2
    if mode == "off":
        assert "value" not in finding["facts"]
    else:
        assert [finding["facts"][name] for name in ("value", "position", "bad_count", "count")] == [199, 3, 2, 6]
        assert "at least 200 outputs" in finding["fixes"][0]
    surfaced = finding["consequences"][0]
    expected = ("cudaLaunchKernel", "cudaErrorAssert", line_of("classifier.py", "loss"))
    if mode != "sync":
        expected = ("cublasCreate", "CUBLAS_STATUS_ALLOC_FAILED", line_of("classifier.py", "backward"))
    assert (surfaced["call"], surfaced["status"], surfaced["line"]) == expected


def test_healthy_twin(machine, start):
    result = machine.run(*CLASSIFIER, 200, start=start)
    machine.assert_healthy(result)
    assert result.stdout == "trained\n"


def test_the_same_status_from_a_real_lack_of_memory(machine, start):
    result = machine.run(*CLASSIFIER, 200, start=start, sim="--memory 3M")
    assert "CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate" in result.stderr
    finding = result.only_finding("out-of-memory")
    assert_origin(finding, "classifier.py", "forward")
    assert (finding["facts"]["free_bytes"], finding["facts"]["total_bytes"]) == (1 << 20, 3 << 20)


@pytest.mark.parametrize("quirk", ["private-launches", "cublas-not-initialized"])
def test_other_behaviour_of_cuda(machine, quirk):
    result = machine.run(*CLASSIFIER, 2, mode="async", sim=f"--quirk {quirk}")
    finding = result.only_finding("label-out-of-range")
    assert_origin(finding, "classifier.py", "loss")
    assert finding["facts"]["value"] == 199


def test_a_cuda_12_build_of_pytorch(machine, start):
    python = need(CACHE / "torch-2.10.0/bin/python")
    finding = machine.run(python, PROGRAMS / "classifier.py", 2, start=start).only_finding("label-out-of-range")
    assert_origin(finding, "classifier.py", "loss")
    assert (finding["facts"]["value"], finding["facts"]["limit"]) == (199, 2)

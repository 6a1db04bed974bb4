"""Tying an asynchronous fault to its kernel, and never to another."""

import subprocess

import pytest
from harness import PROGRAMS, TORCH_PYTHON, assert_origin, line_of, nvcc

IN_CONVOLVE = "--fault illegal-address@convolve"


def test_the_line_of_a_program_whose_debug_information_lies_beside_it(machine):
    for arguments in (
        ["--only-keep-debug", nvcc("step.cu"), "step.dbg"],
        ["--strip-all", "--add-gnu-debuglink=step.dbg", nvcc("step.cu"), "step"],
    ):
        subprocess.run(["objcopy", *arguments], cwd=machine.folder, check=True)
    finding = machine.run("./step", "check", sim=IN_CONVOLVE).only_finding("illegal-address")
    assert_origin(finding, "step.cu", "convolve")


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize(
    ("runtime", "flags", "quirk"),
    [
        ("shared", [], ""),
        ("shared", ["-O2"], ""),
        ("static", [], ""),
        ("shared", ["--default-stream=per-thread"], ""),
        ("shared", [], "--quirk private-launches"),
    ],
)
def test_the_kernel_and_its_launch_line(machine, mode, runtime, flags, quirk):
    result = machine.run(nvcc("step.cu", *flags, runtime=runtime), "check", mode=mode, sim=f"{IN_CONVOLVE} {quirk}")
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "step.cu", "convolve")
    assert finding["origin"]["kernel"] == "convolve<float>"
    assert "kns=convolve" in finding["fixes"][0]


@pytest.mark.parametrize(("mode", "quirk"), [("off", ""), ("async", "--quirk no-stream-writes")])
def test_without_waits_or_markers_it_gives_the_range(machine, start, mode, quirk):
    result = machine.run(nvcc("step.cu"), "check", start=start, mode=mode, sim=f"{IN_CONVOLVE} {quirk}")
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "step.cu", "wait", exact=False)
    assert [suspect["kernel"] for suspect in finding["suspects"]] == ["prepare", "convolve<float>", "finish"]
    assert ("refused the progress markers" in result.stderr) is (mode == "async")


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("assert", "device-assert"),
        ("misaligned-address", "misaligned-address"),
        ("illegal-instruction", "illegal-instruction"),
        ("timeout", "kernel-timeout"),
        ("launch-failure", "kernel-failure"),
        ("ecc", "hardware-fault"),
    ],
)
def test_each_kind_of_fault_is_reported_after_exit_0(machine, kind, cause):
    result = machine.run(nvcc("step.cu"), sim=f"--fault {kind}@convolve")
    assert result.status == 0
    assert_origin(result.only_finding(cause), "step.cu", "convolve")


def test_a_fault_is_not_pinned_on_the_launch_that_saw_it(machine, mode):
    sim = "--fault illegal-address@slow_culprit --duration slow_culprit:300"
    result = machine.run(nvcc("two_streams.cu"), mode=mode, sim=sim, env={"CUDIAG_DEADLINE_MS": 50})
    finding = result.only_finding("illegal-address")
    if finding["origin"]["exact"]:
        assert finding["origin"]["kernel"] == "slow_culprit"
    else:
        suspects = [suspect["kernel"] for suspect in finding.get("suspects", [])]
        assert "slow_culprit" in suspects or "may not be among the suspects" in result.stderr


def test_a_fault_seen_from_another_gpu_is_not_pinned_there(machine, mode):
    sim = "--gpus sm_80,sm_80 --fault illegal-address@culprit --spin bystander"
    result = machine.run(nvcc("other_gpu.cu"), mode=mode, sim=sim, env={"CUDIAG_DEADLINE_MS": 50})
    finding = result.only_finding("illegal-address")
    assert (finding["origin"]["kernel"], finding["origin"]["exact"]) == ("culprit", True)


def test_work_dropped_by_a_reset_does_not_take_the_blame(machine):
    result = machine.run(nvcc("after_reset.cu"), mode="async", sim="--fault illegal-address@culprit")
    origin = result.only_finding("illegal-address")["origin"]
    assert (origin["kernel"], origin["exact"]) == ("culprit", True)


def test_a_culprit_after_the_history_has_wrapped(machine, mode):
    result = machine.run(nvcc("endings.cu"), "return", 40_000, mode=mode, sim="--fault illegal-address@culprit")
    assert_origin(result.only_finding("illegal-address"), "endings.cu", "culprit")


def test_captures_are_not_disturbed_from_any_thread(machine, mode):
    machine.assert_healthy(machine.run(nvcc("graph.cu"), mode=mode))


def test_a_fault_in_a_replay_names_the_graph(machine, mode):
    result = machine.run(nvcc("graph.cu"), mode=mode, sim="--fault illegal-address@decode")
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "graph.cu", "replay", exact=False)
    assert finding["facts"]["graph_captured_at"].endswith(f"graph.cu:{line_of('graph.cu', 'capture')}")
    assert finding["facts"]["graph_launched_at"].endswith(f"graph.cu:{line_of('graph.cu', 'replay')}")
    assert finding["facts"]["graph_kernels"] == ["encode", "decode"]


def test_an_assertion_picks_its_kernel_out_of_a_graph(machine):
    result = machine.run(nvcc("graph.cu"), sim="--fault assert@decode")
    assert_origin(result.only_finding("device-assert"), "graph.cu", "decode")


@pytest.mark.large
def test_a_pytorch_graph(machine):
    result = machine.run(TORCH_PYTHON, PROGRAMS / "torch_graph.py", sim="--fault illegal-address@sigmoid")
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "torch_graph.py", "replay", exact=False)
    assert finding["facts"]["graph_captured_at"].endswith(f":{line_of('torch_graph.py', 'capture')}")
    assert "vectorized_elementwise_kernel<sigmoid_kernel_cuda>" in finding["facts"]["graph_kernels"]


@pytest.mark.large
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_fault_in_backward_names_the_node_and_the_line(machine, mode):
    sim = "--fault illegal-address@nll_loss_backward"
    result = machine.run(TORCH_PYTHON, PROGRAMS / "classifier.py", 200, mode=mode, sim=sim)
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "classifier.py", "backward")
    assert finding["facts"]["autograd_node"] == "NllLossBackward0"

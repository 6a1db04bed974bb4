"""Collectives, events, slow kernels, copies and graphs: exact where the evidence allows, else the true reason."""

import pytest
from harness import SHIM, assert_origin, library, line_of, nvcc

SPINS = "--spin AllReduce --spin DelayKernel:5000 --spin hold:5000 --gpus sm_80,sm_80"
CULPRIT = "--fault illegal-address@culprit"
NO_MARKERS = "--quirk no-stream-writes"
IMPATIENT = {"CUDIAG_DEADLINE_MS": 20}
ORDERED = ["collective", "symmetric", "before-collective", "joined", "far-ahead", "halo", "legacy", "callback"]
ORDERED += ["after-slow", "new-thread", "reset-first"]
watching = pytest.mark.parametrize("mode", ["sync", "async"])


def run(machine, case, sim=CULPRIT, **how):
    return machine.run(nvcc("busy_gpu.cu"), case, sim=f"{SPINS} {sim}", **how)


def fault_in(machine, case, sim=CULPRIT, **how):
    result = run(machine, case, sim, **how)
    return result, result.only_finding("illegal-address")


def suspects(finding):
    return [one["kernel"] for one in finding["suspects"]]


@watching
@pytest.mark.parametrize(
    "env", [{}, IMPATIENT, {"CUDA_DEVICE_MAX_CONNECTIONS": 1}], ids=["patient", "impatient", "one-queue"]
)
@pytest.mark.parametrize("case", ORDERED)
def test_ordered_work_is_exact(machine, mode, env, case):
    _, finding = fault_in(machine, case, f"{CULPRIT} --duration slow:100 --duration culprit:5", mode=mode, env=env)
    assert_origin(finding, "busy_gpu.cu", "culprit")


@pytest.mark.parametrize("case", ["collective", "joined", "beside-collective", "after-slow"])
def test_sync_needs_no_markers_while_it_may_wait(machine, case):
    _, finding = fault_in(machine, case, f"{CULPRIT} --duration slow:100 {NO_MARKERS}")
    assert_origin(finding, "busy_gpu.cu", "culprit")


def test_an_event_that_the_host_saw_clears_the_work_before_it(machine, mode):
    assert_origin(
        fault_in(machine, "event-seen", f"{CULPRIT} {NO_MARKERS}", mode=mode)[1], "busy_gpu.cu", "after_event"
    )


def test_sync_lets_an_overlapped_collective_finish(machine):
    assert_origin(fault_in(machine, "beside-collective")[1], "busy_gpu.cu", "culprit")


@watching
def test_a_running_collective_leaves_doubt_about_itself_and_its_neighbour(machine, mode):
    result, finding = fault_in(machine, "beside-collective", mode=mode, env=IMPATIENT)
    assert_origin(finding, "busy_gpu.cu", "culprit", exact=False)
    assert suspects(finding) == ["culprit", "ncclDevKernel_AllReduce"]
    assert "other work was on the GPU" in result.stderr
    assert ("CUDIAG_DEADLINE_MS=200" if mode == "sync" else "--mode sync") in result.stderr


@watching
def test_a_collective_can_be_the_culprit(machine, mode):
    _, finding = fault_in(machine, "joined", "--fault illegal-address@AllReduce", mode=mode)
    assert_origin(finding, "busy_gpu.cu", "all_reduce")


def test_a_kernel_that_misses_the_deadline_is_found_by_its_marker(machine):
    result, finding = fault_in(machine, "after-slow", "--fault illegal-address@slow --duration slow:300", env=IMPATIENT)
    assert (finding["origin"]["kernel"], finding["origin"]["exact"]) == ("slow", True)
    assert "CUDIAG_DEADLINE_MS is 20" in result.stderr


def test_a_missed_deadline_with_no_markers_gives_both_reasons(machine):
    sim = f"--fault illegal-address@slow --duration slow:1500 {NO_MARKERS}"
    result, finding = fault_in(machine, "after-slow", sim, env=IMPATIENT)
    assert suspects(finding)[0] == "slow"
    for reason in ("stopped waiting", "refused the progress markers", "CUDIAG_DEADLINE_MS=200"):
        assert reason in result.stderr
    assert "other work" not in result.stderr


def test_a_peer_that_is_late_once_exempts_nothing(machine):
    result, finding = fault_in(
        machine, "late-once", f"{CULPRIT}:2 --duration culprit:2", env={"CUDIAG_DEADLINE_MS": 150}
    )
    assert_origin(finding, "busy_gpu.cu", "culprit")
    assert (result.stdout, finding["consequences"][0]["call"]) == ("cudaErrorIllegalAddress\n", "cudaLaunchKernel")
    assert "CUDIAG_DEADLINE_MS" not in result.stderr


@pytest.mark.parametrize(("case", "quirk"), [("xla", ""), ("xla", NO_MARKERS), ("gate", "")])
def test_sync_does_not_outwait_an_autotuners_gate(machine, case, quirk):
    result, finding = fault_in(machine, case, f"{CULPRIT} {quirk}")
    assert result.stdout == "held\n" * 3
    assert_origin(finding, "busy_gpu.cu", "culprit")


@watching
def test_resetting_one_gpu_leaves_anothers_markers_alone(machine, mode):
    how = {"mode": mode, "env": IMPATIENT}
    machine.assert_healthy(run(machine, "reset", "--duration slow:200", **how))
    assert_origin(fault_in(machine, "reset", f"{CULPRIT} --duration slow:200", **how)[1], "busy_gpu.cu", "culprit")


@watching
@pytest.mark.parametrize(
    ("case", "mark", "name"), [("halo", "copy", "cudaMemcpyAsync"), ("fill", "fill", "cudaMemsetAsync")]
)
def test_a_copy_can_be_the_culprit(machine, mode, case, mark, name):
    finding = run(machine, case, f"--fault launch-failure@{name[4:10].lower()}", mode=mode).only_finding(
        "kernel-failure"
    )
    assert_origin(finding, "busy_gpu.cu", mark)
    assert finding["origin"]["kernel"] == name
    assert "--kernel-name" not in " ".join(finding["fixes"])


def test_a_copy_is_not_blamed_for_what_it_cannot_have_done(machine):
    result, finding = fault_in(machine, "halo", "--fault illegal-address@memcpy")
    assert_origin(finding, "busy_gpu.cu", "copy", exact=False)
    assert "their memory was still allocated" in result.stderr
    finding = run(machine, "halo", "--fault illegal-instruction@memcpy").findings[-1]
    assert (finding["cause"], "kernel" in finding["origin"]) == ("illegal-instruction", False)


@watching
def test_a_copy_whose_memory_was_freed_under_it(machine, mode):
    _, finding = fault_in(machine, "copy-after-free", "", mode=mode)
    assert_origin(finding, "busy_gpu.cu", "late_copy")
    assert "keep both ends" in finding["fixes"][0]


def test_a_copy_between_live_allocations_cannot_have_gone_astray(machine):
    assert_origin(fault_in(machine, "copy-beside", mode="off")[1], "busy_gpu.cu", "beside_copy")
    finding = run(machine, "copy-beside", "--fault launch-failure@culprit", mode="off").findings[-1]
    assert_origin(finding, "busy_gpu.cu", "beside_copy", exact=False)
    assert suspects(finding) == ["culprit", "cudaMemcpyAsync"]


def test_sync_does_not_fill_the_queue_of_a_stream_that_waits_for_the_host(machine):
    result, finding = fault_in(machine, "long-queue")
    assert result.stdout == "held\n"
    assert "culprit" in suspects(finding)
    assert sum(one.get("launches", 1) for one in finding["suspects"]) <= 32
    assert "every 32nd" in result.stderr


def test_far_behind_a_slow_kernel_sync_waits_again(machine):
    _, finding = fault_in(machine, "far-behind-slow", f"{CULPRIT} --duration slow:500", env={"CUDIAG_DEADLINE_MS": 400})
    assert_origin(finding, "busy_gpu.cu", "culprit")


def test_sparse_markers_leave_that_many_suspects(machine):
    result, finding = fault_in(machine, "collective", mode="async", env={"CUDIAG_MARKER_EVERY": 8})
    assert sum(one.get("launches", 1) for one in finding["suspects"]) == 8
    assert "without CUDIAG_MARKER_EVERY" in result.stderr


@watching
def test_under_mps_the_fault_may_be_a_neighbours(machine, mode):
    result, finding = fault_in(machine, "collective", f"--mps {CULPRIT}", mode=mode)
    assert_origin(finding, "busy_gpu.cu", "culprit", exact=False)
    assert (finding["confidence"], "shared through MPS" in result.stderr) == ("likely", True)


def test_under_mps_an_assertion_is_the_programs_own(machine):
    finding = run(machine, "collective", "--mps --fault assert@culprit").only_finding("device-assert")
    assert_origin(finding, "busy_gpu.cu", "culprit")


def built_graph(machine, case, fault, **how):
    return machine.run(nvcc("built_graph.cu"), case, sim=f"--fault {fault}", **how).findings[-1]


@pytest.mark.parametrize("case", ["plain", "child", "clone", "extended-capture"])
def test_the_kernels_of_a_built_graph_are_named(machine, case):
    finding = built_graph(machine, case, "illegal-address@decode")
    assert_origin(finding, "built_graph.cu", "replay", exact=False)
    assert suspects(finding) == finding["facts"]["graph_kernels"] == ["encode", "decode"]
    assert finding["suspects"][1]["line"] == line_of("built_graph.cu", "decode")


@pytest.mark.parametrize("case", ["changed", "changed-later"])
def test_a_changed_node_is_a_suspect(machine, case):
    assert "replacement" in suspects(built_graph(machine, case, "illegal-address@replacement"))


@watching
@pytest.mark.parametrize(("case", "fault"), [("one-node", "illegal-address"), ("plain", "assert")])
def test_one_kernel_of_a_built_graph_can_be_exact(machine, mode, case, fault):
    finding = built_graph(machine, case, f"{fault}@decode", mode=mode)
    assert_origin(finding, "built_graph.cu", "decode")
    assert finding["facts"]["graph_instantiated_at"].endswith(f":{line_of('built_graph.cu', 'instantiate')}")


def beside_layer(machine, runtime, mib, layer_first, sim="", mode="sync"):
    preloads = [library("sharing_layer.cpp"), SHIM][:: 1 if layer_first else -1]
    command = ["env", f"LD_PRELOAD={preloads[0]}:{preloads[1]}", nvcc("one_request.cu", runtime=runtime), mib]
    return machine.run(*command, start="plain", sim=f"--no-preload {sim}", env={"CUDIAG_MODE": mode})


@watching
@pytest.mark.parametrize("runtime", ["shared", "static"])
def test_a_layer_ahead_is_named_with_the_remedy(machine, mode, runtime):
    machine.assert_healthy(beside_layer(machine, runtime, 1, True, mode=mode))
    result = beside_layer(machine, runtime, 1, True, "--fault illegal-address@fill", mode)
    finding = result.only_finding("illegal-address")
    assert finding["origin"]["exact"] is (runtime == "shared")
    assert "libsharing_layer.so is preloaded ahead of cudiag" in result.stderr
    assert "put libcudiag.so first" in result.stderr
    assert "compile with -g" not in result.stderr


def test_a_failure_that_a_layer_hid_is_admitted(machine):
    result = beside_layer(machine, "static", 2048, True)
    assert (result.status, "may have hidden a CUDA failure" in result.stderr, machine.records()) == (1, True, [])


@pytest.mark.parametrize(("runtime", "layer_first"), [("shared", True), ("shared", False), ("static", False)])
def test_a_layers_quota_is_not_the_gpus_memory(machine, runtime, layer_first):
    finding = beside_layer(machine, runtime, 2048, layer_first).only_finding("out-of-memory")
    assert_origin(finding, "one_request.cu", "allocate")
    assert "although the GPU had room" in finding["summary"]
    assert "libsharing_layer.so" in finding["fixes"][0]

"""The simulated driver and runtime. The programs check results and statuses themselves."""

import pytest
from harness import SIM, TOOLKIT, cxx, nvcc, older_runtime

TWO_GPUS = "--gpus sm_80,sm_80"
FAULT = "--fault illegal-address@culprit"


def output_of(machine, *command, **how):
    result = machine.run(*command, start="plain", **how)
    assert (result.status, result.stderr) == (0, "")
    return result.stdout


def driver_case(machine, case, sim="", **how):
    return output_of(machine, cxx("sim_driver.cpp", SIM / "libcuda.so.1"), case, sim=sim, **how)


def ordinary(*flags, **how):
    return nvcc("sim_ordinary.cu", f"-Xlinker={SIM}/libcublas.so.13", *flags, **how)


def graphs(major):
    headers = (TOOLKIT if major == 13 else older_runtime(major)) / "include"
    return cxx("sim_graphs.cpp", f"-isystem{headers}", next(SIM.glob(f"libcudart.so.{major}*")))


@pytest.mark.parametrize(
    ("case", "sim"),
    [
        ("time", "--duration slow:20"),
        ("overlap", f"--duration slow:20 {FAULT}"),
        ("spin", "--spin spin:30"),
        ("contexts", f"{TWO_GPUS} {FAULT}"),
        ("handles", ""),
        ("mappings", ""),
        ("branches", "--duration slow:20"),
        ("freed", ""),
        ("callback", FAULT),
        ("recapture", "--driver 13.3"),
    ],
)
def test_the_driver(machine, case, sim):
    assert driver_case(machine, case, sim) == ""


@pytest.mark.parametrize(("connections", "behind_a_write"), [(8, "passes"), (1, "held")])
def test_one_hardware_queue(machine, connections, behind_a_write):
    output = driver_case(machine, "queue", "--spin spin", env={"CUDA_DEVICE_MAX_CONNECTIONS": connections})
    assert output.split() == ["passes", behind_a_write]


@pytest.mark.parametrize(
    ("sim", "statuses"),
    [
        ("--fault illegal-address@memcpy:2", "0/0 0/0 0/700 700/700"),
        ("--fault ecc@memset", "0/0 0/214 214/214 214/214"),
        ("--mps --fault launch-failure@neighbour:4", "0/0 0/0 0/719 719/719"),  # pinning is the first wait
    ],
)
def test_faults_of_no_kernel(machine, sim, statuses):
    assert driver_case(machine, "transfers", sim).strip() == statuses


def test_a_neighbour_needs_mps(machine):
    result = machine.run("true", start="plain", sim="--fault ecc@neighbour")
    assert result.status != 0
    assert "--mps" in result.stderr


@pytest.mark.parametrize(
    ("sim", "answers"),
    [
        ("", "0 0 1 0"),
        ("--mps --driver 12.2", "1 -1 0 0"),
        ("--mps --driver 12.3", "0 1 1 0"),
        ("--driver 13.3", "0 0 1 1"),
    ],
)
def test_what_each_driver_knows(machine, sim, answers):
    assert driver_case(machine, "describe", sim) == answers


def test_what_a_gpu_refuses(machine):
    assert output_of(machine, nvcc("sim_refusals.cu", archs=("80", "90")), sim="--gpus sm_90,sm_80") == ""


@pytest.mark.parametrize("env", [{}, {"CUDA_SIM_SHUFFLE": 1}, {"CUDA_DEVICE_MAX_CONNECTIONS": 1}])
def test_ordinary_programs_run(machine, env):
    per_thread = ordinary("--default-stream", "per-thread", runtime="static")
    for program in (ordinary(), per_thread, *map(graphs, (11, 12, 13))):
        assert output_of(machine, program, sim=TWO_GPUS, env=env) == ""


def test_cudiag_is_silent_about_them(machine, mode):
    for program in (ordinary(), graphs(13)):
        machine.assert_healthy(machine.run(program, sim=TWO_GPUS, mode=mode))

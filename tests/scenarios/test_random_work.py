"""In seeded random work, `exact` is never wrong, and it is said whenever only one kernel could have been running."""

import json
import os
from collections import Counter

import pytest
from harness import Machine, line_of, nvcc

SEEDS = int(os.environ.get("CUDIAG_TEST_SEEDS", "40"))
SIM = "--gpus sm_80,sm_80,sm_80 --fault illegal-address@culprit --spin ncclDevKernel_Late --duration slow:15"
SETTINGS = {
    "plain": ("", {}),
    "no-markers": ("--quirk no-stream-writes", {}),
    "one-queue": ("", {"CUDA_DEVICE_MAX_CONNECTIONS": 1}),
    "sparse-markers": ("", {"CUDIAG_MARKER_EVERY": 8}),
}


def check_random_work(machine, mode, setting, seed):
    """Returns whether the answer was exact, and whether it had to be."""
    options, env = SETTINGS[setting]
    is_impatient = seed % 4 != 0  # then slow kernels and late peers miss the deadline, and so may the culprit
    env = env | {"CUDA_SIM_SHUFFLE": seed, "CUDIAG_DEADLINE_MS": 10 if is_impatient else 20_000}
    sim = f"{SIM} {options} --duration culprit:{12 * (seed % 2)}"
    result = machine.run(nvcc("random_work.cu", standard=17), seed, mode=mode, sim=sim, env=env)
    plan, finding = json.loads(result.stdout), result.only_finding("illegal-address")
    is_exact = finding["origin"]["exact"]
    named = [finding["origin"]] if is_exact else finding["suspects"]
    assert ("culprit", line_of("random_work.cu", "culprit")) in [(one["kernel"], one["line"]) for one in named]

    has_markers = mode != "off" and setting in ("plain", "one-queue")
    is_waited_for = mode == "sync" and not is_impatient and plan["threads"] == 1 and not plan["passing_streams"]
    must_be_exact = not plan["in_graph"] and ((has_markers and plan["alone"]) or is_waited_for)
    assert is_exact or not must_be_exact, result.stderr
    assert is_exact or (finding["evidence"] and "nothing shows which" not in result.stderr), result.stderr
    if (mode, setting) == ("async", "plain") and not plan["graphs"] and not plan["passing_streams"]:
        assert sum(one.get("launches", 1) for one in named) <= plan["queues"]
    return is_exact, bool(must_be_exact)


@pytest.mark.parametrize(
    ("mode", "setting", "share"),
    [
        ("async", "plain", 1),
        ("sync", "plain", 1),
        ("off", "plain", 4),
        ("async", "one-queue", 2),
        ("sync", "one-queue", 4),
        ("async", "no-markers", 4),
        ("sync", "no-markers", 2),
        ("async", "sparse-markers", 4),
    ],
)
def test_exact_is_never_wrong_and_never_withheld(tmp_path, mode, setting, share):
    answers = Counter()
    for seed in range(1, SEEDS // share + 1):
        print("seed", seed)
        (tmp_path / str(seed)).mkdir()
        answers[check_random_work(Machine(tmp_path / str(seed)), mode, setting, seed)] += 1
    if share == 1:
        assert answers[True, True] >= SEEDS // 5
        assert answers[False, False] > 0

"""`--dump` and CUDIAG_DUMP, with the simulator's driver writing the dumps."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from cluster import FOUR_GPUS, SOCKETS, Job, groups, ranks_program, report
from dumping import GATHER, SOURCE, chain, chain_of, program
from harness import PROGRAMS, TORCH_PYTHON, assert_origin, line_of, wait_until

DUMP = {"CUDIAG_DUMP": 1}
ABORTED = -signal.SIGABRT


def run(machine, how="plain", sim=GATHER, env=(), built=None, **more):
    return machine.run(built or program(), how, sim=sim, env={**DUMP, **dict(env)}, **more)


def dumps_in(folder):
    return sorted(folder.glob("*.nvcudmp"))


def test_the_line_within_the_kernel_is_joined_to_the_launch(machine, start, mode):
    result = run(machine, start=start, mode=mode)
    finding = result.only_finding("illegal-address")
    code = finding["origin"]["device_code"]
    assert_origin(finding, SOURCE, "launch gather")
    assert (result.status, finding["origin"]["kernel"], finding["consequences"]) == (ABORTED, "gather", [])
    assert (chain_of(code), code["block"], code["thread"]) == (
        chain("element", "row_sum", "gather"),
        [4, 2, 0],
        [0, 4, 0],
    )
    assert "in element  return table[row * 3 + column];" in result.stderr
    assert "the program never saw the error" in result.stderr
    assert machine.records() == [Path(finding["facts"]["dump"])]


def test_the_flag_says_what_it_costs_and_every_format_shows_the_line(machine):
    result = machine.run(program(), "plain", sim=GATHER, flags=["--dump"])
    assert "will write a core dump and abort the process" in result.stderr
    place = f"inside_kernel.hpp:{line_of('inside_kernel.hpp', 'element')} in element"
    for form in ("text", "markdown", "html"):
        shown = machine.cudiag("report", "--format", form).stdout
        assert (place in shown, "block (4, 2, 0), thread (0, 4, 0)" in shown) == (True, True)
    assert "CUDIAG_DUMP=1" in machine.cudiag("env", "--dump").stdout


@pytest.mark.parametrize("driver", ["13.0", "12.4", "12.2"])
def test_a_healthy_program_is_left_alone(machine, start, driver):
    result = run(machine, sim=f"--driver {driver}", start=start, built=PROGRAMS / "driver_only.py")
    machine.assert_healthy(result)
    assert "WARNING" not in result.stderr
    assert ("LIGHTWEIGHT" if driver == "12.2" else "skip_global_memory") in result.stdout


def test_an_abort_of_the_programs_own_is_no_finding(machine, start):
    result = run(machine, "abort", start=start)
    assert (result.status, result.shown, machine.records(), list(machine.folder.iterdir())) == (ABORTED, [], [], [])


@pytest.mark.parametrize(
    ("how", "mode"), [("graph", "sync"), ("graph", "async"), ("streams", "async"), ("streams", "off")]
)
def test_the_one_kernel_among_many_suspects(machine, how, mode):
    sim = f"{GATHER} --duration clear:200 --duration calls_out:200 --duration count:200 --duration gather:50"
    without = machine.run(program(), how, sim=sim, mode=mode).only_finding("illegal-address")
    assert len(without["suspects"]) > 2
    finding = run(machine, how, sim=sim, mode=mode).findings[-1]
    assert_origin(finding, SOURCE, "launch gather")
    assert "suspects" not in finding
    assert chain_of(finding["origin"]["device_code"]) == chain("element", "row_sum", "gather")


def test_two_launches_of_one_kernel_are_told_apart_by_their_grids(machine):
    finding = run(machine, "twice", sim="--fault illegal-address@clear:2", mode="off").only_finding("illegal-address")
    assert_origin(finding, SOURCE, "launch clear again")


def test_two_nodes_of_one_kernel_stay_suspects(machine):
    result = run(machine, "graph-twice", sim="--fault illegal-address@clear:2")
    finding = result.only_finding("illegal-address")
    assert_origin(finding, SOURCE, "replay", exact=False)
    assert [one["line"] for one in finding["suspects"]] == [
        line_of(SOURCE, f"launch clear{end}") for end in ("", " again")
    ]
    assert ("= kernel    clear" in result.stderr, "= suspects  clear at" in result.stderr) == (True, True)


@pytest.mark.parametrize(
    ("fault", "cause", "functions"),
    [
        ("assert@insist", "device-assert", ["insist"]),
        ("misaligned-address@clear", "misaligned-address", ["clear"]),
        ("illegal-instruction@clear", "illegal-instruction", ["clear"]),
        ("illegal-address@calls_out", "illegal-address", ["element", "row_sum", "far_away", "calls_out"]),
    ],
)
def test_each_kind_of_fault(machine, fault, cause, functions):
    finding = run(machine, sim=f"--fault {fault}").only_finding(cause)
    assert_origin(finding, SOURCE, f"launch {functions[-1]}")
    assert chain_of(finding["origin"]["device_code"]) == chain(*functions)


def test_an_assertion_whose_text_was_lost_is_not_said_to_be_printed(machine):
    fixes = [
        run(machine, sim="--fault assert@insist", built=program(flag)).findings[-1]["fixes"]
        for flag in ("-lineinfo", "-O2")
    ]
    assert ("this line asserts" in fixes[0][0], "with core dumps off" in fixes[1][0]) == (True, True)


def test_the_records_pointers_still_count(machine, start):
    finding = run(machine, "freed", start=start).only_finding("use-after-free")
    assert finding["origin"]["device_code"]["function"] == "element"


def test_without_a_line_table_it_gives_the_offset_and_the_flag(machine):
    result = run(machine, built=program("-O2"))
    code = result.only_finding("illegal-address")["origin"]["device_code"]
    assert (code["function"], "file" in code, code["function_offset"] > 0) == ("gather", False, True)
    assert (f"gather+{code['function_offset']:#x}" in result.stderr, "-lineinfo" in result.stderr) == (True, True)


def test_a_warp_that_has_ended_leaves_its_line(machine):
    finding = run(machine, "graph", sim=f"{GATHER} --quirk warps-end-early").only_finding("illegal-address")
    code = finding["origin"]["device_code"]
    assert_origin(finding, SOURCE, "launch gather")
    assert (chain_of(code), "thread" in code) == (chain("element", "row_sum", "gather"), False)


def test_a_fault_that_gives_no_dump_is_diagnosed_as_ever(machine, start):
    result = run(machine, sim="--fault launch-failure@gather", start=start)
    assert (result.status, "device_code" in result.only_finding("kernel-failure")["origin"]) == (1, False)
    assert machine.records() == []


def test_a_worker_that_dumps_is_reported_though_its_parent_succeeds(machine, start):
    result = machine.run("sh", "-c", '"$0" plain; true', program(), sim=GATHER, env=DUMP, start=start)
    assert (result.status, result.only_finding("illegal-address")["origin"]["device_code"]["function"]) == (
        0,
        "element",
    )


def test_a_workers_fault_is_shown_while_its_parent_lives_on(machine):
    command = machine.prepare(["sh", "-c", '"$0" plain; read -r line', program()], sim=GATHER, env=DUMP)
    with subprocess.Popen(**command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        wait_until(machine.findings)
        shown = running.communicate("\n", timeout=60)[1]
    assert (shown.count("error[illegal-address]"), "in element" in shown, "lives on" in shown) == (1, True, False)


def test_the_rank_that_dumps_is_the_jobs_cause(machine, start):
    sim = f"{FOUR_GPUS} --fault illegal-address@culprit"
    with Job(machine, ranks_program(), "fault", 2, sim=sim, env={**SOCKETS, **DUMP}, start=start) as job:
        assert job.wait() == [1, 1, ABORTED, 1]
    document = report(machine)
    (finding,) = document["findings"]
    assert_origin(finding, "ranks.cu", "culprit")
    assert (finding["origin"]["rank"], finding["origin"]["device_code"]["function"]) == (2, "culprit")
    assert groups(document) == ["rank 2: failed with illegal-address", "ranks 0-1, 3: stopped because of rank 2"]


def test_a_child_gets_a_dump_of_its_own(machine, start):
    result = machine.run(PROGRAMS / "driver_only.py", program(), "plain", sim=GATHER, env=DUMP, start=start)
    finding = result.only_finding("illegal-address")
    assert f"{finding['origin']['pid']}-" in Path(finding["facts"]["dump"]).name


def test_a_handler_of_the_programs_does_not_hide_the_dump(machine):
    result = run(machine, "own-handler")
    assert (result.status, result.only_finding("illegal-address")["origin"]["kernel"]) == (ABORTED, "gather")


@pytest.mark.parametrize("name", [None, "mine-%h-%p.dump", "mine[1].dump"])
def test_a_dump_that_the_user_asked_for_is_read_and_left(machine, start, name):
    own = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1, **({"CUDA_COREDUMP_FILE": name} if name else {})}
    finding = machine.run(program(), "plain", sim=GATHER, env=own, start=start).only_finding("illegal-address")
    dump = Path(finding["facts"]["dump"])
    assert (dump.parent, dump.is_file(), machine.records()) == (machine.folder, True, [])


@pytest.mark.parametrize(
    ("own", "added"),
    [
        ({"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"}, set()),
        ({"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "0"}, set()),
        ({"CUDA_COREDUMP_GENERATION_FLAGS": "skip_abort"}, {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION"}),
        ({"CUDA_COREDUMP_FILE": "mine"}, {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "CUDA_COREDUMP_GENERATION_FLAGS"}),
    ],
)
def test_the_users_settings_stay(machine, own, added):
    result = run(machine, env=own, sim="", built=PROGRAMS / "driver_only.py")
    seen = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert (set(seen), own.items() <= seen.items()) == (set(own) | added, True)
    assert ("there will be no GPU core dump" in result.stderr) == ("0" in own.values())


def test_without_the_abort_the_program_meets_the_fault_too(machine, start):
    result = run(machine, "graph", env={"CUDA_COREDUMP_GENERATION_FLAGS": "skip_abort"}, start=start)
    finding = result.only_finding("illegal-address")
    assert_origin(finding, SOURCE, "launch gather")
    assert (result.status, len(finding["consequences"]), "aborts" in result.stderr) == (1, 1, False)


def test_an_earlier_runs_dump_is_not_taken_for_this_ones(machine):
    own = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1, "CUDA_COREDUMP_FILE": "core.nvcudmp"}
    machine.run(program(), "plain", sim=GATHER, env=own, start="plain")
    os.utime(machine.folder / "core.nvcudmp", (1, 1))
    assert machine.run(program(), "abort", env=own).shown == []


@pytest.mark.parametrize("name", ["| cat >/dev/null", "nowhere/core"])
def test_a_dump_that_cannot_be_read_is_said_to_be_lost(machine, start, name):
    result = run(machine, env={"CUDA_COREDUMP_FILE": name}, start=start)
    assert (result.status, "there is no GPU core dump to read" in result.stderr) == (ABORTED, True), result.stderr


def test_without_room_it_asks_for_no_dump(machine):
    result = machine.run("sh", "-c", 'ulimit -f 100000; exec "$0" plain', program(), sim=GATHER, env=DUMP)
    assert (result.status, result.shown, "has no room" in result.stderr) == (1, ["illegal-address"], True)


def test_old_dumps_make_room_and_other_files_stay(machine, start):
    def left(name, mebibytes, age_hours):
        path = machine.temporary / name
        with path.open("wb") as file:
            file.truncate(mebibytes << 20)
        os.utime(path, (path.stat().st_mtime - 3600 * age_hours,) * 2)
        return path

    kept = [left("cudiag-1-a.record.1.1.nvcudmp", 300, 1), left("core_1_host_1.nvcudmp", 900, 100)]
    removed = [left("cudiag-2-b.record.2.2.nvcudmp", 300, 2), left("cudiag-3-c.record.3.3.nvcudmp", 1, 100)]
    finding = run(machine, start=start).only_finding("illegal-address")
    assert dumps_in(machine.temporary) == sorted([*kept, Path(finding["facts"]["dump"])])
    assert not any(path.exists() for path in removed)


@pytest.mark.large
def test_tritons_line_is_in_the_users_python(machine, start):
    caches = {"TRITON_CACHE_DIR": machine.temporary / "triton", **DUMP}
    result = machine.run(
        TORCH_PYTHON, PROGRAMS / "with_triton.py", sim="--fault illegal-address@culprit", env=caches, start=start
    )
    finding = result.only_finding("illegal-address")
    assert_origin(finding, "with_triton.py", "launch")
    assert chain_of(finding["origin"]["device_code"]) == [
        ("with_triton.py", line_of("with_triton.py", "store"), "culprit")
    ]
    assert ("Traceback" in result.stderr, "mask of that tl.load" in result.stderr) == (False, True)
    assert f"with_triton.py:{line_of('with_triton.py', 'launch')} in <module>" in finding["evidence"][-1]


@pytest.mark.large
def test_a_kernel_of_pytorchs_within_a_graph(machine):
    result = machine.run(
        TORCH_PYTHON, "-X", "faulthandler", PROGRAMS / "torch_graph.py", sim="--fault illegal-address@sigmoid", env=DUMP
    )
    origin = result.only_finding("illegal-address")["origin"]
    assert (origin["exact"], origin["line"]) == (True, line_of("torch_graph.py", "capture") + 1)
    assert ("sigmoid" in origin["device_code"]["function"], "-lineinfo" in result.stderr) == (True, False)

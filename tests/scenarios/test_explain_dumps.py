"""`cudiag explain` on a GPU core dump: what it finds, what that takes, and damaged ones."""

import gzip
import resource
import subprocess

import pytest
from core_dump import WARPS, CoreDump, Elf
from dumping import chain, chain_of, dump_from, explained, finding_in, program
from harness import BUILD, CUDIAG, fuzz_rounds, need


@pytest.fixture
def dump(machine):
    return dump_from(machine, program(), "plain")


def edited(path, edit):
    dump = CoreDump(path.read_bytes())
    edit(dump)
    path.write_bytes(dump.data)
    return path


def test_it_needs_no_record_and_no_gpu(machine, dump):
    finding = finding_in(dump.rename(machine.folder / "any name"))
    origin = finding["origin"]
    assert (finding["cause"], finding["confidence"], origin["kernel"]) == ("illegal-address", "certain", "gather")
    assert (origin["exact"], origin["gpu"], "file" in origin) == (True, "Simulated sm_80", False)
    assert chain_of(origin["device_code"]) == chain("element", "row_sum", "gather")
    assert finding["facts"]["exception"] == "CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS"
    assert machine.cudiag("explain", "--check", "any name").status == 1
    with (machine.folder / "any name").open() as redirected:
        assert b"in element" in subprocess.check_output([CUDIAG, "explain"], stdin=redirected)


def test_the_faulting_gpu_is_named(machine):
    dump = dump_from(machine, program(), "second-gpu", sim="--gpus sm_90,sm_80 --fault illegal-address@gather")
    origin = finding_in(dump)["origin"]
    assert (origin["device"], origin["gpu"], origin["device_code"]["function"]) == (1, "Simulated sm_80", "element")


def test_ranks_that_fault_alike_are_one_finding_and_a_log_adds_only_what_is_new(machine, dump):
    packed, log = machine.folder / "core.nvcudmp.gz", machine.folder / "job.log"
    packed.write_bytes(gzip.compress(dump.read_bytes()))
    log.write_text("RuntimeError: CUDA error: an illegal memory access was encountered\n")
    (finding,) = explained(log, packed, dump)["findings"]
    assert (finding["process_count"], finding["origin"]["device_code"]["function"]) == (2, "element")


def test_a_line_table_that_the_driver_has_not_relocated(dump):
    original = Elf(program("-lineinfo", "-cubin").read_bytes())
    before = dump.read_bytes()
    edited(dump, lambda core: core.replace_in_image(".debug_line", original.contents(original.named(".debug_line"))))
    assert dump.read_bytes() != before
    assert chain_of(finding_in(dump)["origin"]["device_code"]) == chain("element", "row_sum", "gather")


@pytest.mark.parametrize(
    ("number", "cause", "words"),
    [
        (5, "illegal-address", "extern __shared__"),
        (9, "illegal-instruction", "HARDWARE_STACK_OVERFLOW"),
        (21, "kernel-failure", "`gather` failed with CUDBG_EXCEPTION_WARP_TMEM_LEAK"),
        (99, "kernel-failure", "`gather` failed with GPU exception 99"),
    ],
)
def test_other_exceptions(dump, number, cause, words):
    finding = finding_in(edited(dump, lambda core: core.set_exception(number)))
    assert (finding["cause"], words in str(finding)) == (cause, True)


def test_an_instruction_that_is_not_the_faulting_one_is_said_to_be_so(dump):
    precise = finding_in(dump)
    later = finding_in(edited(dump, lambda core: core.set_in_each(WARPS, 24, "<I", 0)))
    assert later["origin"]["device_code"]["function_offset"] == precise["origin"]["device_code"]["function_offset"] + 16
    assert ["where the thread stopped" in str(one["evidence"]) for one in (precise, later)] == [False, True]


def test_damaged_code_leaves_the_exception_and_the_thread(dump):
    finding = finding_in(
        edited(dump, lambda core: core.replace_in_image(".symtab", bytes(core.image().named(".symtab").size)))
    )
    assert (finding["cause"], finding["origin"]["exact"]) == ("illegal-address", False)
    assert finding["origin"]["device_code"] == {"block": [4, 2, 0], "thread": [0, 4, 0]}


def test_without_an_exception_it_lists_what_was_running(dump):
    report = explained(edited(dump, lambda core: core.set_exception(0)))
    assert (report["findings"], "shows no exception" in report["verdict"]) == ([], True)
    assert [row[0] for row in report["tables"][0]["rows"]] == ["gather"]


@pytest.mark.parametrize(("size", "words"), [(0, "it is empty"), (10, "not a GPU core dump"), (5000, "cut short")])
def test_an_unfinished_dump_is_refused_with_its_reason(machine, dump, size, words):
    dump.write_bytes(dump.read_bytes()[:size])
    result = machine.cudiag("explain", dump)
    assert (result.status, "cannot read the GPU core dump" in result.stderr, words in result.stderr) == (2, True, True)


def test_memory_is_never_read(machine, dump):
    """300 GiB could not be read in ten seconds of processor time, nor be held or mapped in 256 MiB."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    expected = subprocess.check_output([CUDIAG, "explain", dump])
    CoreDump(dump.read_bytes()).write_with_memory(dump, 300 << 30, more_sections=300_000)
    assert subprocess.check_output([CUDIAG, "explain", dump], preexec_fn=limit) == expected
    dump.unlink()


@pytest.mark.large
def test_fuzzed_dumps(machine):
    fuzzer, rounds = need(BUILD / "asan/bin/dump_fuzzer"), fuzz_rounds(200)
    files = [
        dump_from(machine, program(), "plain", sim=sim).rename(machine.folder / f"{number}.nvcudmp")
        for number, sim in enumerate(
            [
                "--fault illegal-address@calls_out",
                "--fault assert@insist",
                "--fault illegal-address@count --quirk warps-end-early",
            ]
        )
    ]
    result = machine.run("setarch", "-R", fuzzer, rounds, 1, *files, start="plain", sim=None)
    assert result.status == 0, result.stderr
    assert [rounds / 4 < int(accepted) < rounds for accepted in result.stdout.split()] == [True] * len(files)

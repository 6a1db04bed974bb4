"""What a CUDA programmer looks at first: who launched the kernel, with what, and how large its buffers were."""

import re
import subprocess

import pytest
from harness import PROGRAMS, SIM, TORCH_PYTHON, assert_origin, cxx, line_of, nvcc

SOURCE = "arguments.cu"
PYTHONS_WORDS = re.compile(r"torch|tensor|\.item\(|\.cpu\(|batch|model|multiprocessing")


def compiled(*flags, **how):
    return nvcc(SOURCE, "--extended-lambda", *flags, standard=17, **how)


def fault(machine, words, cause, *flags, at="touch", sim="", runtime="shared", **how):
    program = compiled(*flags, runtime=runtime)
    return machine.run(program, *words.split(), sim=f"--fault illegal-address@{at} {sim}", **how).only_finding(cause)


def without(machine, what):
    """The program with its debug information or all its symbols stripped."""
    program = compiled()
    subprocess.run(["strip", what, "-o", machine.temporary / "stripped", program], check=True)
    return machine.temporary / "stripped"


@pytest.mark.parametrize("flags", [(), ("-O2",)])
def test_the_callers_of_a_wrapper_and_what_its_lambda_captured(machine, flags):
    finding = fault(machine, "lambda host", "host-pointer", *flags)
    assert_origin(finding, SOURCE, "wrapper")
    assert [one["line"] for one in finding["origin"]["callers"]] == [line_of(SOURCE, "caller"), line_of(SOURCE, "main")]
    assert (finding["confidence"], finding["facts"]["argument"]) == ("likely", "`body.capture1` in argument 2")


def test_stripped_frames_have_offsets_that_addr2line_knows(machine):
    result = machine.run(without(machine, "--strip-all"), "lambda", "host", sim="--fault illegal-address@touch")
    origin = result.only_finding("host-pointer")["origin"]
    offsets = [frame["offset"] for frame in (origin, *origin["callers"])]
    lines = subprocess.check_output(["addr2line", "-e", compiled(), *offsets], text=True)
    assert re.search(rf"{SOURCE}:{line_of(SOURCE, 'caller')}\b", lines)
    assert all(f"stripped+{offset}" in result.stderr for offset in offsets)


@pytest.mark.parametrize("runtime", ["shared", "static"])
def test_the_grid_the_block_and_the_numbers(machine, runtime):
    finding = fault(machine, "plain live", "illegal-address", runtime=runtime)
    assert finding["origin"]["launch"].splitlines() == [
        "number 1 from this place, grid (2, 3), block 4, 128 bytes of dynamic shared memory",
        "with count=-16, factor=0.5, clamp=true",
    ]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_which_launch_from_its_place(machine, mode):
    facts = fault(machine, "loop live", "illegal-address", at="touch:7", mode=mode)["facts"]
    assert (facts["launch_from_place"], facts["scalar_arguments"]) == (7, ["count=6"])


def test_launches_are_counted_past_the_end_of_the_history(machine):
    finding = fault(machine, "loop live", "illegal-address", at="touch:20000")
    assert 19999 <= finding["facts"]["launch_from_place"] <= 20000  # a process's first launch has a stack of its own
    assert "or later" in finding["origin"]["launch"]


@pytest.mark.parametrize(
    ("words", "cause", "confidence", "argument", "fix"),
    [
        ("struct freed", "use-after-free", "likely", "`scene.layers[1].pixels` in argument 1", "move the free"),
        ("mirrored host", "host-pointer", "possible", "`buffer.on_host` in argument 1", "without what it points to"),
        ("c freed", "use-after-free", "likely", "argument 2", "move the free"),
        ("this live", "host-pointer", "likely", "`body.capture1` in argument 2", "[*this]"),
        ("reference live", "host-pointer", "likely", "argument 1", "by value"),
        ("plain global", "host-pointer", "likely", "argument 1", "with cudaMalloc"),
        ("plain device-variable", "host-pointer", "likely", "argument 1", "cudaGetSymbolAddress(&address, weights)"),
        ("lambda constant", "host-pointer", "likely", "`body.capture1` in argument 2", "(&address, tables::gains)"),
    ],
)
def test_a_bad_pointer_is_found_by_any_route(machine, words, cause, confidence, argument, fix):
    finding = fault(machine, words, cause)
    assert (finding["confidence"], finding["facts"]["argument"]) == (confidence, argument)
    assert fix in finding["fixes"][0]


@pytest.mark.parametrize("route", ["struct", "c", "lambda"])
def test_a_good_one_is_listed_and_not_blamed(machine, route):
    evidence = "\n".join(fault(machine, f"{route} live", "illegal-address")["evidence"])
    assert f"(16 elements), in an allocation from {PROGRAMS / SOURCE}:{line_of(SOURCE, 'allocate')}" in evidence
    assert "would be missed" not in evidence


@pytest.mark.parametrize(
    ("route", "confidence", "argument"),
    [("struct", "possible", "the word at byte 32 of argument 1"), ("c", "likely", "argument 2")],
)
def test_without_types_a_word_in_a_struct_is_only_possibly_a_pointer(machine, route, confidence, argument):
    result = machine.run(without(machine, "--strip-debug"), route, "freed", sim="--fault illegal-address@touch")
    finding = result.only_finding("use-after-free")
    assert (finding["confidence"], finding["facts"]["argument"]) == (confidence, argument)


@pytest.mark.parametrize(
    ("words", "how", "said"),
    [
        ("large freed", {}, "not all of argument 1 was read"),
        ("c freed", {"env": {"CUDA_LOG_FILE": "stderr"}}, "its arguments were not read"),
        ("struct freed", {"sim": "--quirk private-launches"}, "not all of argument 1 was read"),
    ],
)
def test_it_says_when_pointers_were_not_read(machine, words, how, said):
    assert said in "\n".join(fault(machine, words, "illegal-address", **how)["evidence"])


def test_a_copy_to_the_name_of_a_device_variable(machine):
    finding = fault(machine, "copy device-variable", "bad-api-argument")
    assert (finding["facts"]["variable"], "cudaMemcpyToSymbol" in finding["fixes"][0]) == ("weights", True)


def replay(machine, how, cause):
    program = nvcc("graph_pointers.cu", standard=17)
    return machine.run(program, how, sim="--fault illegal-address@clear").only_finding(cause)


@pytest.mark.parametrize("how", ["captured", "struct", "added"])
def test_the_node_of_a_graph_that_holds_freed_memory(machine, how):
    finding = replay(machine, how, "use-after-free")
    assert_origin(finding, "graph_pointers.cu", how, exact=False)
    assert finding["facts"]["freed_at"].endswith(f":{line_of('graph_pointers.cu', 'free')}")
    assert "a graph keeps the addresses" in finding["fixes"][0]


@pytest.mark.parametrize(("how", "is_unread"), [("changed-before", False), ("changed-after", True)])
def test_a_node_that_was_given_another_pointer_is_not_blamed(machine, how, is_unread):
    assert ("would be missed" in "\n".join(replay(machine, how, "illegal-address")["evidence"])) == is_unread


@pytest.mark.parametrize(
    ("how", "sizes"),
    [
        ("gemm", (64 * 32 * 4, 32 * 16 * 4, 64 * 16 * 4)),
        ("transposed", ((63 * 64 + 32) * 4, 32 * 16 * 4, 64 * 16 * 4)),
        ("gemv", (64 * 32 * 4, 63 * 4, 64 * 4)),
        ("batched", (64 * 32 * 4, 3 * 512 * 4, 3 * 1024 * 4)),
        ("typed", (64 * 32 * 2, 32 * 16 * 2, 64 * 16 * 4)),
        ("lt", (64 * 32 * 2, 32 * 16 * 2, 64 * 16 * 2)),
        ("lt-rows", ((63 * 100 + 32) * 2, (31 * 100 + 16) * 2, (63 * 100 + 16) * 2)),
    ],
)
def test_a_product_against_its_buffers(machine, how, sizes):
    program = cxx("short_operands.cpp", SIM / "libcublas.so.13", SIM / "libcublasLt.so.13", SIM / "libcudart.so.13")
    for short in (0, 1, 2, None):
        given = [size - (index == short) for index, size in enumerate(sizes)]
        facts = machine.run(program, how, *given, sim="--fault illegal-address@gemm").findings[-1]["facts"]
        assert facts.get("needed_bytes") == (None if short is None else sizes[short])


@pytest.mark.parametrize(
    ("what", "cause", "said", "fix"),
    [
        ("bytes", "illegal-address", "possibly bytes were taken for elements: the launch has count=1000", "1000 * 4"),
        ("sizeof", "illegal-address", "possibly argument 1 is too short", "size of a pointer"),
        ("short", "illegal-address", "possibly argument 2 is too short", "or pass 500"),
        ("unguarded", "illegal-address", "possibly threads run past the end: there are 1024", "to find the access"),
        ("fitting", "illegal-address", "(1 element)", "to find the access"),
        ("no-shared", "illegal-address", "the launch gave it 0 bytes", "third launch parameter"),
        ("shared", "illegal-address", "128 bytes of dynamic shared memory", "to find the access"),
        ("reset", "use-after-free", "had been freed", "cudaDeviceReset at"),
        ("owner", "use-after-free", "had been freed", "copy constructor"),
        ("swapped", "invalid-launch-config", "swap the two", "at or below 1024"),
        ("cooperative", "invalid-launch-config", "more blocks than the GPU can run at once", "Occupancy"),
        ("symbol-name", "bad-api-argument", "not given a __device__ or __constant__ variable", "no quotes"),
        ("symbol-size", "bad-api-argument", "68 bytes into `gains`, which has only 64", "at most 64"),
        ("fill-host", "bad-api-argument", "must be on the GPU", "cudaMalloc gave"),
        ("address-of", "bad-api-argument", "must be on the GPU", "address of that pointer"),
        ("pitch", "bad-api-argument", "the pitch of the source is 100 bytes", "at least 400"),
        ("rows", "bad-api-argument", "4496 bytes, and the destination has only 4000", "allocate more"),
        ("prefetch", "bad-api-argument", "needs managed memory", "cudaMallocManaged"),
        ("unrecorded", "bad-api-argument", "holds no time", "record both"),
        ("destroyed", "bad-api-argument", "`stage` was launched with a stream", "not yet destroyed"),
        ("capture-default", "capture-violation", "legacy default stream, which cannot", "cudaStreamCreate"),
        ("capture-twice", "capture-violation", "already being captured", "end that capture"),
        ("capture-none", "capture-violation", "not being captured", "pass the stream"),
        ("capture-wait", "capture-violation", "broke the capture", "after its end"),
        ("leak", "out-of-memory", "too little free memory", "ask for less"),
    ],
)
def test_an_everyday_mistake_is_told_in_the_words_of_cuda(machine, what, cause, said, fix):
    result = machine.run(nvcc("slips.cu", standard=17), what, sim="--fault illegal-address@_Z")
    fixes = result.only_finding(cause)["fixes"]
    assert said in result.stderr
    assert fix in fixes[0]
    assert not PYTHONS_WORDS.search("\n".join(fixes).replace(str(PROGRAMS), ""))


@pytest.mark.large
def test_a_tensor_that_was_freed_under_a_graph(machine):
    result = machine.run(
        TORCH_PYTHON, PROGRAMS / "freed_in_graph.py", sim="--no-numbers --fault illegal-address@sigmoid"
    )
    finding = result.only_finding("use-after-free")
    assert_origin(finding, "freed_in_graph.py", "use", exact=False)
    assert "keep every tensor" in finding["fixes"][0]
    assert not {"launch", "callers"} & set(finding["origin"])

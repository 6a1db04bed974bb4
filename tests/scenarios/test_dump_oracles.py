"""The simulator's writer and cudiag's reader must not confirm each other: NVIDIA's own tools judge both."""

import re
import subprocess
from pathlib import Path

import pytest
from core_dump import CoreDump
from dumping import GATHER, dump_from, explained, finding_in, program
from harness import CACHE, CUDIAG, PROGRAMS, TORCH_PYTHON, need

pytestmark = pytest.mark.large
TOOLS = CACHE / "cuda-gdb/bin"
BUSY = "--duration clear:200 --duration calls_out:200 --duration count:200 --duration gather:50"


def assert_debugger_agrees(dump):
    commands = [f"target cudacore {dump}", "info cuda kernels", "cuda block thread"]
    shown = subprocess.run(
        [need(TOOLS / "cuda-gdb"), "-nx", "-batch", *(f"-ex={one}" for one in commands)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        check=True,
    ).stdout
    finding = finding_in(dump)
    code = finding["origin"]["device_code"]
    words = finding["facts"]["exception"].removeprefix("CUDBG_EXCEPTION_").replace("_", " ").title()
    assert ("Assertion failed." if words == "Warp Assert" else f"CUDA Exception: {words}") in shown, shown
    (focused,) = re.findall(r"^\* .*", shown, re.MULTILINE)
    assert finding["origin"]["kernel"].partition("<")[0] in focused, shown
    assert "block ({},{},{}), thread ({},{},{})".format(*code["block"], *code["thread"]) in shown.splitlines(), shown


@pytest.mark.parametrize(
    ("how", "sim", "flag", "arch"),
    [
        ("plain", GATHER, "-lineinfo", "80"),
        ("plain", GATHER, "-O2", "80"),
        ("plain", f"{GATHER} --gpus sm_120 --driver 13.2", "-lineinfo", "120"),
        ("second-gpu", f"{GATHER} --gpus sm_90,sm_80", "-lineinfo", "80"),
        ("streams", f"{GATHER} {BUSY}", "-lineinfo", "80"),
        ("graph", "--fault misaligned-address@count", "-lineinfo", "80"),
        ("plain", "--fault illegal-instruction@clear", "-lineinfo", "80"),
        ("plain", "--fault illegal-address@calls_out", "-lineinfo", "80"),
        ("plain", "--fault assert@insist", "-lineinfo", "80"),
    ],
)
def test_cuda_gdb_agrees(machine, how, sim, flag, arch):
    assert_debugger_agrees(dump_from(machine, program(flag, arch=arch), how, sim=sim))


@pytest.mark.parametrize("driver", ["12.2", "12.6", "13.0"])
def test_cuda_gdb_agrees_on_each_drivers_entries(machine, driver):
    sim = f"--driver {driver} --fault illegal-address@selftest_store"
    assert_debugger_agrees(dump_from(machine, CUDIAG, "selftest-subject", "store", sim=sim))


def test_cuda_gdb_agrees_on_triton(machine):
    machine.environment["TRITON_CACHE_DIR"] = str(machine.temporary)
    assert_debugger_agrees(
        dump_from(machine, TORCH_PYTHON, PROGRAMS / "with_triton.py", sim="--fault illegal-address@culprit")
    )


def listing_of(cubin):
    """The section, offset, text and chain of lines of each instruction."""
    text = subprocess.check_output([need(TOOLS / "nvdisasm"), "-c", "-gi", cubin], text=True, timeout=120)
    lines, is_new = [], True
    for line in text.splitlines():
        if match := re.match(r"\s*\.section\s+([^,]+)", line):
            section, lines = match[1], []
        elif match := re.match(r'\s*//## File "([^"]+)", line (\d+)', line):
            lines, is_new = [*([] if is_new else lines), (Path(match[1]).name, int(match[2]))], False
        elif match := re.match(r"\s*/\*([0-9a-f]{4,})\*/\s+(.*)", line):
            is_new = True
            yield section, int(match[1], 16), match[2], lines


def lines_of(code, most):
    return [(Path(frame["file"]).name, frame["line"]) for frame in [code, *code.get("callers", [])] if "file" in frame][
        :most
    ]


def cubin_of(flags, arch):
    """As the compiler wrote it, since nvdisasm can spin on relocated code."""
    return program(*flags, "-cubin", *(["-dlink"] if "-rdc=true" in flags else []), arch=arch)


@pytest.mark.parametrize(
    ("flags", "arch"),
    [(["-lineinfo"], "80"), (["-lineinfo"], "120"), (["-lineinfo", "-rdc=true"], "90"), (["-G"], "75")],
)
def test_nvdisasm_agrees_on_every_line(machine, flags, arch):
    listing = list(listing_of(cubin_of(flags, arch)))
    core = CoreDump(
        dump_from(machine, program(*flags, arch=arch), "plain", sim=f"{GATHER} --gpus sm_{arch}").read_bytes()
    )
    image, path = core.image(), machine.folder / "moved.nvcudmp"
    # The instructions on both sides of each change of line.
    edges = [
        one for at, one in enumerate(listing[:-1]) if one[3] and not listing[at - 1][3] == one[3] == listing[at + 1][3]
    ]
    assert (len({one[0] for one in edges}) >= 5, len(edges) > 20) == (True, True)
    for section, offset, _, lines in edges:
        core.fault_at(image.named(section).address + offset)
        path.write_bytes(core.data)
        assert lines_of(explained(path)["findings"][0]["origin"]["device_code"], None) == lines, (section, offset)


@pytest.mark.parametrize("arch", ["80", "120"])
def test_a_planted_fault_lies_at_the_first_access_to_global_memory(machine, arch):
    listing = list(listing_of(cubin_of(["-lineinfo"], arch)))
    for kernel in ("clear", "gather", "calls_out", "count"):
        dump = dump_from(machine, program(arch=arch), "plain", sim=f"--gpus sm_{arch} --fault illegal-address@{kernel}")
        lines = next(one[3] for one in listing if kernel in one[0] and re.search(r"\b(LDG|STG|REDG?|ATOMG)\b", one[2]))
        assert lines_of(finding_in(dump)["origin"]["device_code"], len(lines)) == lines

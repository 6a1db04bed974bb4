"""The manual against the product: each `console` block is run, links lead somewhere, and the picture is the build's.

The blocks of a page run one after another, in a folder with a copy of examples/. A comment `<!-- with-sim OPTIONS -->`
before a block sets up the simulator, and a line `...` stands for any number of lines.
"""

import re
import shutil
import socket
import subprocess

import pytest
from cluster import NCCL, isolated
from harness import BUILD, CUDIAG, ROOT, SIM, TOOLKIT, TORCH_PYTHON

PAGES = {str(page.relative_to(ROOT)): page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
BLOCK = re.compile(r"(?:<!-- with-sim (.*) -->\n)?^```console\n((?:.*\n)*?)```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
TOOLS = {
    "python": f'"{TORCH_PYTHON}"',
    "torchrun": f'env LD_PRELOAD="$LD_PRELOAD:{NCCL}/libnccl.so.2" "{TORCH_PYTHON}" -m torch.distributed.run',
    "nvcc": f'env -u LD_PRELOAD "{TOOLKIT}/bin/nvcc" -L"{SIM}"',
}
# What differs from one run to the next.
VARYING = [
    r"\d{8}-\d{6}-\d+",
    r"0x[0-9a-f]{8,}",
    r"[\d.]+ (?:ms|s)\b",
    r"(?<=process )\d+",
    r"(?<=; line )\d+",  # a traceback's length goes by the version of Python
]


def steady(text):
    return re.sub("|".join(VARYING), "*", "".join(line.rstrip() + "\n" for line in text.strip().splitlines()))


def is_shown_by(shown, output):
    parts = (r"(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in steady(shown).splitlines())
    return re.fullmatch("".join(parts), steady(output)) is not None


def test_an_excerpt_must_have_the_outputs_lines_in_order():
    output = "one\ntook 1.5 s\nthree\n"
    assert [is_shown_by(shown, output) for shown in ("...\ntook 2 s\n...", "one\n...")] == [True, True]
    assert [is_shown_by(shown, output) for shown in ("one\nthree", "...\nthree\n...\none", "")] == [False] * 3


def pages_with_examples():
    for name, text in sorted(PAGES.items()):
        commands = [command for _, block in BLOCK.findall(text) for command, _ in COMMAND.findall(block)]
        needs_pytorch = any(re.search("python|torchrun", command) for command in commands)
        if commands:
            yield pytest.param(name, marks=[pytest.mark.large] * needs_pytorch)


@pytest.mark.parametrize("name", pages_with_examples())
def test_a_pages_commands_print_what_it_shows(machine, tmp_path, name):
    shutil.copytree(ROOT / "examples", machine.folder / "examples")
    for tool, command in TOOLS.items():
        (tmp_path / tool).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (tmp_path / tool).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{CUDIAG.parent}:{machine.environment['PATH']}", "CUDIAG_SYSTEM_ROOT": tmp_path}
    for sim, block in BLOCK.findall(PAGES[name]):
        for command, shown in COMMAND.findall(block):
            shell = [*(isolated() if "torchrun" in command else []), "bash", "-c", command]
            how = machine.prepare(shell, start="plain", sim=sim, env=variables)
            done = subprocess.run(**how, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
            output = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "localhost", done.stdout)
            for folder, short in {f"{machine.folder}/": "", machine.temporary: "/tmp", BUILD: "build"}.items():
                output = output.replace(str(folder), short)
            assert is_shown_by(shown, output), f"$ {command}\n{output}"


def test_no_diagnosis_is_shown_outside_such_a_block():
    assert [name for name, text in PAGES.items() if re.search(r"^cudiag: |^ += \w+  ", BLOCK.sub("", text), re.M)] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_part_of_the_project():
    broken, reached = [], set()
    for name, text in PAGES.items():
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", re.sub("```.*?```", "", text, flags=re.DOTALL)):
            target = ((ROOT / name).parent / path).resolve() if path else ROOT / name
            if not (target.exists() and target.is_relative_to(ROOT)) or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{name}: {path}#{anchor}")
            reached |= {target} if name == "README.md" else set()
    assert broken == []
    assert [name for name in PAGES if ROOT / name not in reached] == ["README.md"]


def test_the_picture_has_each_folder_and_what_it_uses():
    declared = {}
    for file in ROOT.glob("*/CMakeLists.txt"):
        for name, uses in re.findall(r"cudiag_folder\((\w+)(?: USES ([a-z ]+))?", file.read_text()):
            declared[name] = set(uses.split())
    picture = re.search("```mermaid(.*?)```", PAGES["docs/architecture.md"], re.DOTALL)[1]
    arrows = re.findall(r"(\w+) -\.-> ([\w &]+)", picture)
    drawn = {name: set(uses.replace("&", " ").split()) for name, uses in arrows}

    def reach(name):
        return {further for used in drawn.get(name, ()) for further in (used, *reach(used))}

    assert {name: reach(name) for name in declared} == declared
    assert set(re.findall(r'\["(\w+)/', picture)) == {*declared, "shim", "python"}

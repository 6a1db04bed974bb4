"""Includes run the way that the CMake files declare, and never in a circle."""

import graphlib
import re
from pathlib import Path

import pytest
from harness import ROOT

FOLDERS = ["include", "support", "names", "sources", "analyzers", "report", "cli", "shim"]
# A library that would let a folder do another's job.
HOMES = {"nlohmann/": "report/json", "CLI/": "cli", "elfutils/": "sources/binary", "gelf.h": "sources/binary"}


def declared_uses():
    uses = {"include": set(), "shim": set()}
    for folder in FOLDERS[1:]:
        text = (ROOT / folder / "CMakeLists.txt").read_text()
        for kind, name, rest in re.findall(r"^(cudiag_folder|shim_layer)\((\w+)([^)]*)\)", text, re.MULTILINE):
            prefix = "shim/" if kind == "shim_layer" else ""
            used = rest.partition("LIBRARIES")[0].split()[1:]
            uses[prefix + name] = {prefix + other for other in used}
    uses["shim"] = {name for name in uses if name.startswith("shim/")}
    return uses


def target_of(file):
    return "/".join(file.parts[:2]) if file.parts[0] == "shim" and len(file.parts) > 2 else file.parts[0]


def read_includes():
    """Each file, with the project's files that it includes."""
    files = {file.relative_to(ROOT) for folder in FOLDERS for file in (ROOT / folder).rglob("*.[ch]pp")}
    includes = {}
    for file in files:
        names = re.findall(r'^#include "(.+\.hpp)"', (ROOT / file).read_text(), re.MULTILINE)
        bases = (file.parent, Path(), Path("include"), Path(file.parts[0]))
        includes[file] = {next((base / name for base in bases if base / name in files), name) for name in names}
    return includes


INCLUDES = read_includes()


def test_each_included_header_is_found_without_climbing():
    assert [(file, name) for file, names in INCLUDES.items() for name in names if isinstance(name, str)] == []


def test_a_folder_includes_only_what_it_declares():
    uses = declared_uses()
    wrong = [
        f"{file} includes {header}"
        for file, headers in INCLUDES.items()
        for header in headers
        if target_of(header) not in {"include", target_of(file), *uses[target_of(file)]}
    ]
    assert sorted(wrong) == []


@pytest.mark.parametrize("unit", [lambda file: file.parent, lambda file: file.with_suffix("")], ids=["folder", "file"])
def test_there_is_no_circle(unit):
    graph = {}
    for file, headers in INCLUDES.items():
        if file.parts[0] != "include" or unit(file) != file.parent:  # evidence.hpp gathers evidence/
            graph.setdefault(unit(file), set()).update({unit(header) for header in headers} - {unit(file)})
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


def test_a_library_stays_in_its_folder():
    strays = [
        f"{file} includes {library}"
        for file in INCLUDES
        for library, home in HOMES.items()
        if f"#include <{library}" in (ROOT / file).read_text() and not file.is_relative_to(home)
    ]
    assert sorted(strays) == []


def test_analyzers_touch_neither_files_nor_processes():
    headers = {header for file, headers in INCLUDES.items() if file.parts[0] == "analyzers" for header in headers}
    assert {header.parts[1] for header in headers if header.parts[0] == "support"} == {"text"}


def test_no_two_headers_of_the_command_define_one_name():
    """The linker would silently take one's members for the other's."""
    headers = [file for file in INCLUDES if file.suffix == ".hpp" and file.parts[0] != "shim"]
    texts = [(ROOT / file).read_text() for file in headers]
    own = "".join(text for text in texts if "namespace cudiag {" in text)
    names = re.findall(r"^(?:struct|class|enum class) (\w+) [:{]", own, re.MULTILINE)
    assert sorted({name for name in names if names.count(name) > 1}) == []

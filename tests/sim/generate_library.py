"""Write what a simulated library needs beside its hand-written functions.

Each public function gets a weak definition that fails loudly, or that does nothing if a file in no_ops/ lists it.
A variant for the per-thread default stream calls the plain function.
"""

import csv
import re
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
API = HERE.parent.parent / "api"
NOT_SUPPORTED = {"driver": 801, "runtime": 801, "cublas": 15, "cublaslt": 15, "cudnn": 3000, "nccl": 3}
NEWER_THAN_HEADERS = {"cuStreamBeginRecaptureToGraph": 13030}
MOST_ARGUMENT_WORDS = 16


def read_table(name, library):
    with (API / name).open() as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row["library"] == library]


def fallbacks(library, names):
    no_ops = set(re.sub(r"#.*", "", "".join(file.read_text() for file in HERE.glob("no_ops/*.txt"))).split())
    yield "#include <cstdio>"
    yield '#include "default_stream.hpp"'
    yield "static int not_modelled(const char* name) {"
    yield '    std::fprintf(stderr, "simulator: %s is not modelled\\n", name);'
    yield f"    return {NOT_SUPPORTED[library]};\n}}"
    words = [f"word{index}" for index in range(MOST_ARGUMENT_WORDS)]
    for name in sorted(names):
        plain = re.sub("_(ptsz|ptds)$", "", name)
        parameters, result = "", "0" if name in no_ops else f'not_modelled("{name}")'
        if plain != name and plain in names:
            parameters = ", ".join(f"std::uintptr_t {word}" for word in words)
            result = f"sim::call_per_thread(reinterpret_cast<void*>({plain}), {', '.join(words)})"
        yield f'extern "C" [[gnu::weak]] int {name}({parameters}) {{ return {result}; }}'


def entry_points(names, typedefs):
    """For cuGetProcAddress: the Nth version that cudaTypedefs.h has for a name is its _vN symbol."""
    versions = defaultdict(set, {name: {version} for name, version in NEWER_THAN_HEADERS.items()})
    for name, version in re.findall(r"\*PFN_(\w+?)_v(\d{4,5})(?:_pt[sd][zs])?\)", typedefs.read_text()):
        versions[name].add(int(version))
    yield '#include "driver/entry_points.hpp"'
    yield "const std::vector<sim::EntryPoint>& sim::entry_points() {"
    yield "    static const auto& table = *new std::vector<EntryPoint>{"
    for name, since in sorted(versions.items()):
        for number, version in enumerate(sorted(since), start=1):
            symbol = name if number == 1 else f"{name}_v{number}"
            per_thread = next((symbol + end for end in ("_ptsz", "_ptds") if symbol + end in names), symbol)
            if symbol in names:
                yield f'        {{"{name}", {version}, (void*){symbol}, (void*){per_thread}}},'
    yield "    };\n    return table;\n}"


def statuses(library):
    messages = {row["code"]: row["message"] for row in read_table("statuses.tsv", "runtime")}
    for row in read_table("statuses.tsv", "cublas" if library == "cublaslt" else library):
        yield f'{{{row["code"]}, "{row["name"]}", R"({messages.get(row["code"], row["name"])})"}},'


def main(library, version, output, cuda_include):
    rows = read_table("functions.tsv", library)
    names = {r["name"] for r in rows if r["kind"] != "value" and version in r["versions"].split(",")}
    if library == "driver":
        names |= {name + end for name in NEWER_THAN_HEADERS for end in ("", "_ptsz")}
    lines = list(fallbacks(library, names))
    if library == "driver":
        lines += entry_points(names, Path(cuda_include) / "cudaTypedefs.h")
    Path(output).mkdir(parents=True, exist_ok=True)
    (Path(output) / "fallbacks.cpp").write_text("\n".join(lines) + "\n")
    (Path(output) / "statuses.inc").write_text("\n".join(statuses(library)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Turn api/functions.tsv into the shim's entry stubs, their tables and its version script."""

import csv
import sys
from pathlib import Path

SONAMES = {
    "runtime": "libcudart.so.",
    "cublas": "libcublas.so.",
    "cublaslt": "libcublasLt.so.",
    "cudnn": "libcudnn.so.",
}

# Every hook is exported under hidden versions only, which the loader binds to and dlsym() never finds.
# A reference without a version binds to a library's first version, so that one is reserved for it.
UNVERSIONED = "CUDIAG_UNVERSIONED"


# These return no status, but have a handler.
ALSO_HOOKED = ("__cudaRegisterFatBinary", "__cudaRegisterFunction", "cudnnGetLastErrorString")


def is_hooked(row: dict[str, str]) -> bool:
    return row["kind"] == "status" or row["name"] in ALSO_HOOKED


def main(table: Path, output: Path) -> None:
    with table.open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if is_hooked(row)]
    rows.sort(key=lambda row: row["name"])

    versions = [UNVERSIONED]
    functions: list[str] = []
    exports: list[str] = []
    stubs: list[str] = []
    name_offset = 0
    for index, row in enumerate(rows):
        returns_status = str(row["kind"] == "status").lower()
        functions.append(f"{{{name_offset}, Library::{row['library']}, {row['stack_words']}, {returns_status}}},")
        name_offset += len(row["name"]) + 1
        own = [SONAMES[row["library"]] + major for major in row["versions"].split(",") if major != "-"]
        for version in [UNVERSIONED, *own]:
            if version not in versions:
                versions.append(version)
            symbol = f'"{row["name"]}@{version}"'
            stubs.append(f".globl {symbol}; .type {symbol}, %function; {symbol}: stub {len(exports)}")
            exports.append(f"{{{index}, {versions.index(version)}}},")

    files = {
        "names.inc": [f'"{row["name"]}\\0"' for row in rows],
        "functions.inc": functions,
        "exports.inc": exports,
        "versions.inc": ['{""},', *(f'{{"{version}"}},' for version in versions[1:])],
        "stubs.inc": stubs,
        "counts.h": [f"#define CUDIAG_EXPORT_COUNT {len(exports)}", "#define CUDIAG_SPARE_COUNT 4096"],
        "versions.map": [f"{UNVERSIONED} {{ local: _Z*; }};", *(f"{version} {{}};" for version in versions[1:])],
    }
    output.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (output / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))

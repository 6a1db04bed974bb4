"""Copies into an installed prefix the libraries that a machine may lack, with their licences."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

# Every system has these, by the manylinux policy. Only fmt and RE2 use its libstdc++, and an old one will do.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")
COMPILED_IN = ["cli11", "nlohmann_json", "rapidjson", "tomlplusplus"]


class Toolchain:
    """The conda environment that scripts/release installs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        records = (json.loads(path.read_text()) for path in folder.glob("conda-meta/*.json"))
        self.packages: dict[str, dict[str, Any]] = {record["name"]: record for record in records}

    def patchelf(self, *arguments: str | Path) -> str:
        return subprocess.check_output([self.folder / "bin/patchelf", *arguments], text=True)

    def needed_by(self, binary: Path) -> list[str]:
        return [name for name in self.patchelf("--print-needed", binary).split() if not SYSTEM_LIBRARY.match(name)]

    def owner_of(self, library: str) -> str:
        return next(name for name, package in self.packages.items() if f"lib/{library}" in package["files"])

    def copy_libraries(self, names: list[str], destination: Path) -> set[str]:
        """Copies them, unchanged, with all that they need. Returns the packages that they came from."""
        destination.mkdir(parents=True, exist_ok=True)
        owners = set()
        for name in names:
            if not (destination / name).exists():
                shutil.copy(self.folder / "lib" / name, destination / name)
                owners |= {self.owner_of(name)} | self.copy_libraries(self.needed_by(destination / name), destination)
        return owners

    def point_at(self, binary: Path, folder: Path) -> None:
        # RPATH and not RUNPATH: it must beat the old libraries that a cluster's modules put on LD_LIBRARY_PATH.
        self.patchelf("--force-rpath", "--set-rpath", f"$ORIGIN/{os.path.relpath(folder, binary.parent)}", binary)


def write_notices(toolchain: Toolchain, packages: list[str], destination: Path) -> None:
    information = toolchain.folder / "package-info"
    rows = []
    for name in sorted(packages):
        package = toolchain.packages[name]
        shutil.copytree(information / name / "licenses", destination / name)
        rows.append(f"| {name} | {package['version']} | {package['license']} |")
    # The LGPL and GCC's exception are both additions to the GPL, whose text their packages leave out.
    shutil.copy(information / "patchelf/licenses/COPYING", destination / "GPL-3.0")
    shutil.copytree(toolchain.folder / "share/licenses/gcc", destination / "gcc")
    shutil.copytree(information / "elfutils/recipe", destination / "elfutils/recipe")
    template = Path(__file__).with_name("third-party.md").read_text()
    notice = template.format(rows="\n".join(rows), elfutils=toolchain.packages["elfutils"]["version"])
    (destination / "README.md").write_text(notice)


def main(toolchain_folder: Path, prefix: Path, wheel_licences: Path) -> None:
    toolchain = Toolchain(toolchain_folder)
    command, private = prefix / "bin/cudiag", prefix / "libexec/cudiag-libraries"
    packages = toolchain.copy_libraries(toolchain.needed_by(command), private)
    toolchain.point_at(command, private)
    # A folder of its own, since the user's process searches it for the shim's other look-ups too.
    packages |= toolchain.copy_libraries(["libunwind.so.8"], private / "shim")
    for shim in prefix.glob("*/libcudiag.so"):
        toolchain.point_at(shim, private / "shim")

    notices = prefix / "share/doc/cudiag/third-party"
    write_notices(toolchain, [*packages, *COMPILED_IN], notices)
    shutil.copytree(notices, wheel_licences / notices.name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

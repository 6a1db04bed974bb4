"""Print docs/causes.md from the catalogue: scripts/write_causes.py > docs/causes.md."""

import re
from pathlib import Path

import tomli

CATALOGUE = Path(__file__).resolve().parents[1] / "analyzers"
PREFACE = """\
# Causes

<!-- Written by scripts/write_causes.py from the catalogue in analyzers/. -->

Each finding is headed by one of these ids, which never change. Where cudiag has measured a value or a limit, its fix
is more exact than the general one here. [Evidence](evidence.md) says what is measured for each, and
`cudiag explain ID` prints one entry.

| id | meaning | general fix | [action](sites.md#stop-retry-or-move) |
| --- | --- | --- | --- |
"""


def cell(sentence: str) -> str:
    return re.sub(r"\{\w+\}", "", sentence).replace("|", "\\|")


def main() -> None:
    text = "".join(file.read_text() for file in sorted(CATALOGUE.glob("*/*.toml")))
    causes = tomli.loads(text)["cause"]
    rows = [
        f"| `{name}` | {cell(cause['meaning'])} | {cell(cause['fix'])} | {cause['action']} |"
        for name, cause in sorted(causes.items())
    ]
    print(PREFACE + "\n".join(rows))


if __name__ == "__main__":
    main()

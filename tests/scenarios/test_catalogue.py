"""The catalogue, the manual and the tests agree on the causes."""

import re
import subprocess
import sys
from pathlib import Path

from harness import ROOT

CAUSES = re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/causes.md").read_text(), re.MULTILINE)


def test_the_list_of_causes_is_up_to_date():
    written = subprocess.run([sys.executable, ROOT / "scripts/write_causes.py"], capture_output=True, text=True)
    assert written.stdout == (ROOT / "docs/causes.md").read_text(), "run scripts/write_causes.py > docs/causes.md"


def test_each_cause_has_a_scenario():
    live = [file for file in Path(__file__).parent.glob("test_*.py") if "explain" not in file.name]
    tests = "".join(file.read_text() for file in live)
    assert [cause for cause in CAUSES if f'"{cause}"' not in tests] == []


def test_no_released_id_is_missing():
    assert set((ROOT / "tests/formats/cause-ids.txt").read_text().split()) <= set(CAUSES)

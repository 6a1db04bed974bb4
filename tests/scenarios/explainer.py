"""The log analyzer as a function. Starting `cudiag explain` for each of thousands of texts would take minutes."""

import json
import subprocess
from functools import cache
from pathlib import Path

EXPLAIN_EACH = Path(__file__).resolve().parents[2] / "build/bin/explain_each"


@cache
def explainer():
    return subprocess.Popen([EXPLAIN_EACH], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def findings_in(log):
    """`log` is text or bytes. One that `explain` refuses has none."""
    data = log.encode() if isinstance(log, str) else log
    process = explainer()
    process.stdin.write(b"%d\n%s" % (len(data), data))
    process.stdin.flush()
    answer = process.stdout.readline()
    if not answer:
        explainer.cache_clear()
        raise RuntimeError(f"explain_each ended with {process.wait()} on {data[:2000]!r}")
    return json.loads(answer)["findings"] if answer.strip() else []

"""`explain` on a run's stderr may know less than the run, but never contradicts it."""

import re
from pathlib import Path

import tomli
from explainer import findings_in

OWN_DIAGNOSIS = re.compile(r"^cudiag: .*\n(?:(?: .*|\d+ \|.*|report for a bug tracker: .*)?\n)*", re.MULTILINE)
ASSERTIONS = tomli.loads((Path(__file__).resolve().parents[2] / "analyzers/data/assertions.toml").read_text())
# What a text alone can say, with the causes within it that a run can tell apart.
NARROWER = {"device-assert": {assertion["cause"] for assertion in ASSERTIONS["assertion"]}}
NARROWER["index-out-of-bounds"] = {rule["cause"] for rule in ASSERTIONS["assertion"] if "operations" in rule}


def contradicts(finding, causes):
    """A guess is no contradiction, and neither is a broader cause."""
    allowed = {finding["cause"], *NARROWER.get(finding["cause"], ())}
    return finding["confidence"] == "certain" and not allowed & causes


def assert_explain_agrees(stderr, causes):
    for text in filter(str.strip, (stderr, OWN_DIAGNOSIS.sub("", stderr))):
        wrong = [finding["cause"] for finding in findings_in(text)[:1] if contradicts(finding, set(causes))]
        assert wrong == [], f"the run found {causes}, and explain {wrong} in:\n{text}"

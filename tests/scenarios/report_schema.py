"""The published schema of report.json."""

import json
from functools import cache
from pathlib import Path

from jsonschema_rs import Draft202012Validator

SCHEMAS = Path(__file__).resolve().parents[2] / "schema"


@cache
def validator(version):
    return Draft202012Validator(json.loads((SCHEMAS / f"report-{version}.schema.json").read_text()))


def validated(text):
    """The report in this JSON text, which must fit the schema of its version."""
    report = json.loads(text)
    validator(report["schema"]).validate(report)
    return report

"""The rules of analyzers/frameworks fit the stacks that the real transformers makes."""

import json

import pytest
from harness import PROGRAMS, TORCH_PYTHON

# What the first fix says, and what none may.
FIXES = {
    "classes": ("num_labels=... for all your classes (at least 6)", "last layer"),
    "own-loss": ("num_labels=... for all your classes (at least 6)", "last layer"),
    "padding": ("put -100 in its place", "ignore_index"),
    "token-types": ("return_token_type_ids=False", "subtract"),
    "added-token": ("resize_token_embeddings", "subtract"),
    "too-long": ("truncation=True, max_length=8", "resize"),
    "train": ("per_device_train_batch_size", "eval"),
    "evaluate": ("eval_accumulation_steps", "train_batch"),
}


@pytest.mark.large
def test_each_mistake_is_answered_in_the_words_of_transformers(machine):
    result = machine.run(
        TORCH_PYTHON, PROGRAMS / "transformers_mistakes.py", *FIXES, start="preload", sim="--memory 1G"
    )
    reports = [json.loads(file.read_text()) for file in machine.folder.glob("cudiag-reports/*/processes/*.json")]
    cases = {int(pid): case for case, pid in map(str.split, result.stdout.splitlines())}
    fixes = {cases[one["origin"]["pid"]]: one["fixes"] for report in reports for one in report["findings"]}
    assert fixes.keys() == FIXES.keys(), result.stderr
    for case, (wanted, unwanted) in FIXES.items():
        assert wanted in fixes[case][0], case
        assert unwanted not in " ".join(fixes[case]), case

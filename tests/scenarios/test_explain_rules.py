"""Every kind of message gives its cause, in whatever form the log has it."""

import re
from random import Random

import pytest
import tomli
from explainer import findings_in
from harness import ROOT
from log_forms import ENCODINGS, REWRITES, SAVED, noise, prefixes

CASES = re.findall(r"^## (\S+): (.*)\n((?:(?!## ).*\n)*)", (ROOT / "tests/logs/messages.txt").read_text(), re.MULTILINE)
# Only a line's end parts their warning from an exception that has no traceback.
NEED_THEIR_LINES = {
    "a warning, and then another failure",
    "bitsandbytes looks for the driver, and the program fails otherwise",
}


def answer(data):
    return [(finding["cause"], finding["confidence"]) for finding in findings_in(data)]


@pytest.mark.parametrize(("cause", "title", "text"), CASES, ids=[f"{cause}: {title}" for cause, title, _ in CASES])
def test_a_message_gives_its_cause_in_any_form(cause, title, text):
    clean = answer(text.encode())
    causes = [found for found, _ in clean]
    if cause.endswith("?"):
        assert cause[:-1] in causes[:3]
        assert clean[0][1] != "certain"
    else:
        assert causes[:1] == ([] if cause == "none" else [cause])

    random = Random(cause + title)
    assert answer(noise(prefixes(text, random), random).encode())[:1] == clean[:1]
    left_out = {"noise", "no newlines"} if title in NEED_THEIR_LINES else {"noise"}
    for rewrite in sorted(REWRITES.keys() - left_out):
        encoding = random.choice(sorted(ENCODINGS))
        assert answer(ENCODINGS[encoding](REWRITES[rewrite](text, random)))[:1] == clean[:1], (rewrite, encoding)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_file_gives_the_clean_logs_answer(form):
    def differs(text):
        return answer(SAVED[form](text).encode())[:1] != answer(text.encode())[:1]

    assert [title for _, title, text in CASES if differs(text)] == []


def test_each_rule_names_its_source():
    files = [file for file in (ROOT / "analyzers/log/rules").glob("*.toml") if file.stem != "facts"]
    rules = [rule for file in files for rule in tomli.loads(file.read_text())["message"]]
    assert [rule["phrases"][0] for rule in rules if not {"source", "status"} & set(rule)] == []

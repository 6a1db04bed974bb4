"""The code and the catalogue agree on each sentence's key and placeholders. Keys are always written out in the code."""

import re
import string
from functools import cache

import tomli
from harness import ROOT

LITERAL = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
# The first argument of a call that takes a key, less any call or condition inside it.
KEY_ARGUMENT = re.compile(r"(?:\.summary|\.evidence|\.fix|\bsentence)\(((?:[^(),]|\((?:[^()]|\([^()]*\))*\))*)")
NOT_SENTENCES = {"meaning", "statuses", "node", "turns_on", "action", "bad_values"}
USUAL_KEYS = {"summary", "fix"}

CODE = {file: file.read_text() for folder in ("analyzers", "cli") for file in (ROOT / folder).rglob("*.[ch]pp")}
LITERALS = {file: set(LITERAL.findall(text)) for file, text in CODE.items()}
# A rule for logs may name a cause's fix, and fills it from what its patterns capture.
LOG_RULES = "".join(file.read_text() for file in (ROOT / "analyzers/log/rules").glob("*.toml"))


def read_sentences():
    """The folder, key and words of each."""
    for file in (ROOT / "analyzers").glob("*/*.toml"):
        data = tomli.loads(file.read_text())
        for cause in data.get("cause", {}).values():
            yield from ((file.parent, key, words) for key, words in cause.items() if key not in NOT_SENTENCES)
        for name, entry in data.get("shared", {}).items():
            group = (
                {f"{name}.{key}": words for key, words in entry.items()} if isinstance(entry, dict) else {name: entry}
            )
            yield from ((None, key, words) for key, words in group.items())


SENTENCES = list(read_sentences())


def users_of(folder, key):
    """A cause's own sentence is looked for in its family first."""
    users = [file for file, literals in LITERALS.items() if key in literals]
    return [file for file in users if file.parent == folder] or users


def test_each_key_in_use_exists():
    keys = {key for _, key, _ in SENTENCES}
    groups = {key.partition(".")[0] for key in keys if "." in key}
    looks_like_key = re.compile(rf"(summary_|fix_|({'|'.join(groups)})\.(?!json$))\w+")
    missing = set()
    for file, text in CODE.items():
        arguments = [re.sub(r"\(.*\)|^.*?\?", "", found, flags=re.DOTALL) for found in KEY_ARGUMENT.findall(text)]
        used = {*LITERAL.findall(" ".join(arguments)), *filter(looks_like_key.fullmatch, LITERALS[file])}
        missing |= {(file.name, key) for key in used - keys}
    assert missing == set()


def test_each_sentence_is_used():
    unused = [key for folder, key, _ in SENTENCES if key not in USUAL_KEYS and not users_of(folder, key)]
    assert [key for key in unused if f'"{key}"' not in LOG_RULES] == []


@cache
def literals_within_reach(folder):
    """In the files of a family, and in the helpers of other families that they include."""
    own = [file for file in CODE if file.parent == folder]
    headers = [ROOT / name for file in own for name in LITERALS[file] if name.startswith("analyzers/")]
    helpers = [file for header in headers for file in (header, header.with_suffix(".cpp")) if file in CODE]
    return {literal for file in own + helpers for literal in LITERALS[file]}


def test_each_placeholder_is_given_a_value_by_the_family_that_uses_it():
    unfilled = []
    for folder, key, words in SENTENCES:
        folders = {folder} if key in USUAL_KEYS else {file.parent for file in users_of(folder, key)}
        given = set().union(*map(literals_within_reach, folders))
        given |= set(re.findall(r"\?P<(\w+)>", LOG_RULES)) if f'"{key}"' in LOG_RULES else set()
        unfilled += [(key, name) for _, name, _, _ in string.Formatter().parse(words) if name and name not in given]
    assert unfilled == []


def test_each_frameworks_rule_can_fire():
    text = "".join(file.read_text() for file in (ROOT / "analyzers").glob("*/*.toml"))
    data = tomli.loads(text)
    parts = set(re.findall(r'\{"(\w+)", ', CODE[ROOT / "analyzers/frameworks/situation.cpp"]))
    given = {name for literals in LITERALS.values() for name in literals}
    assert sorted(data["reword"]) == sorted(data["frameworks"]["order"])
    for rule in (rule for rules in data["reword"].values() for rule in rules):
        keys = {key for cause in rule["causes"] for key in data["cause"][cause]}
        keys |= {f"holders.{key}" for key in data["shared"]["holders"]}
        conditions = [*rule.get("when", {}).items(), *rule.get("unless", {}).items()]
        assert set(rule) <= {"causes", "when", "unless", "instead_of", "say"}
        assert set(rule["instead_of"]) <= keys, rule
        for part, pattern in conditions:
            assert part in parts, rule
            assert any(map(re.compile(pattern).search, keys)) or part != "fixes", rule
        assert set(re.findall(r"\{(\w+)\}", " ".join(rule.get("say", [])))) <= given, rule

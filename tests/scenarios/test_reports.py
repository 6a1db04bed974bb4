"""What a report holds, what it must not hold, and how each format shows it."""

import json
import os
import pty
import re
import shutil
import socket
import stat
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from harness import CUDIAG, PROGRAMS, ROOT, SIM, TORCH_PYTHON, nvcc
from jsonschema_rs import ValidationError
from report_schema import SCHEMAS, validated

FORMATS = ROOT / "tests/formats"
BAD_ORDINAL = "exit(ctypes.CDLL('libcudart.so.13').cudaSetDevice(4))"
GATHER = "--fault illegal-address@gather_rows"
HOSTILE = "</pre></details><script>document.title='ran'</script><img src=x>\"'\n````\n# [a](b) @ann \x1b[2J\u009b\u202e"


def fail_in_script(machine, path, *arguments, before="", comment="", **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"import ctypes, os\n{before}\n{BAD_ORDINAL}  # {comment}\n")
    result = machine.run(sys.executable, path, *arguments, **how)
    result.only_finding("bad-device-ordinal")
    return result


def rendered(machine, form, *path):
    result = machine.cudiag("report", "--format", form, *path)
    assert result.status == 0, result.stderr
    return result.stdout


def only_process(machine):
    (process,) = validated(rendered(machine, "json"))["processes"]
    return process


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def hostile_report(folder):
    """The newest sample, with the hostile text added to every string."""

    def spoiled(value):
        if isinstance(value, dict):
            return {key: spoiled(member) for key, member in value.items()}
        if isinstance(value, list):
            return [spoiled(entry) for entry in value]
        return value + HOSTILE if isinstance(value, str) else value

    report = spoiled(json.loads((FORMATS / "report-1/report.json").read_text()))
    report["tables"] = [{"title": HOSTILE, "columns": [HOSTILE], "rows": [[HOSTILE]]}]
    report["notes"] = [HOSTILE]
    report["processes"][0]["variables"] = {HOSTILE: HOSTILE}
    (folder / "hostile.json").write_text(json.dumps(report))
    return "hostile.json"


def test_the_environment_is_the_processes_own(machine, start):
    site = machine.folder / "site-packages"
    library = site / "nvidia/nccl/lib/libnccl.so.2"
    for folder in (library.parent, site / "nvidia_nccl_cu13-2.28.9.dist-info", site / "trainer-1.4.dist-info"):
        folder.mkdir(parents=True)
    (site / "nvidia_nccl_cu13-2.28.9.dist-info/RECORD").write_text("nvidia/nccl/lib/libnccl.so.2,sha256=x,1\n")
    for copy in (library, machine.folder / "libcufft.so.11.2.6"):
        shutil.copy(SIM / "libnvidia-ml.so.1", copy)
    (machine.folder / "libcufft.so.11").symlink_to("libcufft.so.11.2.6")
    before = f"os.environ['NCCL_DEBUG'] = 'INFO'; ctypes.CDLL('{library}'); ctypes.CDLL('./libcufft.so.11')"
    given = {"NCCL_DEBUG": "WARN", "CUDA_MODULE_LOADING": "LAZY", "PROJECT": "unlisted"}
    module = machine.folder / "system/sys/module/nvidia"
    module.mkdir(parents=True)
    (module / "version").write_text("580.65.06\n")
    given["CUDIAG_SYSTEM_ROOT"] = machine.folder / "system"
    fail_in_script(machine, site / "trainer/main.py", "--name", "a b", before=before, env=given, start=start)

    page = rendered(machine, "markdown")
    assert page.startswith("# bad-device-ordinal: ")
    for line in [
        r"command +\S+ \S+/main.py --name 'a b'",
        r"GPU 0 +Simulated sm_80 \(sm_80\)",
        rf"Python +{sys.version_info.major}\.{sys.version_info.minor}\.\d+",
        r"driver +580\.65\.06",
        r"trainer +1\.4",
        r"libnccl.so.2 +2\.28\.9 +\S+/nvidia/nccl/lib/libnccl.so.2",
        r"libcufft.so.11 +11\.2\.6 +\S+",
        "NCCL_DEBUG=INFO",
        "CUDA_MODULE_LOADING=LAZY",
    ]:
        assert re.search(f"^{line}$", page, re.MULTILINE), line
    assert "unlisted" not in page + json.dumps(only_process(machine))


@pytest.mark.large
def test_pytorchs_wheels_give_their_versions(machine):
    machine.run(TORCH_PYTHON, PROGRAMS / "classifier.py", 2).only_finding("label-out-of-range")
    process = only_process(machine)
    versions = {os.path.basename(library["path"]): library.get("version") for library in process["libraries"]}
    assert (process["pytorch"], versions["libnccl.so.2"]) == ("2.11.0+cu130", "2.28.9")
    assert [launch["kernel"].split("_")[0] for launch in process["launches"] if "blame" in launch] == ["nll"]


def test_no_secret_is_stored_or_shown(machine, start):
    secrets = ["hf_" + "aB3" * 11, "two words", "plainword", "in-a-variable", "in-a-url", "in-the-source"]
    # Only the program knows this one for a secret: cudiag itself runs without the variable.
    before = "os.environ['SERVICE_TOKEN'] = 'plain' + 'word'"
    result = fail_in_script(
        machine,
        machine.folder / "train.py",
        *(secrets[0], "--db-password", secrets[1], secrets[2], "--max_tokens=5"),
        before=before,
        comment=f"login(api_key='{secrets[5]}')",
        env={"NCCL_PLUGIN_SECRET": secrets[3], "NCCL_STORE": f"redis://me:{secrets[4]}@store/1"},
        start=start,
    )
    paths = list((machine.folder / "cudiag-reports").glob("*/**/*"))
    everything = result.stderr + rendered(machine, "html") + "".join(p.read_text() for p in paths if p.is_file())
    assert [secret for secret in secrets if secret in everything] == []
    assert only_process(machine)["command"].endswith("'***' --db-password '***' '***' --max_tokens=5")
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_names_are_replaced_in_what_is_posted_whoever_renders_it(machine):
    home = machine.folder / "people/m77"
    script = home / "project/train.py"
    fail_in_script(machine, script, "--out", "/scratch/mgarcia/1", env={"HOME": home, "USER": "mgarcia", "RANK": 0})
    (stored,) = machine.folder.glob("cudiag-reports/*/report.json")
    assert only_process(machine)["host"] == socket.gethostname()
    moved = machine.folder / "moved.json"
    moved.write_text(stored.read_text().replace(f'"{socket.gethostname()}"', '"tiger07"').replace(str(home), "/n/m77"))
    for page in (
        stored.with_name("report.md").read_text(),
        rendered(machine, "markdown", moved),
        rendered(machine, "html", moved),
    ):
        assert "~/project/train.py --out /scratch/USER/1" in page
        assert "rank 0 on host-1" in page
        assert re.findall("mgarcia|m77|tiger07", page) == []
    assert "rank 0 on tiger07" in rendered(machine, "text", moved)


@pytest.mark.parametrize(
    ("mode", "sim", "later", "blamed"),
    [
        ("sync", GATHER, 1, [("gather_rows", "culprit")]),
        ("async", GATHER, 50, [("gather_rows", "culprit")]),
        ("off", GATHER, 1, [*[("attention", "suspect")] * 3, ("gather_rows", "suspect"), ("layer_norm", "suspect")]),
    ],
    ids=["sync", "async", "off"],
)
def test_the_last_launches_mark_what_is_proved(machine, mode, sim, later, blamed):
    machine.run(nvcc("pipeline.cu"), later, mode=mode, sim=sim).only_finding("illegal-address")
    launches = only_process(machine)["launches"]
    assert [(launch["kernel"], launch["blame"]) for launch in launches if "blame" in launch] == blamed
    assert rendered(machine, "html").count('class="launch culprit"') == (mode != "off")


def test_a_refused_launch_is_among_the_last(machine):
    machine.run(nvcc("endings.cu"), "return", 0, sim="--gpus sm_75").only_finding("missing-arch")
    (launch,) = only_process(machine)["launches"]
    assert (launch["kernel"], launch["refused"], launch["blame"]) == ("culprit", True, "culprit")


@pytest.mark.parametrize("form", ["text", "markdown", "html", "json"])
def test_no_format_gives_a_terminal_orders(machine, form):
    command = [CUDIAG, "report", "--format", form, hostile_report(machine.folder)]
    shown = machine.run(*command, start="plain", sim=None).stdout
    assert "document.title" in shown
    assert re.findall("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown) == []


@pytest.mark.large
def test_text_stays_text_in_githubs_markdown(machine):
    command = [tool("cmark-gfm"), "--unsafe", "-e", "autolink", "-e", "table", "-e", "strikethrough"]
    markdown = rendered(machine, "markdown", hostile_report(machine.folder))
    html = subprocess.run(command, input=markdown, capture_output=True, text=True, check=True).stdout
    page = Page(html)
    assert page.tags == {"h1", "h2", "p", "pre", "code", "details", "summary"}
    assert "<script>document.title='ran'</script>" in page.text
    assert "@ann" not in re.sub("<code.*?</code>", "", html, flags=re.DOTALL)


def in_chromium(machine, file):
    """The document once it has loaded."""
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    browser = [tool("chromium"), "--headless", "--disable-gpu", f"--user-data-dir={machine.temporary}", *as_root]
    no_bus = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
    command = [*browser, *offline, "--allow-file-access-from-files", "--dump-dom", file.as_uri()]
    short_socket_path = {"TMPDIR": "/tmp"}
    done = machine.run(*command, start="plain", sim=None, env=no_bus | short_socket_path)
    if "No usable sandbox" in done.stderr:
        pytest.skip("chromium cannot make its sandbox as this user")
    assert done.stdout, done.stderr
    return done.stdout


@pytest.mark.large
def test_the_page_fits_a_narrow_window_and_marks_the_culprit_in_chromium(machine):
    machine.run(nvcc("pipeline.cu"), 1, sim=GATHER).only_finding("illegal-address")
    (machine.folder / "page.html").write_text(rendered(machine, "html"))
    file = shutil.copy(PROGRAMS / "measure_page.html", machine.folder)
    seen = json.loads(re.search("<output>(.*)</output>", in_chromium(machine, Path(file)))[1])
    assert (seen["overflow"], seen["culprit_stands_out"], seen["stack_unfolds"]) == (0, True, True)
    assert "gather_rows" in seen["culprit"]


@pytest.mark.large
def test_the_page_stands_alone_and_runs_nothing_in_chromium(machine):
    file = machine.folder / "page.html"
    file.write_text(rendered(machine, "html", hostile_report(machine.folder)))
    page = Page(in_chromium(machine, file))
    assert {"table", "pre", "details"} <= page.tags
    assert page.tags.isdisjoint({"script", "img", "link", "iframe", "a"})
    assert page.attributes.isdisjoint({"src", "href"})
    assert "<script>document.title='ran'</script>" in page.text


@pytest.mark.parametrize(
    ("variables", "has_colour"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(machine, variables, has_colour):
    reader, terminal = pty.openpty()
    environment = {**machine.environment, "TERM": "xterm", "NO_COLOR": "", **variables}
    subprocess.run([CUDIAG, "report", FORMATS / "report-1/report.json"], stdout=terminal, env=environment, check=True)
    os.close(terminal)
    shown = ""
    with pytest.raises(OSError, match="Input/output"):  # noqa: PT012 - how a terminal says that it is closed
        while True:
            shown += os.read(reader, 4096).decode().replace("\r", "")
    os.close(reader)
    assert ("\x1b[" in shown) == has_colour
    assert re.sub("\x1b\\[[\\d;]*m", "", shown) == rendered(machine, "text", FORMATS / "report-1/report.json")


@pytest.mark.parametrize("schema", sorted(SCHEMAS.glob("report-*.schema.json")), ids=lambda path: path.name)
def test_the_kept_sample_of_each_format_opens(machine, schema):
    sample = FORMATS / schema.name.split(".")[0]
    shutil.copytree(sample, machine.folder / "stored")
    first = validated((sample / "report.json").read_text())["findings"][0]
    for path in ("stored", "stored/report.json"):
        assert validated(rendered(machine, "json", path))["findings"][0]["origin"] == first["origin"]
        for form in ("text", "markdown", "html"):
            assert f"error[{first['cause']}]" in rendered(machine, form, path)


@pytest.mark.parametrize(
    "change",
    [{"confidence": "sure"}, {"origin": {"file": "a", "line": "1"}}, {"fixes": "one"}, {"facts": {"limit": "2"}}],
)
def test_the_schema_refuses_a_wrong_finding(change):
    report = json.loads((FORMATS / "report-1/report.json").read_text())
    report["findings"][0].update(change)
    with pytest.raises(ValidationError):
        validated(json.dumps(report))


def test_a_sites_advice_reaches_a_pasted_log_too(machine):
    (machine.folder / "site.toml").write_text('format = 1\n[[advice]]\ncause = "*"\ntext = "ask at the help desk"\n')
    log = "RuntimeError: CUDA error: an illegal memory access was encountered\n"
    result = machine.run(CUDIAG, "explain", "-", stdin=log, start="plain", sim=None, env={"CUDIAG_SITE": "site.toml"})
    assert "= site      ask at the help desk\n" in result.stdout

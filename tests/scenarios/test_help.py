"""Help, suggestions, the manual page, completion and `cudiag env`."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CUDIAG, ROOT, SHIM, need, nvcc

CONTRACT = {"run", "report", "explain", "doctor", "archs", "selftest", "env", "kernel", "completion"}


def output_of(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60, **how).stdout


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def help_pages():
    commands = re.findall(r"^  ([a-z]+)  ", output_of(CUDIAG, "--help"), re.MULTILINE)
    assert set(commands) >= CONTRACT
    return {command: output_of(CUDIAG, command, "--help") for command in commands}


def options_in(page):
    return set(re.findall(r"^  (?:-h,)?(--[a-z-]+)", page, re.MULTILINE))


def test_the_version_is_the_projects():
    version = re.search(r"cudiag VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert output_of(CUDIAG, "--version") == f"cudiag {version}\n"


def test_every_command_has_examples_that_use_its_real_options(help_pages):
    for command, page in help_pages.items():
        assert output_of(CUDIAG, "help", command) == output_of(CUDIAG, command, "-h") == page
        reference, examples = page.split("\nExamples:\n")
        assert max(map(len, reference.splitlines())) <= 80
        uses = re.findall(rf"cudiag {command}\b(.*?)(?: -- | python |$)", examples, re.MULTILINE)
        assert uses
        assert set(re.findall(r" (--[a-z-]+)", " ".join(uses))) <= options_in(page)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("rnu true", "did you mean run?"),
        ("Reprot", "did you mean report?"),
        ("comp bash", "did you mean completion?"),
        ("--verison", "did you mean --version?"),
        ("report-recrod", "see cudiag --help"),
        ("frobnicate", "see cudiag --help"),
        ("run --mdoe=off true", "did you mean --mode?"),
        ("run -quiet true", "did you mean --quiet?"),
        ("run --mode asinc true", "did you mean async?"),
        ("report --format", "--format needs a value"),
        ("kernel", "usage: cudiag kernel install|uninstall"),
        ("sh -c 'exit 3'", "cudiag run sh -c 'exit 3'"),
        ("train.py", "cudiag run python train.py"),
        ("job.out", "cudiag explain job.out"),
    ],
)
def test_a_slip_gets_advice(machine, arguments, advice):
    for name in ("train.py", "job.out"):
        (machine.folder / name).touch()
    result = machine.cudiag(*shlex.split(arguments))
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert advice in result.stderr


def test_the_manual_page_is_valid_and_whole(help_pages):
    page = BUILD / "share/man/man1/cudiag.1"
    assert output_of(tool("mandoc"), "-Tlint", "-Wwarning", page) == ""
    text = re.sub(".\b", "", output_of("mandoc", "-Tascii", "-Owidth=400", page))
    for help_page in help_pages.values():
        assert [option for option in options_in(help_page) if option not in text] == []
        assert [line for line in help_page.split("Examples:\n")[1].splitlines() if line.strip() not in text] == []
    assert "report-record" not in text


def press_tab(machine, shell, lines):
    """What each line has become after one tab in a real shell."""
    show = {
        "bash": """bind -x '"\\C-t": echo "<$READLINE_LINE>"; READLINE_LINE='""",
        "zsh": "show() { print -r -- \"<$BUFFER>\"; BUFFER= }; zle -N show; bindkey -e; bindkey '^T' show",
    }[shell[0]]
    terminal, far_end = pty.openpty()
    environment = {**machine.environment, "PATH": f"{CUDIAG.parent}:/usr/bin:/bin", "TERM": "dumb"}
    environment["HOME"] = str(machine.temporary)
    command = [tool(shell[0]), "--norc" if shell[0] == "bash" else "-f", "-i"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)

    def answer_to(keys, pattern):
        os.write(terminal, keys.encode())
        seen = ""
        while not (found := re.search(pattern, seen)):
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096).decode()
        return found[1]

    with subprocess.Popen(["setsid", "--ctty", *command], env=environment, cwd=machine.folder, **streams) as process:
        try:
            answer_to(f"{shell[1]}; {show}; PS1=$((6 * 7))-ready\n", "(42-ready)")
            return {line: answer_to(f"{line}\t\x14", "<(cudiag.*?) ?>\r") for line in lines}
        finally:
            process.kill()
            os.close(terminal)
            os.close(far_end)


@pytest.mark.parametrize(
    "shell",
    [
        ("bash", 'eval "$(cudiag completion bash)"'),
        ("bash", ". /usr/share/bash-completion/bash_completion; XDG_DATA_DIRS=" + shlex.quote(f"{BUILD}/share")),
        ("zsh", 'autoload compinit; compinit -uD; eval "$(cudiag completion zsh)"'),
        ("zsh", f"fpath+={shlex.quote(f'{BUILD}/share/zsh/site-functions')}; autoload compinit; compinit -uD"),
    ],
    ids=["bash", "bash-installed", "zsh", "zsh-installed"],
)
def test_completion(machine, shell):
    if "bash_completion" in shell[1]:
        need(Path("/usr/share/bash-completion/bash_completion"))
    (machine.folder / "stored.json").touch()
    expected = {
        "cudiag rep": "cudiag report",
        "cudiag --v": "cudiag --version",
        "cudiag run --m": "cudiag run --mode" + ("=" if shell[0] == "zsh" else ""),
        "cudiag run --mode a": "cudiag run --mode async",
        "cudiag run --mode=a": "cudiag run --mode=async",
        "cudiag run --mode off --q": "cudiag run --mode off --quiet",
        "cudiag run --mode off sha512s": "cudiag run --mode off sha512sum",
        "cudiag run -- cat sto": "cudiag run -- cat stored.json",
        "cudiag run true --qui": "cudiag run true --qui",
        "cudiag kernel un": "cudiag kernel uninstall",
        "cudiag report --check sto": "cudiag report --check stored.json",
    }
    assert press_tab(machine, shell, expected) == expected


@pytest.mark.parametrize(
    ("shell", "setup"), [("sh", "eval \"$('{}' env {})\""), ("tcsh", "eval \"`'{}' env --shell csh {}`\"")]
)
def test_env_sets_up_a_job_script(machine, shell, setup):
    setup = setup.format(CUDIAG, "--mode async --dir 'my reports'")
    script = f"{setup}\n{setup}\nmkdir elsewhere\ncd elsewhere\n{nvcc('endings.cu')} _exit\ncudiag report\n"
    (machine.folder / "job").write_text(script + "printenv LD_PRELOAD\n")
    result = machine.run(tool(shell), "job", start="plain", sim="--fault illegal-address@culprit")
    assert result.shown == ["illegal-address"]
    assert "cudiag: error[illegal-address]" in result.stdout
    assert f"\n{SHIM}:libcudart.so.13:" in result.stdout
    assert result.stdout.count("libcudiag.so") == 1
    assert '"async"' in (machine.folder / "my reports/report.json").read_text()

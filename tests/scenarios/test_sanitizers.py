"""A program that is built with a sanitizer starts, is checked as before, and is diagnosed."""

import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, SIM, assert_origin, build, cxx, library, need

SIMULATOR = "--no-preload"
FIXED_LAYOUT = ("setarch", "-R")  # older sanitizers cannot bear a new kernel's randomisation


def sanitized(*flags, kind="address"):
    return cxx("sanitized.cpp", f"-fsanitize={kind}", "-Wl,--no-as-needed", SIM / "libcudart.so.13", *flags)


@pytest.mark.parametrize(
    ("kind", "flags"),
    [("address", []), ("address", ["-static-libasan"]), ("thread", []), ("leak", []), ("undefined", [])],
    ids=["address", "static address", "thread", "leak", "undefined"],
)
@pytest.mark.large
def test_it_runs_and_is_diagnosed(machine, start, kind, flags):
    command = (*FIXED_LAYOUT, sanitized(*flags, kind=kind))
    healthy = machine.run(*command, "healthy", start=start, sim=SIMULATOR)
    machine.assert_healthy(healthy)
    assert healthy.stdout == "done\n"
    failed = machine.run(*command, "ordinal", start=start, sim=SIMULATOR)
    assert failed.status == 3, failed.stderr
    assert_origin(failed.only_finding("bad-device-ordinal"), "sanitized.cpp", "ordinal")


def test_the_users_options_hold(machine, start):
    def status(*command, **env):
        result = machine.run(*FIXED_LAYOUT, *command, "overflow", start=start, sim=SIMULATOR, env=env)
        assert "heap-buffer-overflow" in result.stderr
        return result.status

    assert status(sanitized(), ASAN_OPTIONS="exitcode=44") == 44
    assert status("env", "ASAN_OPTIONS=exitcode=33", sanitized()) == 33
    if start == "run":
        assert status(sanitized(PROGRAMS / "sanitizer_options.cpp")) == 55


def test_a_preloaded_runtime(machine, start):
    """As Python needs for an extension that is built with ASan. Options in a library ahead of it hold."""
    runtime = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
    preloading = f'LD_PRELOAD="$LD_PRELOAD {library("sanitizer_options.cpp")} {runtime}" exec "$@"'
    command = (*FIXED_LAYOUT, "sh", "-c", preloading, "-", sanitized(), "overflow")
    assert machine.run(*command, start=start, sim=SIMULATOR).status == 55
    first = (*FIXED_LAYOUT, "sh", "-c", f'LD_PRELOAD="{runtime} $LD_PRELOAD" exec "$@"', "-")
    how = machine.prepare([sanitized(), "ordinal"], start=start, sim=SIMULATOR)
    after_with_sim = how["args"].index("--") + 1
    how["args"][after_with_sim:after_with_sim] = first  # so that cudiag itself starts with it
    done = subprocess.run(**how, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("error[bad-device-ordinal]")) == (3, 1), done.stderr


def test_the_relays_hooks_are_clean_for_msan(machine):
    """CUDA's own libraries are not, so this is a tool that a job runs on the side."""
    clang = need(Path("/usr/bin/clang++"))
    need(Path(subprocess.check_output([clang, "-print-runtime-dir"], text=True).strip()) / "libclang_rt.msan-x86_64.a")
    how = machine.prepare([*FIXED_LAYOUT, build(clang, "syncs.cpp", "-fsanitize=memory")], sim=None, flags=["--quiet"])
    with (machine.folder / "log").open("w") as log:
        status = subprocess.run(**how, stderr=log, timeout=60).returncode
    assert (status, (machine.folder / "log").read_text()) == (0, "text")

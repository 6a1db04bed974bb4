"""Each way to install cudiag, in a new environment outside the checkout, diagnoses a failing program."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cluster import program
from harness import BUILD, CACHE, CUDIAG, ROOT, TOOLKIT, TORCH_PYTHON, assert_origin, build, need, nvcc

TOOLCHAIN = CACHE / "release-toolchain"
TRIPLE = f"{platform.machine()}-conda-linux-gnu"
FAULT = "--fault illegal-address@culprit"
USUAL_COLLECTOR = {"PYTHONPATH": ""}  # without startup/sitecustomize.py


def call(*command, **how):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how)
    assert done.returncode == 0, done.stdout
    return done.stdout


def release(pattern):
    (file,) = need(BUILD / "dist").glob(pattern)
    return file


def pip_install(python, *arguments, **how):
    call(CACHE / "tools/bin/python", "-m", "pip", "--python", python, "install", "--no-cache-dir", *arguments, **how)


def new_environment(folder, python=sys.executable):
    call(python, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def unpack_tarball(folder):
    folder.mkdir()
    call("tar", "-xf", release("*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


def in_mount_namespace(script):
    command = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "sh", "-ec"]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    return [*command, script, "sh"]


def assert_diagnoses(machine, *cudiag):
    """Under `run`, and in a job script that `env` has set up."""
    setup = f'eval "$({shlex.join(map(str, cudiag))} env)"; exec "$@"'
    for launcher in ([*cudiag, "run"], ["sh", "-c", setup, "job"]):
        result = machine.run(*launcher, nvcc("endings.cu"), "_exit", start="plain", sim=FAULT)
        finding = result.only_finding("illegal-address")
        assert (result.status, Path(finding["origin"]["file"]).name) == (3, "endings.cu")
        shutil.rmtree(machine.folder / "cudiag-reports")


def assert_has_manuals(prefix):
    for name in ("man/man1/cudiag.1", "bash-completion/completions/cudiag", "zsh/site-functions/_cudiag"):
        assert "kernel" in (prefix / "share" / name).read_text()


@pytest.mark.large
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_wheel(machine, tmp_path, version):
    python = new_environment(tmp_path / "my env", need(CACHE / f"python{version}/bin/python"))
    pip_install(python, "--no-index", release("*-py3-none-manylinux_2_28_*.whl"))
    assert (tmp_path / "my env/bin/cudiag").read_bytes().startswith(b"\x7fELF")
    assert_diagnoses(machine, tmp_path / "my env/bin/cudiag")
    assert_has_manuals(tmp_path / "my env")

    python = (tmp_path / "my env").rename(tmp_path / "moved") / "bin/python"
    assert_diagnoses(machine, python, "-m", "cudiag")
    script = (
        "import cudiag; print(cudiag.__version__, cudiag.explain('CUDA error: invalid device ordinal')[0]['cause'])"
    )
    assert call(python, "-c", script).split() == [release("*.whl").name.split("-")[1], "bad-device-ordinal"]


@pytest.mark.large
def test_the_wheel_says_all_that_the_checkout_does_of_a_transformers_job(machine, tmp_path):
    pip_install(new_environment(tmp_path / "env"), "--no-index", release("*.whl"))

    def diagnosis(cudiag):
        command = (cudiag, "run", TORCH_PYTHON, ROOT / "examples/finetune.py")
        result = machine.run(*command, start="plain", env=USUAL_COLLECTOR)
        finding = result.only_finding("label-out-of-range")
        shutil.rmtree(machine.folder / "cudiag-reports")
        return finding | {"origin": finding["origin"] | {"pid": None}}

    installed = diagnosis(tmp_path / "env/bin/cudiag")
    assert (installed["origin"]["sample"], "modeling_bert" in installed["origin"]["library"]["file"]) == (77, True)
    assert installed == diagnosis(CUDIAG)


@pytest.mark.large
def test_the_wheel_in_a_target_folder(machine, tmp_path):
    pip_install(sys.executable, "--no-index", "--target", tmp_path / "packages", release("*.whl"))
    assert_diagnoses(machine, "env", f"PYTHONPATH={tmp_path}/packages", sys.executable, "-m", "cudiag")


@pytest.mark.large
def test_the_wheel_needs_no_cuda_and_has_a_licence_for_each_library():
    with zipfile.ZipFile(release("*.whl")) as wheel:
        names = wheel.namelist()
        metadata = wheel.read(next(name for name in names if name.endswith("/METADATA"))).decode()
        texts = {
            name.split("/licenses/")[1]: wheel.read(name).decode() for name in names if ".dist-info/licenses/" in name
        }
    assert "Requires-Dist" not in metadata
    owners = {"dw": "elfutils", "elf": "elfutils", "bz2": "bzip2", "z": "libzlib", "lzma": "liblzma", "lz4": "lz4-c"}
    libraries = set(re.findall(r"/libexec/cudiag-libraries/(?:shim/)?lib(\w+)\.so", "\n".join(names)))
    assert libraries >= {"dw", "elf", "re2", "fmt", "unwind"}
    licensed = {name.split("/")[1] for name in texts if name.count("/") == 2}
    for library in [*libraries, "cli11", "nlohmann_json", "tomlplusplus", "gcc"]:
        assert {owners.get(library, library), f"lib{library}"} & licensed, library
    assert "LESSER GENERAL PUBLIC" in texts["third-party/elfutils/COPYING-LGPLV3"]
    assert "Version 3, 29 June 2007" in texts["third-party/GPL-3.0"]
    assert "MIT" in texts["LICENSE"]


@pytest.mark.large
def test_the_tarball_after_a_move_and_through_a_link(machine, tmp_path):
    prefix = unpack_tarball(tmp_path / "first").rename(tmp_path / "Ann's tools")
    (tmp_path / "cudiag").symlink_to(prefix / "bin/cudiag")
    assert_diagnoses(machine, tmp_path / "cudiag")
    assert_has_manuals(prefix)
    assert (prefix / "share/doc/cudiag/third-party/elfutils/COPYING-LGPLV3").exists()


@pytest.mark.large
def test_a_release_ignores_the_libraries_of_a_clusters_modules(machine, tmp_path):
    prefix = unpack_tarball(tmp_path / "cudiag")
    for name in ("libelf.so.1", "libdw.so.1", "libunwind.so.8"):
        (tmp_path / name).write_text("not the library that cudiag was built for")
    machine.environment["LD_LIBRARY_PATH"] = str(tmp_path)
    assert_diagnoses(machine, prefix / "bin/cudiag")
    # The shim turns to libunwind for a stack that has no tables.
    tableless = nvcc("step.cu", "-Xcompiler=-fno-asynchronous-unwind-tables,-fno-exceptions")
    traced = machine.run(prefix / "bin/cudiag", "run", "env", "LD_DEBUG=libs", tableless, start="plain")
    assert re.search(rf"calling init: {prefix}/.*/libunwind.so.8", traced.stderr)


@pytest.mark.large
def test_the_tarball_on_a_system_with_only_glibc_2_28(machine, tmp_path, start):
    """The root holds RHEL 8's glibc, GCC 8's libstdc++, and NVIDIA's real runtime with no driver."""
    root = tmp_path / "root"
    for folder in ("lib64", "proc", "dev", "tmp"):
        (root / folder).mkdir(parents=True)
    gcc8 = need(CACHE / "gcc8-libraries/lib")
    libraries = [TOOLKIT / "lib64/libcudart.so.13", gcc8 / "libstdc++.so.6", gcc8 / "libgcc_s.so.1"]
    glibc = ["ld-linux-*", "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0"]
    libraries += [next((need(TOOLCHAIN) / TRIPLE / "sysroot/lib64").glob(name)) for name in glibc]
    for library in libraries:
        shutil.copy(library, root / "lib64")
    (root / "lib").symlink_to("lib64")
    unpack_tarball(root / "cudiag")
    flags = [f"-isystem{TOOLKIT}/include", root / "lib64/libcudart.so.13", "-Wl,--allow-shlib-undefined"]
    shutil.copy(build(TOOLCHAIN / f"bin/{TRIPLE}-g++", "first_allocation.cpp", *flags), root / "program")

    # chroot itself runs on this machine's glibc, and would complain of a preload that lies inside the root.
    command = {"run": "/cudiag/bin/cudiag run /program", "preload": "/program"}[start]
    if start == "preload":
        (root / "etc").mkdir()
        (root / "etc/ld.so.preload").write_text("/cudiag/lib/libcudiag.so\n")
    mounts = 'for name in proc dev; do mount --rbind /$name "$1/$name"; done'
    script = f'{mounts}; TMPDIR=/tmp exec {program("chroot")} "$1" {command}'
    machine.folder = root
    result = machine.run(*in_mount_namespace(script), root, start="plain", sim=None)
    assert_origin(result.only_finding("driver-missing"), "first_allocation.cpp", "allocation")


@pytest.fixture
def repository(tmp_path):
    """A repository whose one commit is the working tree."""
    folder = tmp_path / "repository"
    call("git", "init", "--quiet", folder)
    git = ["git", f"--git-dir={folder}/.git", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test"]
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "commit", "--quiet", "--no-gpg-sign", "--message=snapshot", cwd=ROOT)
    return f"git+file://{folder}"


@pytest.mark.large
def test_pip_from_git(machine, tmp_path, repository):
    python = new_environment(tmp_path / "env")
    # With the compiler and the folder names of scripts/build, most objects are in its cache.
    cached = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_DIR": CACHE / "ccache", "CCACHE_BASEDIR": tmp_path}
    cached |= {"CXX": "c++", "CCACHE_SLOPPINESS": "pch_defines,time_macros"}
    environment = {**(cached if shutil.which("ccache") else {}), **machine.environment}
    pip_install(python, "--no-clean", "--config-settings=build-dir=build", repository, env=environment)
    (commands,) = machine.temporary.glob("pip-req-build-*/build/compile_commands.json")
    assert re.search(r"pip-build-env-\S+/nvidia/cu13/include", commands.read_text())
    # A machine may have a whole toolkit on the compiler's own path, which would hide a header that pip did not fetch.
    headers = re.findall(r"^ +(\S+)$", call("ninja", "-C", commands.parent, "-t", "deps"), re.MULTILINE)
    headers = {(commands.parent / header).resolve() for header in set(headers)}
    assert "cuda.h" in {header.name for header in headers}
    assert [header for header in headers if TOOLKIT.resolve() in header.parents] == []
    assert_diagnoses(machine, tmp_path / "env/bin/cudiag")
    assert_diagnoses(machine, python, "-m", "cudiag")


def test_a_source_build_names_all_that_it_lacks(tmp_path):
    hidden = ["-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", f"-DCUDIAG_CUDA_ROOT={TOOLKIT}"]
    environment = {**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *hidden]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"apt install libfmt-dev .*libre2-dev\n", done.stderr), done.stderr
    assert "libcli11-dev" not in done.stderr


def test_cmake_install_into_a_prefix_that_then_moves(machine, tmp_path):
    assert "cudiag env" in call("cmake", "--install", BUILD, "--prefix", tmp_path / "first place")
    prefix = (tmp_path / "first place").rename(tmp_path / "second place")
    assert_diagnoses(machine, prefix / "bin/cudiag")
    assert_has_manuals(prefix)


@pytest.mark.large
def test_a_bare_preload_after_a_system_install(machine, tmp_path):
    """The system's folders lie under overlays that end with the test."""
    script = """
        cd "$1"
        # A folder in the upper layer is this user's, and so can be written.
        find /usr/local/bin /usr/local/lib /usr/local/share -maxdepth 2 -type d -printf 'upper%p\\0' | xargs -0 mkdir -p
        for folder in /usr/local /etc /var/cache; do
            mkdir -p "upper$folder" "work$folder"
            mount -t overlay overlay -o "lowerdir=$folder,upperdir=upper$folder,workdir=work$folder" $folder || exit 77
        done
        cmake --install "$2" --prefix /usr/local
        cd "$OLDPWD"
        python=$("$3" -c 'import sys; print(sys.executable)')
        LD_PRELOAD=libcudiag.so exec "$4/scripts/with-sim" -- "$python" "$4/examples/train.py"
    """
    result = machine.run(*in_mount_namespace(script), tmp_path, BUILD, TORCH_PYTHON, ROOT, start="plain", sim=None)
    if result.status == 77:
        pytest.skip("this user cannot mount overlays")
    assert result.only_finding("label-out-of-range")["facts"]["value"] == 199
    assert "ld.so" not in result.stderr

# shellcheck shell=bash
# Where the project's tools live, and how they are installed. The other scripts source this.

root=$(cd "${BASH_SOURCE[0]%/*}/.." && pwd)
cache=${CUDIAG_CACHE:-${XDG_CACHE_HOME:-${HOME:-~}/.cache}/cudiag}
export root cache

note() { printf '%s: %s\n' "$(basename "$0")" "$*" >&2; }

fail() {
    note "$@"
    exit 2
}

# install_packages PACKAGE...: those of these Debian packages that are missing.
install_packages() {
    local missing=() package as_root=()
    if ! command -v dpkg-query >/dev/null; then
        note "this is not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f=' ${db:Status-Status}' "$package" 2>/dev/null) == *' installed'* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "ask an administrator to install: ${missing[*]}"
        as_root=(sudo)
    fi
    note "installing with apt: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_once NAME INSTALLER ARGUMENT...: runs `INSTALLER FOLDER ARGUMENT...` for $cache/NAME, unless it has
# already finished there with the same arguments.
install_once() {
    local folder=$cache/$1 installer=$2
    shift 2
    [[ $(cat "$folder/.installed" 2>/dev/null) == "$*" ]] && return
    # An installer empties its folder, and CUDIAG_CACHE may name one that holds other things.
    if [[ -e $folder && ! -e $folder.lock && ! -e $folder/.installed ]]; then
        fail "$folder is not cudiag's; set CUDIAG_CACHE to a folder of its own"
    fi
    mkdir -p "$cache"
    (
        # The tools are not the program under test, so they run without its preloads.
        unset LD_PRELOAD
        flock 9
        [[ $(cat "$folder/.installed" 2>/dev/null) == "$*" ]] && exit
        note "installing into $folder: $*"
        "$installer" "$folder" "$@" >&2
        printf '%s\n' "$*" >"$folder/.installed"
    ) 9>>"$folder.lock"
}

# make_venv FOLDER REQUIREMENT...
make_venv() {
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv ca-certificates
    python3 -m venv "$1"
    "$1/bin/python" -m pip install --quiet --no-cache-dir "${@:2}"
}

# unpack_wheels FOLDER REQUIREMENT...: only their files, as for headers and compilers.
unpack_wheels() {
    install_once pip make_venv pip
    rm -rf "$1"
    "$cache/pip/bin/python" -m pip install --quiet --no-cache-dir --no-deps --target "$1" "${@:2}"
}

# Prints the folder of a CUDA 13 toolkit, installing the parts that are needed if the machine has none.
cuda_toolkit() {
    local folder
    for folder in "${CUDA_HOME:-}" /usr/local/cuda; do
        if [[ -x $folder/bin/nvcc ]] && grep -qs 'define CUDA_VERSION 130[0-9]0' "$folder/include/cuda.h" &&
            [[ -e $folder/include/cupti_callbacks.h || -e $folder/extras/CUPTI/include/cupti_callbacks.h ]]; then
            printf '%s\n' "$folder"
            return
        fi
    done
    install_once cuda13 unpack_wheels nvidia-cuda-{nvcc,crt,runtime,cccl,cupti}=='13.0.*' nvidia-nvvm=='13.0.*'
    folder=$cache/cuda13/nvidia/cu13
    # The wheels leave out the names that nvcc links with.
    ln -sfn lib "$folder/lib64"
    ln -sf libcudart.so.13 "$folder/lib/libcudart.so"
    printf '%s\n' "$folder"
}

# Prints the folder of an older CUDA runtime, with include/ and lib/.
older_cuda_runtime() {
    local folder=$cache/cuda$1/nvidia
    install_once "cuda$1" unpack_wheels nvidia-cuda-{runtime,nvcc}-cu"$1==$1.$2.*"
    ln -sfn ../../cuda_nvcc/include/crt "$folder/cuda_runtime/include/crt"
    printf '%s\n' "$folder/cuda_runtime"
}

# make_conda_environment FOLDER PACKAGE...
make_conda_environment() {
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# unpack_source FOLDER REQUIREMENT: a Python package's source release.
unpack_source() {
    install_once pip make_venv pip
    rm -rf "$1"
    "$cache/pip/bin/python" -m pip download --quiet --no-cache-dir --no-deps --no-binary "${2%%=*}" --dest "$1" "$2"
    tar -xf "$1"/*.tar.gz -C "$1" --strip-components=1
}

# Prints the folder that holds toml++/toml.h. Ubuntu 22.04 has no package for it.
toml_headers() {
    if [[ ! -e /usr/include/toml++/toml.h ]] && apt-cache show libtomlplusplus-dev &>/dev/null; then
        install_packages libtomlplusplus-dev
    fi
    if [[ -e /usr/include/toml++/toml.h ]]; then
        printf '%s\n' /usr/include
    elif command -v micromamba >/dev/null; then
        install_once toml make_conda_environment tomlplusplus=3.3.0
        printf '%s\n' "$cache/toml/include"
    else
        install_once toml unpack_source pytomlpp==1.0.13
        printf '%s\n' "$cache/toml/third_party/tomlplusplus/include"
    fi
}

# Lets builds of the same sources in other folders, such as the one that pip makes in the tests, share their objects.
use_compiler_cache() {
    command -v ccache >/dev/null || return 0
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root CCACHE_MAXSIZE=1G
    export CCACHE_SLOPPINESS=pch_defines,time_macros # or it would skip files that use a precompiled header
}

install_test_tools() {
    install_once tools make_venv pytest==8.4.2 pytest-xdist==3.8.0 jsonschema-rs==0.33.0 tomli==2.2.1 prometheus-client==0.23.1
}

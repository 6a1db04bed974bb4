# shellcheck shell=bash
# What the simulator's core dumps and cudiag's reading of them are compared with: NVIDIA's debugger and disassembler.

if ! "${quick:?}" && command -v micromamba >/dev/null; then
    install_once cuda-gdb make_conda_environment 'cuda-gdb=13.2' 'cuda-nvdisasm=13.2'
fi

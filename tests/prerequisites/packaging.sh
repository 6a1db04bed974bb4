# shellcheck shell=bash
# Shells and a checker for the completions and the manual page; Jupyter's kernel; and the release files.

install_packages zsh tcsh mandoc bash-completion
install_once notebook make_venv ipykernel==7.4.0
# As old as the kernels of some hosted notebooks.
install_once old-notebook make_venv ipykernel==6.17.1 ipython==7.34.0

if ! "${quick:?}"; then
    rm -rf build/dist
    if command -v micromamba >/dev/null; then
        scripts/release build/dist >/dev/null
        install_once gcc8-libraries make_conda_environment libstdcxx-ng=8.5 libgcc-ng=8.5
    else
        note "micromamba is not installed, so the tests of the release wheel and tarball are skipped"
    fi
fi

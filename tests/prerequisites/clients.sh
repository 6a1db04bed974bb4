# shellcheck shell=bash
# The frameworks and Pythons that the large tests run. scripts/test sources each file in this folder.

install_clients() {
    scripts/torch-python -c ''
    install_once torch-2.10.0 make_venv torch==2.10.0 numpy
    install_once clients make_venv 'cupy-cuda13x==13.6.*' 'jax[cuda13]==0.8.*' 'numba-cuda[cu13]==0.22.*' 'numba==0.62.*' 'cuda-python==13.0.*'
    if command -v micromamba >/dev/null; then
        install_once cuda-compat make_conda_environment cuda-compat
        for minor in 9 10 11 12 13 14 15; do install_once "python3.$minor" make_conda_environment "python=3.$minor"; done
        for minor in 13 14; do install_once "python3.${minor}t" make_conda_environment "python-freethreading=3.$minor"; done
    else
        note "micromamba is not installed, so tests on NVIDIA's real driver library and on other Pythons are skipped"
    fi
}

"${quick:?}" || install_clients

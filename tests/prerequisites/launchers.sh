# shellcheck shell=bash
# The launchers that the cluster tests start: Slurm, Open MPI and Ray. scripts/test sources each file in this folder.

install_launchers() {
    install_packages slurmctld slurmd slurm-client munge openmpi-bin iproute2
    install_once ray make_venv 'ray==2.49.*'
}

install_packages jq environment-modules
"${quick:?}" || install_launchers

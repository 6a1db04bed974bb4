#!/bin/sh
# Serves as Slurm's Prolog and as its Epilog. Slurm drains a node on which either fails.
cudiag=/opt/cudiag/bin/cudiag
log=/var/log/cudiag-doctor.log

verdict=$("$cudiag" doctor --prolog 2>&1)
# Any other status is cudiag's own trouble, and no reason to drain.
[ $? -eq 1 ] || exit 0
printf '%s job %s\n%s\n' "$(date -u +%FT%TZ)" "${SLURM_JOB_ID:-}" "$verdict" >>"$log"
exit 1

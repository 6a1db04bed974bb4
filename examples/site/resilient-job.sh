#!/bin/bash
#SBATCH --requeue
# sbatch resilient-job.sh COMMAND...: tries again if the failure may pass, and elsewhere if a node was to blame.
most_tries=3
tries=$((${TRIES:-0} + ${SLURM_RESTART_COUNT:-0} + 1))
reports=cudiag-reports/$SLURM_JOB_ID-try$tries

mkdir -p "$reports"
srun cudiag run --dir "$reports" -- "$@"
status=$?
rmdir "$reports" 2>/dev/null
if ((status == 0 || tries >= most_tries)); then exit "$status"; fi

read -r action hosts < <(cudiag report --format action "$reports" 2>/dev/null)
case $action in
    retry) scontrol requeue "$SLURM_JOB_ID" ;;
    exclude-node)
        # Slurm changes no running job's nodes, so this is a new job. Repeat here any options that you gave to sbatch.
        export TRIES=$tries AVOID=${AVOID:+$AVOID,}${hosts// /,}
        unset SLURM_RESTART_COUNT
        sbatch --exclude="$AVOID" "$0" "$@"
        ;;
esac
exit "$status"

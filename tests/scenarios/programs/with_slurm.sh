#!/usr/bin/env bash
# with_slurm.sh FOLDER SCRIPT: runs SCRIPT beside a Slurm of two nodes, `old` (sm_80) and `new` (sm_90), and stops it.
# Start it in namespaces of its own. Each node gets a $TMPDIR that nothing else can see.
# NODE_CHECK may name a program for both its Prolog and its Epilog.
set -euo pipefail
state=$1
PATH=$PATH:/usr/sbin
mkdir -m 700 "$state" "$state"/{saved,old,new}
export SLURM_CONF=$state/slurm.conf

cat >"$state/prolog" <<'END'
#!/bin/sh
case $SLURMD_NODENAME in
    old) echo export CUDA_SIM_GPUS=sm_80,sm_80,sm_80,sm_80 ;;
    new) echo export CUDA_SIM_GPUS=sm_90,sm_90,sm_90,sm_90 ;;
esac
END
chmod +x "$state/prolog"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$state/munge
StateSaveLocation=$state/saved
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog=$state/prolog
${NODE_CHECK:+Prolog=$NODE_CHECK}
${NODE_CHECK:+Epilog=$NODE_CHECK}
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName=old NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=2 Features=a100
NodeName=new NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=2 Features=h100
PartitionName=all Nodes=old,new Default=YES
END

daemons=()
trap 'kill "${daemons[@]}"' EXIT
(umask 077 && head -c 128 /dev/urandom >"$state/key")
munged --foreground --force --socket="$state/munge" --key-file="$state/key" --pid-file="$state/munge.pid" \
    --seed-file="$state/seed" 2>"$state/munge.log" &
daemons+=($!)
until [[ -S $state/munge ]]; do sleep 0.05; done
slurmctld -D 2>/dev/null &
daemons+=($!)
for node in old new; do
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount -t tmpfs tmpfs "$TMPDIR" && exec slurmd -D -N "$0"' "$node" 2>/dev/null &
    daemons+=($!)
done
until [[ $(sinfo --noheader --states=idle --format=%D 2>/dev/null) == 2 ]]; do
    ((SECONDS < 60)) || { tail "$state"/*.log >&2 && exit 1; }
    sleep 0.2
done
bash -c "$2"

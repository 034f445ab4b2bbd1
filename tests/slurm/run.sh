#!/usr/bin/env bash
# Starts a one-node Slurm of its own, runs the tests marked `slurm` (or the command given), and stops it.
# Needs root, and Debian's packages: apt-get install --no-install-recommends slurmctld slurmd slurm-client munge
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin

if ! command -v slurmctld slurmd munged sbatch | wc -l | grep -qx 4 || [ "$(id -u)" != 0 ]; then
  echo "Run this as root, after: apt-get install --no-install-recommends slurmctld slurmd slurm-client munge" >&2
  exit 2
fi

# Slurm listens on whatever the host's name stands for.
if ! getent ahostsv4 "$(hostname)" | head -n 1 | grep -q '^127\.0\.0\.1 '; then
  if [ "$(hostname)" != localhost ] && unshare --uts true 2>/dev/null; then
    exec unshare --uts bash -c 'hostname localhost && exec tests/slurm/run.sh "$@"' - "$@"
  fi
  echo "To keep Slurm on loopback, /etc/hosts must give $(hostname) the address 127.0.0.1." >&2
  exit 2
fi

home=$(mktemp -d)
chmod 755 "$home"
export SLURM_CONF=$home/slurm.conf CUVBENCH_TEST_SLURM=1
daemons=()

stop() {
  if [ ${#daemons[@]} = 3 ]; then
    timeout 10 scancel --me || true
    for _ in $(seq 30); do [ -z "$(timeout 5 squeue --noheader)" ] && break; sleep 1; done
  fi
  for ((last = ${#daemons[@]} - 1; last >= 0; last--)); do
    kill "${daemons[last]}" 2>/dev/null && wait "${daemons[last]}" || true
  done
  rm -rf "$home"
}
trap stop EXIT

read -r controller_port node_port < <(python3 -c "
import socket
print(*(server.getsockname()[1] for server in [socket.create_server(('127.0.0.1', 0)) for _ in range(2)]))")
host=$(hostname -s)
mkdir "$home/state" "$home/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=cuvbench
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$home/munge.socket,cred_expire=5
SlurmUser=root
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=5
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16384
PartitionName=test Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
CONF

(umask 077 && head -c 128 /dev/urandom >"$home/munge.key")
# In sessions of their own, so that after Ctrl-C they are still there to cancel the jobs.
setsid munged --foreground --key-file="$home/munge.key" --socket="$home/munge.socket" \
  --pid-file="$home/munged.pid" --seed-file="$home/munge.seed" 2>"$home/munged.log" &
daemons+=($!)
for _ in $(seq 50); do [ -S "$home/munge.socket" ] && break; sleep 0.1; done
setsid slurmctld -D -i >"$home/slurmctld.log" 2>&1 &
daemons+=($!)
setsid slurmd -D -N "$host" >"$home/slurmd.log" 2>&1 &
daemons+=($!)

idle() { [ "$(timeout 5 sinfo --noheader --partition=test --format=%t 2>/dev/null)" = idle ]; }
for _ in $(seq 20); do idle && break; sleep 1; done
if ! idle; then
  tail -n 15 "$home"/*.log >&2
  exit 1
fi

[ $# -gt 0 ] || set -- .venv/bin/pytest -m slurm
"$@"

#!/usr/bin/env bash
# One study on the nodes of a SLURM allocation. With alzray's environment active, and ALZRAY_HOME on a shared disk:
#   sbatch --nodes=2 --cpus-per-task=32 --gpus-per-node=4 deploy/slurm.sh study.yaml --out /shared/runs/first
# One node needs no script: sbatch --cpus-per-task=32 --wrap 'alzray run ...'
#SBATCH --job-name=alzray
#SBATCH --ntasks-per-node=1
#SBATCH --signal=B:TERM@90
set -euo pipefail
: "${SLURM_CPUS_PER_TASK:?pass --cpus-per-task to sbatch}"
: "${ALZRAY_HOME:?set it to a folder that all nodes share}"

# Ports follow the job's number, since other jobs may share these nodes.
port=$((20000 + SLURM_JOB_ID % 1000 * 10))
# Debian and Ubuntu give a machine's own name the address 127.0.1.1, which other nodes could not reach.
head=$({ hostname --ip-address; hostname --all-ip-addresses; } | xargs -n1 | grep -v -e '^127\.' -e : | head -n1 || true)
if [[ -z $head ]]; then
  echo "This node has no IPv4 address that others could reach. One node needs no script: see its first lines." >&2
  exit 2
fi
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_ADDRESS=$head:$port RAY_USAGE_STATS_ENABLED=0
# Model hubs keep their cache, and Python its user's packages, when HOME changes below.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}

start_node() {
  local folder=/tmp/alzray-$SLURM_JOB_ID role=(--address="$RAY_ADDRESS")
  if [[ $SLURM_NODEID == 0 ]]; then
    role=(--head --node-ip-address="${RAY_ADDRESS%:*}" --port="${RAY_ADDRESS##*:}" --temp-dir="$folder"
      --include-dashboard=false --ray-client-server-port=$((${RAY_ADDRESS##*:} + 1)))
  else
    until ray health-check --address="$RAY_ADDRESS" 2>/dev/null; do sleep 1; done
  fi
  (umask 077 && mkdir -p "$folder")
  # Without this file in its HOME, Ray asks the cloud metadata address who hosts it.
  echo 'provider: {type: local}' >"$folder/ray_bootstrap_config.yaml"
  [[ -d ~/.aws ]] && ln -sfn ~/.aws "$folder/.aws"
  trap : TERM # this shell outlives Ray, to remove its logs, which can quote participants' data
  # Ray would otherwise count the whole machine's CPUs and GPUs.
  HOME=$folder ray start --block "${role[@]}" \
    --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" --object-store-memory=1000000000 \
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 >/dev/null
  rm -rf "$folder"
}
export -f start_node
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" bash -c start_node &

trap 'echo "Ray did not start on all nodes within five minutes." >&2' ERR
timeout 300 bash -c "until ray health-check --address=$RAY_ADDRESS 2>/dev/null; do sleep 1; done"
timeout 300 python -c "
import time, ray
ray.init(logging_level='ERROR')
while len(ray.nodes()) < $SLURM_JOB_NUM_NODES:
    time.sleep(1)"

# alzray takes this shell's place, so that the warning before the time limit reaches it. Submit again to resume.
exec alzray run "$@"

#!/bin/bash
# fairseq-train on several nodes, with one worker a GPU:
#
#     sbatch examples/slurm/train.sbatch BIN SAVE_DIR FAIRSEQ_FLAGS...
#
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

set -euo pipefail

BIN=${1:?usage: train.sbatch BIN SAVE_DIR FAIRSEQ_FLAGS...}
SAVE_DIR=${2:?usage: train.sbatch BIN SAVE_DIR FAIRSEQ_FLAGS...}

# The workers meet on the first node, at a port that another job there is unlikely to have.
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))

srun --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    torchrun --nnodes "${#nodes[@]}" --nproc-per-node "${WORKERS_PER_NODE:-gpu}" \
    --rdzv-backend c10d --rdzv-endpoint "${nodes[0]}:$port" --rdzv-id "$SLURM_JOB_ID" \
    -m fairseq_cli.train "$BIN" --save-dir "$SAVE_DIR" \
    --user-dir fairseq_delib --task deliberation --log-format simple "${@:3}"

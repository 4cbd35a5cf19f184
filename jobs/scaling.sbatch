#!/bin/bash
# Strong and weak scaling on 1, 2, 4, ... of this job's tasks, with a plot of efficiency.
# From the checkout, with hpcsim's environment active:
#     sbatch --ntasks=128 jobs/scaling.sbatch
#     sbatch --nodes=2 --ntasks-per-node=4 --gres=gpu:4 jobs/scaling.sbatch --device cuda --runs 264
# Arguments go to benchmarks/scaling.py.
#SBATCH --job-name=hpcsim-scaling
#SBATCH --output=scaling-%j.log
#SBATCH --time=02:00:00

ranks=()
for ((n = 1; n < SLURM_NTASKS; n *= 2)); do ranks+=("$n"); done
export HPCSIM_RESULTS=${HPCSIM_RESULTS:-out/scaling-$SLURM_JOB_ID}
SLURM_MPI_TYPE=$(python -m hpcsim.slurm.plugin) || exit
export SLURM_MPI_TYPE SLURM_EXPORT_ENV=ALL
exec python -m benchmarks.scaling --ranks "${ranks[@]}" "${SLURM_NTASKS:-1}" \
    --launcher "srun --kill-on-bad-exit=1 --ntasks={ranks}" "$@"

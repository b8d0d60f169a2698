#!/bin/sh
# Beside prog.fuzz and seeds: sbatch fuzz.sbatch s3://BUCKET/PREFIX, or a shared folder. More arguments go to `sanshift fuzz`.
#SBATCH --array=0-3 --cpus-per-task=1 --time=1-0 --requeue
exec sanshift fuzz prog.fuzz -i seeds -o "${TMPDIR:-/tmp}/sanshift-$SLURM_JOB_ID" -j "$SLURM_CPUS_PER_TASK" \
	--worker "slurm-$SLURM_ARRAY_TASK_ID" --sync "$@" -- @@

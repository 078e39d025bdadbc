# Each job of a sweep is one Slurm job. Add your site's hydra.launcher.partition and account.
defaults:
  - submitit_slurm

name: ife
# These three give way to gres=gpu:..., gpus_per_task, cpus_per_gpu, mem_per_cpu and mem_per_gpu.
gpus_per_node: 1
cpus_per_task: 4
mem_gb: 64
timeout_min: 240
# A job that is pre-empted or out of time is queued again, and goes on from the store.
max_num_timeout: 20
signal_delay_s: 60
array_parallelism: 16

# Several jobs of a sweep at once on this machine. They divide its cores, memory and GPUs.
defaults:
  - joblib

n_jobs: 2
batch_size: 1

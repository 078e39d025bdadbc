# Several jobs of a sweep at once on this machine. They divide its cores and take its cards in turn.
defaults:
  - joblib

n_jobs: 2
batch_size: 1

# Every combination. A setting applies to the jobs that have it, and equal jobs run once.
defaults:
  - basic

_target_: hydra_plugins.ife.JobSweeper

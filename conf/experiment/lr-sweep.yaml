# @package _global_
# Four rates, half a decade apart, round LoRA's default. optimizer.lr=... replaces them.
defaults:
  - override /mode: finetune

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      optimizer.lr: 1e-4,3e-4,1e-3,3e-3

# @package _global_
defaults:
  - override /model: pythia-1.4b

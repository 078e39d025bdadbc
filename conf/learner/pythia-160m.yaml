# @package _global_
defaults:
  - override /model: pythia-160m

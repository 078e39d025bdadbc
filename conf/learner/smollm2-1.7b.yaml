# @package _global_
defaults:
  - override /model: smollm2-1.7b

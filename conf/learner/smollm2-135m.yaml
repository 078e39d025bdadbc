# @package _global_
defaults:
  - override /model: smollm2-135m

# @package _global_
# A heat map of layer by injection position, with a random-vector control. It is one job.
defaults:
  - override /mode: vector
  - override /study: vector-map

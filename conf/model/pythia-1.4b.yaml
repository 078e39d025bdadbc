defaults:
  - pythia-160m
  - _self_

name: EleutherAI/pythia-1.4b

defaults:
  - hf
  - _self_

name: EleutherAI/pythia-160m
# Pythia's scores are poor in 16 bits.
dtype: float32

defaults:
  - hf
  - _self_

name: HuggingFaceTB/SmolLM2-135M
# The checkpoint is bfloat16, but a model this small can afford full precision on any device.
dtype: float32

defaults:
  - smollm2-135m
  - _self_

name: HuggingFaceTB/SmolLM2-360M

defaults:
  - adam
  - _self_

algorithm: torch.optim.AdamW
weight_decay: 0.01

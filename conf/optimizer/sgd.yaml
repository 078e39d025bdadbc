_target_: ife.modes.optimizer.Optimizer
algorithm: torch.optim.SGD
# null takes the rate below that suits mode.update.
lr: null
# The rates that lower a prime's loss about as far as Adam's defaults.
default_lr:
  full: 8.0e-5
  lora: 0.1
# Any further key goes to the algorithm.
momentum: 0.0
weight_decay: 0.0

_target_: ife.modes.finetune.optimizer.Optimizer
algorithm: torch.optim.SGD
# null takes the rate below that suits mode.update.
lr: null
# For full updates, the rate that lowers a prime's loss about as far as Adam's default. For LoRA,
# half the rate that would, since that one diverges on some primes.
default_lr:
  full: 8.0e-5
  lora: 0.05
# Any further key goes to the algorithm.
momentum: 0.0
weight_decay: 0.0

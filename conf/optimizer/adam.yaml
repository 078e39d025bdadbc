_target_: ife.modes.finetune.optimizer.Optimizer
algorithm: torch.optim.Adam
# null takes the rate below that suits mode.update.
lr: null
# The authors' rate for full updates, and the rate at which LoRA lowers a prime's loss about as far.
default_lr:
  full: 1.0e-5
  lora: 3.5e-4
# Any further key goes to the algorithm.
betas: [0.9, 0.999]
eps: 1.0e-8
weight_decay: 0.0

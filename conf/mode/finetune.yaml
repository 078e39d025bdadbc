# Train on the prime alone, score its targets with no context, restore the weights.
_target_: ife.modes.finetune.training.Finetune
name: finetune
# lora, or full for all weights.
update: lora
# Optimizer steps on each prime.
steps: 10
# The adapter, on every linear layer but the output head. Its output is scaled by alpha / rank.
lora_rank: 8
lora_alpha: 16
# none, linear or squared: adds penalty_weight times the change in loss on the filler text.
penalty: none
penalty_weight: 0.8
# A text file with blank lines between its paragraphs. null is a short built-in text.
filler: null
# The most LoRA adapters trained in one pass. null fits them to the device.
primes_per_pass: null
optimizer: ${optimizer}
seed: ${seed}

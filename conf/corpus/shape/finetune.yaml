# corpus=wide in mode=finetune. Each prime costs a training, and its targets cost little.
sets: 12
targets_per_set: 6

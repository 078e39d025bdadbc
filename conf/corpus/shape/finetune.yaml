# corpus=wide in mode=finetune. Each prime costs a training, and its targets cost little.
verbs: 70
sets: 6
targets_per_set: 12

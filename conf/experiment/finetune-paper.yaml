# @package _global_
# The paper's fine-tuning study: all of GPT-2's weights, with each penalty, on both corpora.
defaults:
  - override /mode: finetune

mode:
  update: full
  steps: 10

optimizer:
  lr: 1.0e-5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      mode.penalty: linear,squared
      corpus: pronoun,nopronoun

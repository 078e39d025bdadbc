# @package _global_
# Do larger models look more error-driven? Eight models with the prime in the context, and GPT-2
# after LoRA, which is known to learn from its errors. A learner is a model in a mode, since a
# sweep over both would fine-tune all eight. learner=... on the command line replaces this list.
defaults:
  - /learner: gpt2
  - override /corpus: wide

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      learner: >-
        gpt2, gpt2-medium, gpt2-large, smollm2-135m, smollm2-360m, smollm2-1.7b,
        pythia-160m, pythia-1.4b, gpt2-lora

# @package _global_
# The paper's Table 1: the prime in the context, on both corpora. Its seventh model, davinci-002, is
# left out because OpenAI announced its shutdown. model=... on the command line replaces this list.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: gpt2,gpt2-medium,gpt2-large,llama2-7b,llama2-7b-chat,llama2-13b
      corpus: pronoun,nopronoun

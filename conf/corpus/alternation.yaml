# Sentences made from your own YAML file of frames and words.
defaults:
  - nopronoun
  - _self_

alternation: ???
targets_per_verb: 20

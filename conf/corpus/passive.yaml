# "A sailor was thanked by a doctor." / "A doctor thanked a sailor."
defaults:
  - alternation
  - _self_

alternation: passive

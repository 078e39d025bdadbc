# "A doctor said that a sailor needed money." / "A doctor said a sailor needed money."
defaults:
  - alternation
  - _self_

alternation: that

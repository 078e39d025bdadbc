# The pronoun dative with a long list of verbs, in the crossed design.
defaults:
  - pronoun
  - _self_
  - optional shape@_here_: ${mode}

alternation: wide
design: crossed

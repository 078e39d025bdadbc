# Datives whose recipient is a noun: "A doctor gave a sailor a cup."
defaults:
  - pronoun
  - _self_

pronoun_slot: null

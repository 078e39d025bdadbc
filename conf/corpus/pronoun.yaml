# Datives whose recipient is a pronoun: "A doctor gave him a cup."
_target_: ife.corpus.generated.GeneratedCorpus
alternation: dative
# The phrase that is a pronoun, or null.
pronoun_slot: recipient
# Each target meets one prime of every other verb, so a target adds 84 trials.
targets_per_verb: 50
# An even number, or null to draw a new prime for every pair.
primes_per_verb: 10
seed: ${seed}

# Datives whose recipient is a pronoun: "A doctor gave him a cup."
_target_: ife.corpus.generated.design.GeneratedCorpus
# A built-in alternation, or a YAML file of your own.
alternation: dative
# The phrase that is a pronoun, or null.
pronoun_slot: recipient
# paper: each target meets one prime of every other verb. crossed: every verb is in every set.
design: paper
# The size of the paper's design. A target adds 84 trials.
targets_per_verb: 50
# An even number, or null to draw a new prime for every pair.
primes_per_verb: 10
# The size of the crossed design. null takes all prime verbs, and a number draws that many.
verbs: null
sets: 28
# An even number.
targets_per_set: 4
# In this many of the sets, each verb also primes in neither structure.
alone_sets: 6
# Cumulativity: primes of the same verb and structure, one after another.
primes_in_a_row: 1
# Decay: neutral sentences between the prime and the target.
fillers: 0
# Lexical boost: null, verb, noun, or the phrase whose noun the prime and target share.
shared: null
# Adds a control prime with neither structure.
neutral: false
seed: ${seed}

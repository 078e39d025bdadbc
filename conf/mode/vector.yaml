# The prime's hidden state, minus the mean over all primes, is added to the unprimed target's.
_target_: ife.modes.vector.Vector
name: vector
# 0 is the embeddings, and L the output of the L-th block. null is a third of the way up.
layer: null
# A region, for its last token; a token's index, from 0; or all.
position: verb
scale: 1.0
# true is the control: a random direction of the same length for each prime.
random: false
seed: ${seed}

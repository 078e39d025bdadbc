# Priming and its inverse frequency effect.
_target_: ife.studies.priming.measure.Priming
name: priming
# Analyses only the trials that meet a condition, as in "prime_group != 'take'".
where: null
# Columns by whose levels priming is compared, as in [overlap].
by: []
# A table of verb and bias, or DAIS's file, to take the place of the model's own verb biases.
norms: null
# Columns of the trials or the norms that `controlled` and `net` hold fixed. null takes the prime's
# preposition, or in a task the answer's length, and [] takes none.
controls: null
# The effect is called absent when the interval rules out a slope of this size.
bound: 0.03
# Each prime's gradient norm, at the cost of a backward pass.
gradient_norms: false

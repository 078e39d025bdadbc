# Priming and its inverse frequency effect.
_target_: ife.pipeline.studies.priming.Priming
# A table of verb and bias, or DAIS's file, to take the place of the model's own verb biases.
norms: null
# Each prime's gradient norm, at the cost of a backward pass.
gradient_norms: false

# Classifiers on the hidden states. python -m ife.probe runs it.
_target_: ife.studies.probes.measure.Probes
name: probes
# How many of the corpus's items are read, each as four sentences.
pairs: 800

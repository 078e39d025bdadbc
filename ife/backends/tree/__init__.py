"""Scores token sequences: on a prefix tree, in the fastest way that suits the model."""

"""Scores token sequences: on a prefix tree, or plainly where a model does not suit one."""

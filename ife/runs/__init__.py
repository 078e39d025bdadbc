"""A run folder: its record, its files, its labels and its older formats."""

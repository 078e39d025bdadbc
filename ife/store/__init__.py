"""Keeps finished scores between runs."""

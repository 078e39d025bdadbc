"""Figures, pages, terminal text and W&B."""

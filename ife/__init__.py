"""Structural priming and its inverse frequency effect in language models."""

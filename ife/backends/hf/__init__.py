"""Loads and places a transformers model."""

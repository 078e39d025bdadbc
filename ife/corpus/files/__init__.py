"""Reads a user's tables."""

"""The main study: priming and its inverse frequency effect."""

"""A model behind an OpenAI-compatible completions server."""

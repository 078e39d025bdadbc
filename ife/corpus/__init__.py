"""Makes or reads trials."""

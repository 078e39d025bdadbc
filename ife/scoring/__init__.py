"""Plans what is left to score, runs it, and spreads it over processes."""

"""Makes items from frames and words."""

"""How a prime reaches the model."""

"""The prime reaches the model through its weights."""

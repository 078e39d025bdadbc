"""Token log-probs of continuations."""

"""Hidden states, and the classifiers that read them."""

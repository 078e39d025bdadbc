"""Where in the model a sentence's structure, and its prime's, can be read."""

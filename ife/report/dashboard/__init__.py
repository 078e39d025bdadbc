"""One page that compares any number of runs."""

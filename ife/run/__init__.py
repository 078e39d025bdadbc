"""The command `python -m ife.run`."""

"""The command `python -m ife.probe`."""

from ife.run.command import main

if __name__ == "__main__":
    main("probe")

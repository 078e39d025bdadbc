"""Lists what a store holds. To free its space, delete any of the folders, or the whole store."""

import argparse
import json
import sys
from pathlib import Path

from ife.run.config import compose_job
from ife.store.cache import KEY_FILE
from ife.store.store import Store, bytes_in


def _contents(folder: Path) -> str:
    try:
        about = json.loads((folder / KEY_FILE).read_bytes())
        mode = dict(about["key"]["mode"])
        words = [about["name"], about["key"]["model"].get("dtype"), mode.pop("name")]
    except OSError, ValueError, KeyError, TypeError:
        return "(no label)"
    words += [f"{name}={value}" for name, value in mode.items() if not isinstance(value, dict)]
    return " ".join(filter(None, words))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ife.store", description=__doc__)
    parser.add_argument(
        "dir", nargs="?", type=Path, default=compose_job().store.dir, help="store.dir"
    )
    folder = parser.parse_args().dir
    root = Store(dir=folder).root
    if not root or not root.is_dir():
        sys.exit(f"Error: there is no store at {folder}. Name the folder that is store.dir.")
    caches = [path for path in root.iterdir() if path.is_dir() and path.name != "notes"]
    for contents, cache in sorted((_contents(cache), cache) for cache in caches):
        print(f"{bytes_in(cache) / 1e6:9.2f} MB  {cache}  {contents}")
    print(f"{bytes_in(root) / 1e6:9.2f} MB  in all")


if __name__ == "__main__":
    main()

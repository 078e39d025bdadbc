"""Analyses scored trials again, or anew, with no model."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

lazy import pandas as pd

from ife.records import UserError
from ife.run.arguments import PATH, checking
lazy from ife.run.reanalysis import analyse_runs, analyse_table
lazy from ife.studies.analysis import Result, in_folder

_OF_A_TABLE = ("structures", "unprimed", "columns", "encoding", "sheet")


@checking(folder=PATH)
def analyse_trials(
    source: str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame,
    *,
    folder: str | PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """`source` is a run folder, several that differ only in seed, a file or a DataFrame.

    `settings` are `seed`, those of `study`, and those that say how to read a table.
    """
    reading = {name: settings.pop(name, None) for name in _OF_A_TABLE}
    if isinstance(source, pd.DataFrame):
        return in_folder(folder, lambda out: analyse_table(source, reading, settings, out))
    named: Any = source if isinstance(source, list | tuple) else [source]
    if not named or not all(isinstance(each, str | PathLike) for each in named):
        raise UserError("The source should be a run folder, a list of them, a file or a DataFrame.")
    paths = [Path(each).expanduser() for each in named]
    if len(paths) == 1 and not paths[0].is_dir():
        return in_folder(folder, lambda out: analyse_table(paths[0], reading, settings, out))
    if unused := [name for name, value in reading.items() if value]:
        raise UserError(f"{unused[0]} says how to read a table, not a run folder. Leave it out.")
    return in_folder(folder, lambda out: analyse_runs(paths, settings, out))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m ife.analyse", description=__doc__, argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument
    add("source", nargs="+", help="a run folder, several that differ only in seed, or a table")
    add("--out", dest="folder", help="the new run folder (default: one under outputs/)")
    add("--where", help="keeps some trials, as in \"prime_group != 'take'\"")
    add(
        "--control",
        dest="controls",
        action="extend",
        nargs="*",
        metavar="COLUMN",
        help="held fixed",
    )
    add("--by", action="extend", nargs="*", metavar="COLUMN", help="priming at each of its levels")
    add("--bound", type=float, help="the size of slope that `absent` rules out")
    add("--norms", metavar="FILE", help="verb biases to take the place of the model's")
    add("--seed", type=int, help="for resampling")
    add = parser.add_argument_group("reading a table").add_argument
    add("--structures", nargs=2, metavar=("MEASURED", "OTHER"))
    add("--unprimed", type=Path, metavar="FILE", help="the authors' file of unprimed scores")
    add("--column", dest="columns", action="append", metavar="NAME=TITLE", help="your title for it")
    add("--encoding", help="a code page, such as cp1250")
    add("--sheet")
    return parser


def main() -> None:
    arguments = vars(_parser().parse_args())
    arguments.setdefault("folder", datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S-%f"))
    if "columns" in arguments:
        arguments["columns"] = dict(each.partition("=")[::2] for each in arguments["columns"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    logging.getLogger("ife").setLevel(logging.INFO)
    try:
        result = analyse_trials(**arguments)
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Check the path, its permissions and the free space.")
    print(f"{result!r}\nReport: {result.folder / 'report.html'}")


if __name__ == "__main__":
    main()

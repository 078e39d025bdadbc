"""Compares runs on one self-contained page."""

import argparse
import sys
from pathlib import Path

from ife.records import UserError
lazy from ife.report.dashboard.page import write_dashboard


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ife.dashboard", description=__doc__)
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER", help="searched for runs, at any depth")
    add("--out", type=Path, default=Path("dashboard.html"), help="tables and figures go beside it")
    add(
        "--baseline",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="a run that the others are compared with (default: each of the first 24)",
    )
    arguments = parser.parse_args()

    try:
        dashboard = write_dashboard(arguments.folders, arguments.out, arguments.baseline)
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: cannot write {arguments.out}: {error.strerror}. Choose another --out.")
    counts = ", ".join(f"{count} {status}" for status, count in dashboard.statuses.items())
    print(f"Runs: {counts}", *dashboard.files, sep="\n")


if __name__ == "__main__":
    main()

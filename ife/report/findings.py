"""What a study has found, in the forms that the terminal, the folder and W&B take."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ife.report.drawing import figure_style
from ife.report.tables import write_csv
from ife.report.templates import TEMPLATES

_DETAILS = ("model", "mode", "corpus", "scoring", "hardware", "versions", "config")


@dataclass(frozen=True)
class Findings:
    headline: str
    """A few words, for a sweep's table."""
    summary: str
    tables: dict[str, pd.DataFrame]
    drawings: dict[str, Callable[[], Figure]]
    sections: dict[str, Any]
    """For run.json."""
    numbers: dict[str, Any]
    """For W&B's summary."""
    template: str
    page_values: dict[str, Any]

    def figure(self, name: str, title: str) -> Figure:
        with figure_style():
            figure = self.drawings[name]()
            figure.suptitle(title, fontsize=11, wrap=True)
        return figure

    def write(self, title: str, record: Mapping[str, Any], folder: Path) -> dict[str, Path]:
        """Returns each figure's PNG file by name. `record` is the content of run.json."""
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
        (folder / "figures").mkdir(exist_ok=True)
        images = {name: folder / "figures" / f"{name}.png" for name in self.drawings}
        for name, path in images.items():
            with figure_style():
                figure = self.figure(name, title)
                figure.savefig(path, dpi=200)
                figure.set_layout_engine("none")  # laid out once, for both formats
                figure.savefig(path.with_suffix(".pdf"), dpi=200)
        details = pd.json_normalize({name: record[name] for name in _DETAILS}).iloc[0]
        page = TEMPLATES.get_template(self.template).render(
            title=title,
            figures={name: b64encode(path.read_bytes()).decode() for name, path in images.items()},
            details=details.dropna().to_dict(),
            **self.page_values,
        )
        (folder / "report.html").write_text(page, encoding="utf-8")
        return images

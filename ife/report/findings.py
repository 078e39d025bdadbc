"""What a study has found, in the forms that the terminal, the folder and W&B take."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ife.report.drawing import add_fonts, figure_style
from ife.report.templates import TEMPLATES
from ife.runs.folder import RunFolder
from ife.runs.labels import title_of
from ife.runs.sharing import shareable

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
            add_fonts(figure)
        return figure

    def write(self, run: RunFolder) -> None:
        title, images = title_of(run.record, with_swept=True), {}
        for name, table in self.tables.items():
            run.write(f"{name}.csv", table)
        for name in self.drawings:
            with figure_style():
                figure, image = self.figure(name, title), run.file(f"figures/{name}.png")
                figure.set_dpi(200)
                if layout := figure.get_layout_engine():  # once, for both formats
                    layout.execute(figure)
                    figure.set_layout_engine(None)
                figure.savefig(image, dpi=200)
                figure.savefig(run.file(f"figures/{name}.pdf"), dpi=200)
            images[name] = b64encode(image.read_bytes()).decode()
        details = shareable({name: run.record[name] for name in _DETAILS if name in run.record})
        page = TEMPLATES.get_template(self.template).render(
            title=title,
            figures=images,
            details=pd.json_normalize(details).iloc[0].dropna().to_dict(),
            **self.page_values,
        )
        run.file("report.html").write_text(page, encoding="utf-8")

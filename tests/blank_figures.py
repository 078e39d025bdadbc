"""Drawing takes most of a small job's time, so tests of other things leave its figures blank."""

from matplotlib.figure import Figure

from ife.report.findings import Findings
from ife.studies.priming.measure import Priming

BLANK_FIGURES = "study._target_=tests.blank_figures.priming"
"""The override for a command. In the tests' own process, use the fixture `blank_figures`."""


def blank(*_):
    return Figure(figsize=(0.1, 0.1))


def priming(**settings):
    Findings.figure = blank
    return Priming(**settings)

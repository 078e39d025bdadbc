"""Measures structural priming and its inverse frequency effect in language models."""

from ife.records import UserError
lazy from ife.analyse import analyse_trials
lazy from ife.api import Model, load_model, run_experiment, score_pairs
lazy from ife.studies.analysis import Result

__all__ = [
    "Model",
    "Result",
    "UserError",
    "analyse_trials",
    "load_model",
    "run_experiment",
    "score_pairs",
]

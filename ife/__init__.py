"""Measures structural priming and its inverse frequency effect in language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ife.records import UserError

if TYPE_CHECKING:
    from ife.analyse import analyse_trials
    from ife.api import Model, load_model, run_experiment, score_pairs
    from ife.studies.analysis import Result

__all__ = [
    "Model",
    "Result",
    "UserError",
    "analyse_trials",
    "load_model",
    "run_experiment",
    "score_pairs",
]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the commands start quickly."""
    if name in __all__:
        return getattr(
            import_module("ife.analyse" if name == "analyse_trials" else "ife.api"), name
        )
    raise AttributeError(f"module 'ife' has no attribute '{name}'")

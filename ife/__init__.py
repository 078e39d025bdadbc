"""Measures structural priming and its inverse frequency effect in language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ife.records import UserError

if TYPE_CHECKING:
    from ife.api import Model, Result, load_model, run_experiment, score_pairs

__all__ = ["Model", "Result", "UserError", "load_model", "run_experiment", "score_pairs"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the commands start quickly."""
    if name in __all__:
        return getattr(import_module("ife.api"), name)
    raise AttributeError(f"module 'ife' has no attribute '{name}'")

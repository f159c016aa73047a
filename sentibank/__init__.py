"""Measure what images make people feel."""

from typing import TYPE_CHECKING, Any

from sentibank.errors import SentibankError, UsageError

if TYPE_CHECKING:
    from sentibank.api import Lake, Predictor, load_model, open_lake

__version__ = "0.1.0"
__all__ = ["Lake", "Predictor", "SentibankError", "UsageError", "load_model", "open_lake"]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that importing the package costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sentibank import api

    return getattr(api, name)

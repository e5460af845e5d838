"""top for GRPO training runs.

Training scripts import this package for its callback, so it loads only the standard library. `load` and its
classes need numpy, and are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from grpotop.callback import GrpotopCallback

if TYPE_CHECKING:
    from grpotop.api import (
        LoadedDiagnosis,
        LoadedFinding,
        LoadedRun,
        LoadedRuns,
        LoadError,
        ReadWarning,
        load,
    )

__all__ = [
    "GrpotopCallback",
    "LoadError",
    "LoadedDiagnosis",
    "LoadedFinding",
    "LoadedRun",
    "LoadedRuns",
    "ReadWarning",
    "load",
]
__version__ = "0.3.0"


def __getattr__(name: str) -> object:
    """Import `grpotop.api` the first time that one of its public names is used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("grpotop.api"), name)


def __dir__() -> list[str]:
    """Include the lazily imported names, so that tab completion in a notebook offers them."""
    return sorted({*globals(), *__all__})

"""The checks, by subject. Every module in this folder is imported, so a new one needs no listing.

Each check has its thresholds just above it. A threshold is our own choice unless its comment names a source,
and `tests/corpus/` has real runs that show what many of them are for. A constant that ends in `_STEPS` goes
through `Track.window` to become a number of rows.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

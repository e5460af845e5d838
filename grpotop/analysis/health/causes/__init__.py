"""The rules for the causes, by subject. Every module in this folder is imported.

A rule says "shown" only where its evidence leaves no other cause. It prefers what happened to the value of a
setting, since what is sound differs a thousandfold between models. Every threshold is our own choice.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

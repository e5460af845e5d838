"""Only `widgets/textual_internals.py` may use the parts of Textual that are not public."""

import ast
import importlib
import inspect
import sys
from functools import cache
from pathlib import Path

import pytest
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

ROOT = Path(__file__).parents[2]
INTERNALS = ROOT / "widgets/textual_internals.py"
# These have no underscore, yet using them relies on how Textual works inside.
INTERNAL_MODULES = ("textual.driver", "textual.message_pump")
INTERNAL_ATTRIBUTES = {"message_queue_size", "prevent_default"}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def attribute_names(tree):
    return {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}


@cache
def own_private_names(textual_class):
    """Return the private names that one of Textual's classes defines or sets on its instances."""
    names = set(vars(textual_class))
    for node in ast.walk(ast.parse(inspect.getsource(textual_class))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
    return set(filter(is_private, names))


def textual_bases(*classes):
    return {base for cls in classes for base in cls.__mro__ if base.__module__.startswith("textual.")}


def private_names(*classes):
    return set().union(*map(own_private_names, textual_bases(*classes)))


def imported_names(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def is_internal_import(name):
    parts = name.split(".")
    return parts[0] == "textual" and (any(map(is_private, parts)) or name.startswith(INTERNAL_MODULES))


def internals_of_other_objects(tree):
    """Return the internal names that the code imports, or looks up on another object."""
    forbidden = private_names(App, Screen, Input, LinuxDriver) | INTERNAL_ATTRIBUTES
    exempt = {"self", *sys.stdlib_module_names}  # `os._exit` has nothing to do with Textual.
    names = set()
    for node in ast.walk(tree):
        names.update(filter(is_internal_import, imported_names(node)))
        if (
            isinstance(node, ast.Attribute)
            and node.attr in forbidden
            and ast.unparse(node.value) not in exempt
        ):
            names.add(node.attr)
    return names


def internals_of_base_classes(class_tree, cls):
    """Return the private names of its bases that a class uses, and the reactives that it redefines."""
    names = attribute_names(class_tree)
    for statement in class_tree.body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            names.add(statement.name)
    internals = names & private_names(cls)
    for base in textual_bases(cls):
        internals.update(name for name in vars(cls) if isinstance(vars(base).get(name), Reactive))
    return internals


def internals_used(source, namespace):
    tree = ast.parse(source)
    names = internals_of_other_objects(tree)
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            names |= internals_of_base_classes(statement, namespace[statement.name])
    return names


def internals_used_by(path):
    module_name = ".".join(["grpotop", *path.relative_to(ROOT).with_suffix("").parts])
    module = importlib.import_module(module_name.removesuffix(".__init__"))
    return internals_used(path.read_text("utf-8"), vars(module))


def test_no_other_module_uses_textuals_internals():
    paths = {*ROOT.glob("tui/**/*.py"), *ROOT.glob("widgets/**/*.py")} - {INTERNALS}
    assert ROOT / "tui/dashboard.py" in paths
    uses = {str(path.relative_to(ROOT)): internals_used_by(path) for path in paths}
    assert {path: names for path, names in uses.items() if names} == {}


def test_the_search_finds_each_kind_of_use_in_the_module_that_has_them():
    assert internals_used_by(INTERNALS) >= {
        "_app",
        "_driver",
        "_loop",
        "focused",
        "message_queue_size",
        "prevent_default",
        "textual.drivers.linux_driver",
        "virtual_size",
    }


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from textual._compositor import Compositor", {"textual._compositor.Compositor"}),
        ("def strips(screen): return screen._compositor", {"_compositor"}),
        ("class Box(Widget):\n    def _on_hide(self): pass", {"_on_hide"}),
        ("class Box(Widget):\n    def close(self): self._closed = True", {"_closed"}),
        ("class Box(Widget):\n    def close(self): self._is_lid_shut = True", set()),
        ("class Box:\n    def close(self): self._closed = True", set()),
    ],
)
def test_the_search_tells_textuals_private_names_from_our_own(source, expected):
    namespace = {"Widget": Widget}
    exec(source, namespace)
    assert internals_used(source, namespace) == expected

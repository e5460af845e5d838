"""Helpers that list the key bindings for the help screen, the footer, the command palette and the docs.

A binding's `description` is its word in the footer, and its `tooltip` is its line in the help. A binding with
no tooltip shares the help line of the binding before it.
"""

from collections.abc import Iterable
from itertools import zip_longest

from msgspec import Struct, field
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from grpotop.widgets.key_groups import GROUPS

_KEY_NAMES = {
    "pageup": "PgUp",
    "pagedown": "PgDn",
    "home": "Home",
    "end": "End",
    "escape": "Esc",
    "enter": "Enter",
    "tab": "Tab",
}
# A help row with more digit keys than this shows them as a range, such as `1-9`.
_MAX_LISTED_DIGITS = 3


class HelpRow(Struct):
    """One line of the help, and the bindings that it describes."""

    text: str
    bindings: list[Binding] = field(default_factory=list)

    @property
    def label(self) -> str:
        """Format the row's keys, with each binding's main key first and the alternative keys after them.

        For example, the bindings `up,k` and `down,j` give `↑ ↓ k j`.
        """
        keys_by_binding = [binding.key.split(",") for binding in self.bindings]
        keys: list[str] = []
        for keys_of_same_rank in zip_longest(*keys_by_binding):
            keys += filter(None, keys_of_same_rank)
        keys = list(dict.fromkeys(keys))
        if len(keys) > _MAX_LISTED_DIGITS and all(key.isdigit() for key in keys):
            return f"{keys[0]}-{keys[-1]}"
        return " ".join(map(key_label, keys))


def key_label(key: str) -> str:
    """Format Textual's name of a key for display, such as `Ctrl+P` for `ctrl+p`."""
    *modifiers, base_key = key.split("+")
    name = _KEY_NAMES.get(base_key, format_key(base_key))
    if modifiers and len(name) == 1:
        name = name.upper()
    return "+".join([*map(str.capitalize, modifiers), name])


def bindings_of(*widget_classes: type[DOMNode]) -> list[Binding]:
    """Return the bindings that classes declare or inherit, apart from those of Textual's own classes."""
    bindings = []
    for widget_class in widget_classes:
        for base in reversed(widget_class.__mro__):
            if not base.__module__.startswith("textual."):
                bindings += vars(base).get("BINDINGS", ())
    return bindings


def help_sections(classes: Iterable[type[DOMNode]]) -> dict[str, list[HelpRow]]:
    """Group the bindings of these classes into help rows, by section title.

    A binding with no group is left out of the help. One with no tooltip joins the previous binding's row.
    """
    sections: dict[str, dict[str, HelpRow]] = {group.description: {} for group in GROUPS}
    text = ""
    for binding in bindings_of(*classes):
        if not binding.group:
            continue
        if binding.tooltip:
            text = binding.tooltip
        rows_by_text = sections[binding.group.description]
        rows_by_text.setdefault(text, HelpRow(text)).bindings.append(binding)
    return {title: list(rows_by_text.values()) for title, rows_by_text in sections.items()}

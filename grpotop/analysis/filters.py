"""Matches text and runs against a typed filter: words, and for runs also conditions such as `beta>0`."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase

from msgspec import Struct

from grpotop.analysis.comparison.measures import recent_value
from grpotop.analysis.comparison.settings import setting_text
from grpotop.interpret.trainer import run_setting
from grpotop.model.run import Run
from grpotop.model.terms import Setting
from grpotop.trainers.record import Knob

_CONDITION = re.compile(r"(?P<name>[^\s<>=!]+)\s*(?P<symbol><=|>=|==|!=|<|>|=)\s*(?P<wanted>\S*)")
_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}
_TEXT_SYMBOLS = ("=", "==", "!=")
_KNOBS = {"lr": Knob.LEARNING_RATE, **{knob.name.lower(): knob for knob in Knob}}


class Condition(Struct, frozen=True):
    """A part of a query such as `beta>0` or `loss_type=dapo`."""

    name: str
    symbol: str
    wanted: str
    """It is empty while the user is still typing the condition."""
    as_typed: str

    @property
    def needs_a_number(self) -> bool:
        return self.symbol not in _TEXT_SYMBOLS

    def holds_for(self, value: Setting) -> bool:
        if isinstance(value, int | float):
            with suppress(ValueError):  # Something like `true` is no number, and is compared as text.
                return _OPERATORS[self.symbol](value, float(self.wanted))
        if self.needs_a_number:
            return False
        return _is_same_text(setting_text(value), self.wanted) != (self.symbol == "!=")


def conditions_in(query: str) -> list[Condition]:
    return [
        Condition(match["name"], match["symbol"], match["wanted"], match[0])
        for match in _CONDITION.finditer(query)
    ]


def without_conditions(query: str) -> str:
    return _CONDITION.sub("", query)


def matches(query: str, text: str) -> bool:
    """Tell whether each word of a query occurs in a text, in any letter case. `*` stands for anything."""
    text = text.lower()
    return all(_contains_word(word, text) for word in query.lower().split())


def _contains_word(word: str, text: str) -> bool:
    if word in text:
        return True
    return "*" in word and fnmatchcase(text, f"*{word}*")


def run_matches(query: str, run: Run) -> bool:
    """Tell whether a run matches a query such as `qwen beta>0`.

    The run must meet every condition, and every other word must occur in its name, state or ending.
    """
    description = f"{run.name} {run.progress.state.value} {run.note}"
    if run.ending:
        description += f" {run.ending.summary}"
    if not matches(without_conditions(query), description):
        return False
    return all(_meets_condition(condition, run) for condition in conditions_in(query))


def _meets_condition(condition: Condition, run: Run) -> bool:
    if not condition.wanted:
        return True
    value = _value_of(condition.name, run)
    if value is None:
        return matches(condition.as_typed, run.name)  # Some sweeps name their runs `lr=1e-5`.
    return condition.holds_for(value)


def _is_same_text(text: str, wanted: str) -> bool:
    if "*" in wanted:
        return matches(wanted, text)
    return wanted.lower() == text.lower()


def _value_of(name: str, run: Run) -> Setting | None:
    """Look up the name in a condition for one run, or return None if the run has no such value.

    The order is: a setting with exactly that name, a knob such as `lr`, the step or a metric, and a setting
    whose dotted name ends in it. That comes last because among hundreds of settings it may match by chance.
    """
    value = run.settings.get(name)
    if value is None and name in _KNOBS:
        value = run_setting(run, _KNOBS[name])
    if value is None:
        value = _step_or_metric(name, run)
    if value is None:
        value = _setting_ending_in(name, run)
    return value


def _step_or_metric(name: str, run: Run) -> float | None:
    if name == "step":
        return run.progress.step
    return recent_value(run, name)


def _setting_ending_in(name: str, run: Run) -> Setting | None:
    """Return the first setting whose name ends in `name`, as `actor.clip_ratio` does for `clip_ratio`."""
    for full_name, value in run.settings.items():
        if full_name.lstrip("_") == name or full_name.endswith(f".{name}"):
            return value
    return None

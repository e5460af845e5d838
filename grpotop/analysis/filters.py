"""Matches text and runs against a typed filter: words, and for runs also conditions such as `beta>0`."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase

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
_KNOBS = {"lr": Knob.LEARNING_RATE, **{knob.name.lower(): knob for knob in Knob}}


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
    description = f"{run.name} {run.progress.state.value}"
    if run.ending:
        description += f" {run.ending.summary}"
    query_words = _CONDITION.sub("", query)
    if not matches(query_words, description):
        return False
    return all(_meets_condition(condition, run) for condition in _CONDITION.finditer(query))


def _meets_condition(condition: re.Match[str], run: Run) -> bool:
    """Tell whether a run meets one condition of a query, such as `beta>0` or `loss_type=dapo`."""
    if not condition["wanted"]:
        return True  # The user is still typing it.
    value = _value_of(condition["name"], run)
    if value is None:
        return matches(condition[0], run.name)  # Some sweeps name their runs `lr=1e-5`.
    if isinstance(value, int | float):
        with suppress(ValueError):  # Something like `true` is no number, and is compared as text.
            return _OPERATORS[condition["symbol"]](value, float(condition["wanted"]))
    return _compare_texts(setting_text(value), condition["symbol"], condition["wanted"])


def _compare_texts(text: str, symbol: str, wanted: str) -> bool:
    """Apply a condition to a value that is text. Only `=`, `==` and `!=` can be true of text."""
    if symbol in ("=", "=="):
        return _is_same_text(text, wanted)
    if symbol == "!=":
        return not _is_same_text(text, wanted)
    return False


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

"""What a typed filter lets through: by words, and for runs also by conditions such as `beta>0`."""

import operator
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from grpotop.analysis.comparison import EVALUATION, series_of
from grpotop.analysis.seeds import setting_text
from grpotop.analysis.trend import recent_mean
from grpotop.interpret.trainer import run_setting
from grpotop.model.run import Run
from grpotop.model.terms import Setting
from grpotop.trainers.record import Knob

_CONDITION = re.compile(r"([^\s<>=!]+)\s*(<=|>=|==|!=|<|>|=)\s*(\S*)")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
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
    """Each word of `query` must occur in `text`, in any letter case. `*` stands for anything."""
    text = text.lower()
    return all(
        word in text or ("*" in word and fnmatchcase(text, f"*{word}*")) for word in query.lower().split()
    )


def run_matches(query: str, run: Run) -> bool:
    text = f"{run.name} {run.progress.state.value} {run.ending.summary if run.ending else ''}"
    conditions = (condition for condition in _CONDITION.finditer(query) if condition[3])
    return matches(_CONDITION.sub("", query), text) and all(_holds(one, run) for one in conditions)


def _holds(condition: re.Match[str], run: Run) -> bool:
    name, symbol, wanted = condition.groups()
    value = _value_of(name, run)
    if value is None:
        return matches(condition[0], run.name)  # Some sweeps name their runs `lr=1e-5`.
    try:
        if isinstance(value, int | float):
            return _OPERATORS[symbol](value, float(wanted))
    except ValueError:
        pass
    is_equal = (
        matches(wanted, setting_text(value))
        if "*" in wanted
        else wanted.lower() == setting_text(value).lower()
    )
    return is_equal if symbol in ("=", "==") else symbol == "!=" and not is_equal


def _value_of(name: str, run: Run) -> Setting | None:
    """Find what a condition's name stands for in a run.

    A configuration has hundreds of names, so the end of one counts last, after the step and the metrics.
    """
    if name in run.settings:
        return run.settings[name]
    if name in _KNOBS and (known := run_setting(run, _KNOBS[name])) is not None:
        return known
    measured = run.progress.step if name == "step" else recent_value(run, name)
    if measured is not None:
        return measured
    for full, value in run.settings.items():
        if full.lstrip("_") == name or full.endswith(f".{name}"):
            return value
    return None


def recent_value(run: Run, measure: str) -> float | None:
    series = series_of(run, measure)
    return series.at(None) if measure == EVALUATION else recent_mean(series)

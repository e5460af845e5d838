"""The columns of the table of runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from grpotop.analysis.comparison import EVALUATION, REWARD, measures_of
from grpotop.analysis.filters import recent_value
from grpotop.analysis.seeds import differing_settings, has_settings, setting_text
from grpotop.analysis.summary import age_text, done_text, step_text
from grpotop.analysis.trend import Change, change, is_flat
from grpotop.formatting import number, percent
from grpotop.memo import remembered
from grpotop.model.run import Kind, Run
from grpotop.model.terms import Role, Setting
from grpotop.trainers.settings import short_name
from grpotop.widgets.theme.glyphs import STATE, value_text

_WIDEST_CELLS, _FIRST_SETTINGS = 20, 3
_IMPORTANCE = {REWARD: 100, EVALUATION: 70}
_recent = remembered(recent_value)


@dataclass(frozen=True)
class RunColumn:
    title: str
    cells: int
    text: Callable[[Run, float], str]
    """For a run, and the time now."""
    value: Callable[[Run], Setting | None]
    """Sorting puts the highest first."""
    importance: int
    """Where room is short, the lowest go first."""


@lru_cache(maxsize=2)
def columns_for(runs: tuple[Run, ...], pins: tuple[str, ...]) -> list[RunColumn]:
    """In the order in which they are shown, and sorted by."""
    columns = [_recent_column(one, one, _IMPORTANCE.get(one, 80)) for one in measures_of(runs, pins)]
    for place, name in enumerate(differing_settings([run for run in runs if has_settings(run)])):
        columns.append(_setting_column(name, runs, 60 if place < _FIRST_SETTINGS else 0))
    return [*columns, *_ALWAYS]


def _recent_column(title: str, measure: str, importance: int) -> RunColumn:
    def text(run: Run, now: float) -> str:
        value = _recent(run, measure)
        if value is None:
            return value_text(None)
        return (
            percent(value, 2)
            if measure == Role.TRUNCATION.name.lower()
            else number(value, 4 if measure == REWARD else 3)
        )

    cells = min(max(len(title) + 2, 9), _WIDEST_CELLS)
    return RunColumn(title, cells, text, lambda run: _recent(run, measure), importance)


def _setting_column(name: str, runs: tuple[Run, ...], importance: int) -> RunColumn:
    title, values = short_name(name), {run.settings.get(name) for run in runs}
    cells = min(max(map(len, (title, *map(setting_text, values)))) + 2, _WIDEST_CELLS)
    return RunColumn(
        title,
        cells,
        lambda run, now: setting_text(run.settings.get(name)),
        lambda run: run.settings.get(name),
        importance,
    )


@remembered
def _reward_change(run: Run) -> Change | None:
    return change(run.series(Role.REWARD))


def _gain(run: Run) -> float | None:
    moved = _reward_change(run)
    return moved.amount if moved else None


def _trend(run: Run, now: float) -> str:
    return _trend_text(run)


@remembered
def _trend_text(run: Run) -> str:
    moved = _reward_change(run)
    if not moved:
        return value_text(None)
    # A reward that rose and then collapsed may end near its start, or above it.
    has_collapsed = any(one.kind is Kind.REWARD_COLLAPSE and one.active for one in run.health.findings)
    if has_collapsed and not (moved.significant and moved.amount < 0):
        return "collapsed"
    if moved.significant:
        return f"{moved.arrow} {number(abs(moved.amount), 3)}"
    return "flat" if is_flat(run.series(Role.REWARD)) else "can't tell"


_ALWAYS = (
    RunColumn("trend", 12, _trend, _gain, 40),
    _recent_column("length", Role.LENGTH.name.lower(), 30),
    _recent_column("trunc", Role.TRUNCATION.name.lower(), 25),
    _recent_column("KL", Role.KL.name.lower(), 20),
    RunColumn(
        "state",
        10,
        lambda run, now: run.progress.state.value,
        lambda run: -list(STATE).index(run.progress.state),
        15,
    ),
    RunColumn(
        "done", 6, lambda run, now: done_text(run) or value_text(None), lambda run: run.progress.fraction, 50
    ),
    RunColumn("step", 15, lambda run, now: step_text(run), lambda run: run.progress.step, 10),
    RunColumn("age", 6, age_text, lambda run: run.progress.updated_at, 35),
)

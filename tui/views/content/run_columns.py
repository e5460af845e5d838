"""The columns that the table of runs can have."""

from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from functools import partial

from grpotop.analysis.comparison.measures import EVALUATION, REWARD, measures_of, recent_value
from grpotop.analysis.comparison.settings import differing_settings, has_settings, setting_text
from grpotop.analysis.summary import age_text, alarm_title, step_text
from grpotop.analysis.trend import Change, change, is_flat, recent_mean
from grpotop.formatting import number, percent
from grpotop.memo import remembered
from grpotop.model.finding import Kind
from grpotop.model.run import Run
from grpotop.model.snapshot import Snapshot
from grpotop.model.terms import Role, Setting
from grpotop.tables import Alignment, TableColumn, width_for
from grpotop.trainers.settings import short_name
from grpotop.tui.view_data import ViewData
from grpotop.widgets.theme.glyphs import value_text

_WIDEST_COLUMN = 20
_WIDEST_NOTE_COLUMN = 30
_WIDEST_FINDING_COLUMN = 34
# This holds a number of four digits with its sign and exponent.
_NARROWEST_NUMBER_COLUMN = 9
# A sweep seldom varies more settings than this. Columns for further settings are the first to be dropped.
_MAIN_SETTINGS = 3


class _Importance(IntEnum):
    """The priority of each column. In a narrow table, those listed first are dropped first."""

    OTHER_SETTING = auto()
    KL = auto()
    TRUNCATION = auto()
    LENGTH = auto()
    AGE = auto()
    FINDING = auto()
    TREND = auto()
    STEP = auto()
    NOTE = auto()
    MAIN_SETTING = auto()
    EVALUATION = auto()
    PINNED_METRIC = auto()
    REWARD = auto()


_IMPORTANCE_OF_MEASURES = {REWARD: _Importance.REWARD, EVALUATION: _Importance.EVALUATION}
_recent_value = remembered(recent_value)
_recent_mean = remembered(recent_mean)


class RunColumn(TableColumn[Run], frozen=True, eq=False, kw_only=True):
    """A column of the table of runs, by which the table can be sorted."""

    sort_value: Callable[[Run], Setting | None]
    """Returns the value by which a run is sorted. By default the highest value comes first."""
    alignment: Alignment = Alignment.RIGHT


def run_columns(data: ViewData) -> list[RunColumn]:
    """List all the columns in display order, which is also the order in which `s` cycles the sort."""
    age = RunColumn(
        "age",
        lambda run: age_text(run, data.now),
        width=6,
        importance=_Importance.AGE,
        sort_value=lambda run: run.progress.updated_at,
    )
    columns = [*_measure_and_setting_columns(data.snapshot, data.choices.pins), *_FIXED_COLUMNS, age]
    return columns + _note_columns(data.snapshot) + _finding_columns(data.snapshot)


@remembered
def _note_columns(snapshot: Snapshot) -> list[RunColumn]:
    """Make the column of notes, if any run has one, is hidden or is the baseline."""
    baseline_key = snapshot.baseline.key if snapshot.baseline else None

    def text_of(run: Run) -> str:
        parts = ["baseline" if run.key == baseline_key else "", "hidden" if run.is_hidden else "", run.note]
        return ", ".join(filter(None, parts))

    texts = list(filter(None, map(text_of, snapshot.runs)))
    if not texts:
        return []
    width = width_for("note", texts, _WIDEST_NOTE_COLUMN)
    return [RunColumn("note", text_of, width=width, importance=_Importance.NOTE, sort_value=text_of)]


@remembered
def _finding_columns(snapshot: Snapshot) -> list[RunColumn]:
    """Make the column that names each run's worst diagnosis or finding, if any run has one."""

    def text_of(run: Run) -> str:
        return alarm_title(run.health.alarms[0], [run]) if run.health.alarms else ""

    def severity_of(run: Run) -> int | None:
        return run.health.alarms[0].severity if run.health.alarms else None

    texts = set(filter(None, map(text_of, snapshot.runs)))
    if not texts:
        return []
    width = width_for("finding", texts, _WIDEST_FINDING_COLUMN)
    return [
        RunColumn("finding", text_of, width=width, importance=_Importance.FINDING, sort_value=severity_of)
    ]


@remembered
def _measure_and_setting_columns(snapshot: Snapshot, pins: tuple[str, ...]) -> list[RunColumn]:
    """Make a column for each measure that the runs have, and for each setting on which they differ."""
    runs = snapshot.runs
    columns = []
    for measure in measures_of(runs, pins):
        importance = _IMPORTANCE_OF_MEASURES.get(measure, _Importance.PINNED_METRIC)
        columns.append(_measure_column(measure, importance))
    settings = differing_settings([run for run in runs if has_settings(run)])
    for position, setting in enumerate(settings):
        importance = _Importance.MAIN_SETTING if position < _MAIN_SETTINGS else _Importance.OTHER_SETTING
        columns.append(_setting_column(setting, runs, importance))
    return columns


def _measure_column(measure: str, importance: int) -> RunColumn:
    """Make the column of a measure's recent mean, or of the latest validation score."""
    write = partial(number, digits=4 if measure == REWARD else 3)
    return _number_column(measure, lambda run: _recent_value(run, measure), write, importance)


def _role_column(heading: str, role: Role, importance: int) -> RunColumn:
    write = partial(percent, digits=2) if role is Role.TRUNCATION else partial(number, digits=3)
    return _number_column(heading, lambda run: _recent_mean(run.series(role)), write, importance)


def _number_column(
    heading: str, value_of: Callable[[Run], float | None], write: Callable[[float], str], importance: int
) -> RunColumn:
    def text_of(run: Run) -> str:
        value = value_of(run)
        return value_text(None) if value is None else write(value)

    width = max(_NARROWEST_NUMBER_COLUMN, width_for(heading, (), _WIDEST_COLUMN))
    return RunColumn(heading, text_of, width=width, importance=importance, sort_value=value_of)


def _setting_column(setting: str, runs: Sequence[Run], importance: int) -> RunColumn:
    heading = short_name(setting)
    values = {run.settings.get(setting) for run in runs}
    return RunColumn(
        heading,
        lambda run: setting_text(run.settings.get(setting)),
        width=width_for(heading, map(setting_text, values), _WIDEST_COLUMN),
        importance=importance,
        sort_value=lambda run: run.settings.get(setting),
    )


@remembered
def _reward_change(run: Run) -> Change | None:
    return change(run.series(Role.REWARD))


def _reward_gain(run: Run) -> float | None:
    reward_change = _reward_change(run)
    return reward_change.amount if reward_change else None


@remembered
def _trend_text(run: Run) -> str:
    """Describe the reward's change since the run began: an amount, `collapsed`, `flat` or `can't tell`."""
    reward_change = _reward_change(run)
    if not reward_change:
        return value_text(None)
    has_fallen = reward_change.significant and reward_change.amount < 0
    # A reward that rose and then collapsed may end at or above its start, so the amount would hide the
    # collapse.
    if _has_collapsed(run) and not has_fallen:
        return "collapsed"
    if reward_change.significant:
        return f"{reward_change.arrow} {number(abs(reward_change.amount), 3)}"
    if is_flat(run.series(Role.REWARD)):
        return "flat"
    return "can't tell"


def _has_collapsed(run: Run) -> bool:
    return any(finding.kind is Kind.REWARD_COLLAPSE and finding.active for finding in run.health.findings)


_FIXED_COLUMNS = (
    RunColumn("trend", _trend_text, width=12, importance=_Importance.TREND, sort_value=_reward_gain),
    _role_column("length", Role.LENGTH, _Importance.LENGTH),
    _role_column("trunc", Role.TRUNCATION, _Importance.TRUNCATION),
    _role_column("KL", Role.KL, _Importance.KL),
    RunColumn(
        "step", step_text, width=15, importance=_Importance.STEP, sort_value=lambda run: run.progress.step
    ),
)

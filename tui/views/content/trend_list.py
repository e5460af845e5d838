"""The rows of the trends page: the user's patterns, phrases that rose or fell, and degenerate text."""

from collections.abc import Sequence

from msgspec import Struct

from grpotop.analysis.onset import onset
from grpotop.model.sample import PATTERN_PREFIX, PatternCount, Phrase, SampleSummary, Trends
from grpotop.model.series import EMPTY, Series
from grpotop.samples.degenerate_text import SIGNAL_NAMES, SIGNALS
from grpotop.tui import timeline
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.sample_filter import SampleFilter

# The step at which a change began is shown only if the share changed by at least this much.
_MIN_CHANGE_FOR_ONSET = 0.1
# A kind of degenerate text is listed if its early or its late share of the completions is at least this.
_MIN_SIGNAL_SHARE = 0.05


class ShareChange(Struct, frozen=True):
    """The fraction of completions that match at each step, and its means over the early and late steps."""

    shares: Series
    before: float | None
    after: float | None
    onset_step: int | None = None


class TrendRow(Struct, frozen=True):
    """One row of the page of trends."""

    section: str
    label: str
    change: ShareChange
    metric: str
    """The metric name that is stored when the user pins this row."""
    sample_filter: SampleFilter | None
    """The filter for samples that show the trend. None if it cannot be tested on a single sample."""
    advantage: float | None = None
    example: str = ""


def trends_in_view(data: ViewData) -> Trends:
    """Return the trends within the visible steps if the user has zoomed in, or else for the whole run."""
    summary = data.run.samples
    if summary is None:
        return Trends()
    if timeline.is_zoomed(data):
        return summary.trends_in_range or Trends()
    return summary.trends


def trend_rows(data: ViewData, patterns: Sequence[str]) -> dict[str, TrendRow]:
    """Return the rows by their keys, in order. `patterns` are those that the user has typed or pinned."""
    summary = data.run.samples
    if summary is None or not summary.steps:
        return {}
    phrases = trends_in_view(data).phrases
    rising_first = sorted(phrases, key=lambda phrase: phrase.share_after < phrase.share_before)
    return {
        **_pattern_rows(data, summary, patterns),
        **{phrase.pattern: _phrase_row(phrase) for phrase in rising_first},
        **_signal_rows(data, summary),
    }


def _pattern_rows(data: ViewData, summary: SampleSummary, patterns: Sequence[str]) -> dict[str, TrendRow]:
    """Make a row for each typed or pinned pattern.

    A pattern that could not be counted is skipped, as is a pinned one that already has a row as a phrase.
    """
    listed_as_phrases = {phrase.pattern for phrase in trends_in_view(data).phrases}
    rows = {}
    for pattern in patterns:
        is_pinned = pattern != data.choices.pattern  # The other kind is the one that was last typed.
        if is_pinned and pattern in listed_as_phrases:
            continue
        counted = summary.counts.get(pattern, PatternCount(EMPTY, done=0))
        if counted.trouble:
            continue
        label = f"/{pattern}"
        is_still_counting = counted.done < 1
        if is_still_counting:
            label += f"  counting {counted.done:.0%}"
        metric = PATTERN_PREFIX + pattern
        rows[metric] = TrendRow(
            "Your patterns", label, _change_in(counted.shares, data), metric, SampleFilter(pattern)
        )
    return rows


def _phrase_row(phrase: Phrase) -> TrendRow:
    return TrendRow(
        section="Rose" if phrase.share_after > phrase.share_before else "Fell",
        label=f"“{phrase.text}”",
        change=ShareChange(phrase.shares, phrase.share_before, phrase.share_after, phrase.onset_step),
        metric=PATTERN_PREFIX + phrase.pattern,
        sample_filter=SampleFilter(phrase.pattern, phrase=phrase.text),
        advantage=phrase.advantage,
        example=phrase.example,
    )


def _signal_rows(data: ViewData, summary: SampleSummary) -> dict[str, TrendRow]:
    """Make a row for each kind of degenerate text that is common enough to list."""
    rows = {}
    for role, label in SIGNAL_NAMES.items():
        metric = summary.roles.get(role, "")
        change = _change_in(summary.curves.get(metric, EMPTY), data)
        if max(change.before or 0, change.after or 0) >= _MIN_SIGNAL_SHARE:
            sample_filter = SampleFilter(signal=role) if role in SIGNALS else None
            rows[metric] = TrendRow("Signs of degenerate text", label, change, metric, sample_filter)
    return rows


def _change_in(shares: Series, data: ViewData) -> ShareChange:
    """Average `shares` over the same early and late steps as the phrases, so that all rows are comparable."""
    trends = trends_in_view(data)
    shares = shares.between(data.options.first_step, data.options.last_step)
    before = _mean(shares.between(*trends.early))
    after = _mean(shares.between(*trends.late))
    if before is None or after is None:
        return ShareChange(shares, before, after)
    has_moved = abs(after - before) >= _MIN_CHANGE_FOR_ONSET
    return ShareChange(shares, before, after, onset(shares, before, after) if has_moved else None)


def _mean(series: Series) -> float | None:
    return float(series.values.mean()) if len(series) else None

"""The list of a run's metrics, each with a sparkline and its value."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from msgspec import Struct
from rich.segment import Segment
from textual.binding import Binding

from grpotop.interpret.trainer import trainer_named
from grpotop.interpret.vocabulary import without_reward_ending
from grpotop.model.run import Roles, Run
from grpotop.widgets.cells import Line, padded, span
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.metric_groups import group_metrics, minor_metrics
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import Heading, ListContent, ListPane, with_their_headings
from grpotop.widgets.theme.glyphs import sparkline, value_text
from grpotop.widgets.theme.metric_styles import style_of

# These sizes are our own choices.
_VALUE_CELLS = 10
_LEAST_WIDTH_FOR_SPARKLINE = 32
_LEAST_WIDTH_FOR_LONG_SPARKLINE = 44
_SHORT_SPARKLINE_CELLS = 5
_LONG_SPARKLINE_CELLS = 10
# Labels are shortened as if every value were this wide, so that they stay the same as values change.
_LEAST_VALUE_CELLS = 8


class MetricPicker(ListPane):
    """A list of metrics. The key of a row is the name of its metric."""

    BINDINGS = [
        Binding("up,k", "move(-1)", "metric"),
        Binding("down,j", "move(1)", "metric"),
        Binding("enter", "screen.open_metric", "open", tooltip=OPENS, group=MOVE),
    ]

    def __init__(self, can_page: Callable[[], bool]) -> None:
        """Make a picker. While `can_page` returns False, PgUp and PgDn page the charts, not the list."""
        super().__init__()
        self._can_page = can_page
        self.is_folded = True
        """Whether the minor metrics are left out of the list. A filter always searches all of them."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable the `page` action while the charts need the page keys. Textual calls this."""
        return action != "page" or self._can_page()

    def show_metrics(
        self,
        run: Run,
        metrics: Sequence[str],
        highlighted: str | None,
        pins: Collection[str],
        step: int | None,
    ) -> None:
        """List the metrics with their values at `step`, or with their latest values if that is None."""
        palette = self.palette
        listing = _listing(tuple(metrics), run.roles)
        folded = minor_metrics(run) - {highlighted, *pins} if self.is_folded else set()

        def draw_row(metric: str, width: int) -> Line:
            series = run.metrics[metric]
            style = style_of(run, metric)
            pin = "★" if metric in pins else ""
            value = " " + value_text(series.at(step), as_percent=style.as_percent)
            bars = ""
            if width >= _LEAST_WIDTH_FOR_SPARKLINE:
                is_wide = width >= _LEAST_WIDTH_FOR_LONG_SPARKLINE
                bars = " " + sparkline(series, _LONG_SPARKLINE_CELLS if is_wide else _SHORT_SPARKLINE_CELLS)
                value = value.rjust(_VALUE_CELLS)
            room = width - len(pin) - len(bars)
            label = _labels(listing, room - max(len(value), _LEAST_VALUE_CELLS))[metric]
            return [
                Segment(pin, palette.ink(palette.warning)),
                span(padded(label, room - len(value)), palette.plain),
                Segment(bars, palette.ink(palette.line(style.colour))),
                Segment(value, palette.plain),
            ]

        title = "Metrics" if step is None else f"Metrics at step {step}"
        if_empty = "Nothing matches." if run.metrics else "None logged yet."
        unfiltered_keys = _without_folded(listing, frozenset(folded))
        self.show_rows(
            ListContent(
                title,
                listing.keys,
                draw_row,
                highlighted=highlighted,
                if_empty=if_empty,
                unfiltered_keys=unfiltered_keys,
            )
        )


class _MetricListing(Struct, frozen=True, eq=False):
    """The picker's rows, which stay the same for as long as the run's metrics and roles do."""

    keys: list[str | Heading]
    names: dict[str, str]
    """Each metric's display name: a component's name, or else the metric without the trainer's prefix."""
    components: frozenset[str]
    """The metrics that are components of the reward."""


@lru_cache(maxsize=8)
def _listing(metrics: tuple[str, ...], roles: Roles) -> _MetricListing:
    """Build the picker's rows, in which each heading is followed by its metrics."""
    keys: list[str | Heading] = []
    for heading, members in group_metrics(metrics, roles).items():
        keys += [Heading(heading), *members]
    obvious_prefix = trainer_named(roles.trainer).obvious_prefix
    names = {metric: metric.removeprefix(obvious_prefix) for metric in metrics}
    component_names = {metric: name for name, metric in roles.components.items() if metric in names}
    return _MetricListing(keys, names | component_names, frozenset(component_names))


@lru_cache(maxsize=8)
def _without_folded(listing: _MetricListing, folded: frozenset[str]) -> list[str | Heading]:
    """Leave some metrics out of the rows, and end with a line that says how to see them."""
    if not folded:
        return listing.keys
    keys = with_their_headings(listing.keys, lambda metric: metric not in folded)
    return [*keys, Heading(f"{len(folded)} more: press m")]


@lru_cache(maxsize=8)
def _labels(listing: _MetricListing, cells: int) -> dict[str, str]:
    """Return a distinct label of at most `cells` for each metric.

    If any reward component's name is too long, all of them lose endings such as `_reward_func`, provided that
    they remain distinct.
    """
    names = listing.names
    without_endings = {metric: without_reward_ending(names[metric]) for metric in listing.components}
    stay_distinct = len(set(without_endings.values())) == len(without_endings)
    is_any_too_long = any(len(names[metric]) > cells for metric in listing.components)
    if is_any_too_long and stay_distinct:
        names = names | without_endings
    short_names = shortened_apart(tuple(names.values()), cells)
    return {metric: short_names[name] for metric, name in names.items()}

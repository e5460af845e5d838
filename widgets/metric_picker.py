"""A run's metrics, grouped by what they mean, each with a sparkline and its value."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rich.segment import Segment
from textual.binding import Binding

from grpotop.model.run import Roles, Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.terms import Role
from grpotop.trainers import is_evaluation, related_role, topic_of, trainer_named
from grpotop.trainers.record import Topic
from grpotop.widgets.cells import Line, padded, span, without_reward_ending
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import Heading, ListPane, Rows
from grpotop.widgets.theme.glyphs import sparkline, value_text
from grpotop.widgets.theme.metric_styles import style_of

_GROUPS = {
    "Rewards": (Role.REWARD, Role.EVAL_REWARD, Role.REWARD_STD, Role.ZERO_STD),
    "Components": (),
    "Signal": (
        *(Role.MIXED, Role.ALL_WRONG, Role.ALL_RIGHT, Role.REWARD_MIN, Role.REWARD_MAX),
        *(Role.ADVANTAGE_MIN, Role.ADVANTAGE_MAX, Role.ADVANTAGE_STD),
    ),
    "Lengths": (
        *(Role.LENGTH, Role.TRUNCATION, Role.LENGTH_MIN, Role.LENGTH_MAX),
        *(Role.TERMINATED, Role.TERMINATED_MIN, Role.TERMINATED_MAX),
    ),
    "Text": (Role.REPETITION, Role.TOKEN_SOUP, Role.OTHER_SCRIPT, Role.DUPLICATES),
    "Policy": (
        *(Role.CLIP, Role.CLIP_LOW, Role.CLIP_HIGH, Role.KL, Role.ENTROPY),
        *(Role.GRAD_NORM, Role.LOSS, Role.LEARNING_RATE),
    ),
    "Sampler": (Role.LOGP_GAP, Role.PROB_GAP, Role.SAMPLER_KL, Role.SAMPLING_RATIO),
    "Throughput": (Role.STEP_TIME, Role.TOKENS),
}
_VALUE_CELLS = 10
_OTHER = "Other"


class MetricPicker(ListPane):
    """Its rows' keys are the metrics' names."""

    BINDINGS = [
        Binding("up,k", "move(-1)", "metric"),
        Binding("down,j", "move(1)", "metric"),
        Binding("enter", "screen.open_metric", "open", tooltip=OPENS, group=MOVE),
    ]

    def __init__(self, can_page: Callable[[], bool]) -> None:
        """Unless it `can_page`, the page keys are left to the charts."""
        super().__init__()
        self._can_page = can_page

    def show_metrics(
        self,
        run: Run,
        metrics: Sequence[str],
        highlighted: str | None,
        pins: Collection[str],
        step: int | None,
    ) -> None:
        """Values are those at `step`, or else the latest."""
        palette = self.palette

        listing = _listing(tuple(metrics), run.roles)

        def draw(metric: str, width: int) -> Line:
            series, style = run.metrics[metric], style_of(run, metric)
            value, spark = " " + value_text(series.at(step), as_percent=style.as_percent), ""
            if width >= 32:
                value, spark = value.rjust(_VALUE_CELLS), " " + sparkline(series, 5 if width < 44 else 10)
            pin = "★" if metric in pins else ""
            cells = width - len(value) - len(spark) - len(pin)
            name = _labels(listing, width - max(len(value), 8) - len(spark) - len(pin))[metric]
            return [
                Segment(pin, palette.ink(palette.warning)),
                span(padded(name, cells), palette.plain),
                Segment(spark, palette.ink(palette.line(style.colour))),
                Segment(value, palette.plain),
            ]

        title = "Metrics" if step is None else f"Metrics at step {step}"
        if_empty = "Nothing matches." if run.metrics else "None logged yet."
        self.show_rows(Rows(title, listing.keys, draw, highlighted=highlighted, if_empty=if_empty))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "page" or self._can_page()


@dataclass(frozen=True, eq=False)
class _Listing:
    keys: list[str | Heading]
    names: dict[str, str]
    """Each metric's, without what goes without saying."""
    components: frozenset[str]


@lru_cache(maxsize=8)
def _labels(listing: _Listing, cells: int) -> dict[str, str]:
    brief = {metric: without_reward_ending(listing.names[metric]) for metric in listing.components}
    is_brief = len(set(brief.values())) == len(brief) and any(
        len(listing.names[one]) > cells for one in brief
    )
    names = {**listing.names, **brief} if is_brief else listing.names
    texts = shortened_apart(tuple(names.values()), cells)
    return {metric: texts[name] for metric, name in names.items()}


@lru_cache(maxsize=8)
def _listing(metrics: tuple[str, ...], roles: Roles) -> _Listing:
    left = set(metrics)
    groups = {
        title: [
            *(roles.names[role] for role in group if role in roles.names),
            *sorted(name for name in metrics if related_role(name) in group),
        ]
        for title, group in _GROUPS.items()
    }
    groups["Components"] = list(roles.components.values())
    derived = [name for name in metrics if name.startswith(DERIVED_PREFIX)]
    groups = {
        title: [name for name in names if name not in derived or title in ("Rewards", "Components")]
        for title, names in groups.items()
    }
    groups["Derived from samples"] = derived
    groups["Evaluation"] = sorted(filter(is_evaluation, metrics))
    groups.update(
        {topic.value: sorted(name for name in metrics if topic_of(name) is topic) for topic in Topic}
    )
    grouped = {name for names in groups.values() for name in names}
    rest = sorted(left - grouped)
    sections = Counter(_section(name) for name in rest)
    for name in rest:
        section = _section(name)
        groups.setdefault(section if section and sections[section] > 1 else _OTHER, []).append(name)
    groups[_OTHER] = groups.pop(_OTHER, [])

    keys: list[str | Heading] = []
    for title, names in groups.items():
        if members := [name for name in dict.fromkeys(names) if name in left]:
            keys += [Heading(title), *members]
            left.difference_update(members)
    labels = {name: name.removeprefix(trainer_named(roles.trainer).obvious_prefix) for name in metrics}
    components = {metric: name for name, metric in roles.components.items() if metric in labels}
    return _Listing(keys, {**labels, **components}, frozenset(components))


def _section(metric: str) -> str:
    """`perf/` of `perf/mfu/actor`. Empty for a name of one part."""
    return metric[: metric.find("/") + 1]

"""The registry of views, from which the digit keys, the tabs and the command palette are built."""

from grpotop.tui.views.audit import AuditView
from grpotop.tui.views.base import View, next_in_cycle
from grpotop.tui.views.console import ConsoleView
from grpotop.tui.views.groups import GroupsView
from grpotop.tui.views.health import HealthView
from grpotop.tui.views.lengths import LengthsView
from grpotop.tui.views.metric import MetricView
from grpotop.tui.views.overview import Overview
from grpotop.tui.views.policy import PolicyView
from grpotop.tui.views.prompts import PromptsView
from grpotop.tui.views.rewards import RewardsView
from grpotop.tui.views.runs import RunsView
from grpotop.tui.views.samples import SamplesView
from grpotop.tui.views.time import TimeView
from grpotop.tui.views.trends import TrendsView
from grpotop.tui.views.validation import ValidationView

# Classes with the same key are the pages of one view, in this order.
# A new page also needs its name in `PAGE_NAMES`, in `tui/app_command.py`.
VIEWS: list[type[View]] = [
    Overview,
    RewardsView,
    ValidationView,
    LengthsView,
    PolicyView,
    MetricView,
    SamplesView,
    TrendsView,
    PromptsView,
    AuditView,
    HealthView,
    RunsView,
    GroupsView,
    ConsoleView,
    TimeView,
]


def pages_of(key: str) -> list[type[View]]:
    """List the pages of the view that a key opens."""
    return [view for view in VIEWS if key == view.KEY]


def next_page(page: type[View]) -> type[View]:
    """Return the next page of the same view, or the first after the last."""
    return next_in_cycle(pages_of(page.KEY), page)


def first_pages() -> list[type[View]]:
    """List the first page of each view. That page supplies the title of the view's tab."""
    return [view for view in VIEWS if view is pages_of(view.KEY)[0]]


def page_named(name: str) -> type[View]:
    pages_by_name = {view.PAGE: view for view in VIEWS}
    return pages_by_name[name]

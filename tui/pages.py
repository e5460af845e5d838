"""The list of pages, from which the digit keys, the tabs, `--view` and the command palette are built.

A page's module is imported only when the page is first opened, which keeps the launch short.
"""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from grpotop.tui.views.base import View


class Page(NamedTuple):
    """One page of a view."""

    key: str
    """The digit that opens its view."""
    name: str
    """Its name in the tab bar and for `--view`. Its module in `tui/views` has the same name."""
    class_name: str

    @property
    def tab_title(self) -> str:
        return TAB_TITLES[self.key]

    def view_class(self) -> type[View]:
        """Import the page's module, and return its class."""
        view_class: type[View] = resolve_name(f"grpotop.tui.views.{self.name}:{self.class_name}")
        return view_class


TAB_TITLES = {
    "1": "Overview",
    "2": "Rewards",
    "3": "Lengths",
    "4": "Policy",
    "5": "Metric",
    "6": "Samples",
    "7": "Health",
    "8": "Runs",
    "9": "Job",
}

# Pages with the same key belong to one view, and that key turns them in this order.
PAGES = [
    Page("1", "overview", "Overview"),
    Page("2", "rewards", "RewardsView"),
    Page("2", "validation", "ValidationView"),
    Page("3", "lengths", "LengthsView"),
    Page("4", "policy", "PolicyView"),
    Page("5", "metric", "MetricView"),
    Page("6", "samples", "SamplesView"),
    Page("6", "trends", "TrendsView"),
    Page("6", "prompts", "PromptsView"),
    Page("6", "audit", "AuditView"),
    Page("7", "health", "HealthView"),
    Page("8", "runs", "RunsView"),
    Page("8", "groups", "GroupsView"),
    Page("9", "console", "ConsoleView"),
    Page("9", "time", "TimeView"),
]


def pages_of(key: str) -> list[Page]:
    """List the pages of the view that a key opens."""
    return [page for page in PAGES if page.key == key]


def next_page(page: Page) -> Page:
    """Return the next page of the same view, or the first after the last."""
    pages = pages_of(page.key)
    return pages[(pages.index(page) + 1) % len(pages)]


def first_pages() -> list[Page]:
    """List the first page of each view."""
    return [pages_of(key)[0] for key in TAB_TITLES]


def page_named(name: str) -> Page:
    return next(page for page in PAGES if page.name == name)


# The pages that other code opens or names.
OVERVIEW_PAGE = page_named("overview")
METRIC_PAGE = page_named("metric")
SAMPLES_PAGE = page_named("samples")
CONSOLE_PAGE = page_named("console")
TIME_PAGE = page_named("time")

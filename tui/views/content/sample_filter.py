"""The filter that the samples view applies when it is opened from a trend, a finding or the audit."""

from msgspec import Struct

from grpotop.model.audit import Question, Showing, Slice, Varying
from grpotop.model.run import Run
from grpotop.model.sample import SamplePage
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role
from grpotop.samples.degenerate_text import SIGNAL_NAMES, find_signals
from grpotop.samples.patterns import Pattern, compiled


class SampleFilter(Struct, frozen=True):
    """Selects samples by a pattern, by a sign of degenerate text, or by an answer of the audit."""

    pattern: str = ""
    signal: Role | None = None
    phrase: str = ""
    """The phrase that `pattern` was generated from. It is empty if the user typed the pattern."""
    showing: Showing | None = None

    @property
    def label(self) -> str:
        match self.showing:
            case Question():
                return self.showing.title.lower()
            case Varying(component):
                return f"groups in which {component} varies"
            case Slice(column, value):
                return f"{column}={value}"
        if self.signal:
            return SIGNAL_NAMES[self.signal]
        if self.phrase:
            return f"“{self.phrase}”"
        return f"/{self.pattern}"

    @property
    def compiled(self) -> Pattern | None:
        return compiled(self.pattern) if self.pattern else None

    def indices_in(self, page: SamplePage) -> list[int]:
        """List those of a page's samples that pass the filter."""
        if self.showing:
            return list(page.shown_indices) if page.request.showing == self.showing else []
        completions = [sample.completion for sample in page.samples]
        if self.signal:
            prompts = [sample.prompt for sample in page.samples]
            passes = find_signals(completions, prompts)[self.signal]
        else:
            passes = list(map(compiled(self.pattern).occurs_in, completions))
        return [index for index, has_passed in enumerate(passes) if has_passed]

    def shares(self, run: Run) -> Series:
        """Return the fraction of the run's samples that pass the filter, at each step counted so far."""
        summary = run.samples
        if summary is None:
            return EMPTY
        if self.showing:
            return next(
                (answer.matches for answer in summary.answers if answer.showing == self.showing), EMPTY
            )
        if self.signal:
            metric = summary.roles.get(self.signal, "")
            return summary.curves.get(metric, EMPTY)
        if self.pattern in summary.counts:
            return summary.counts[self.pattern].shares
        return EMPTY


def first_match_start(pattern: Pattern, text: str) -> int:
    """Return where a pattern first matches in a text, or 0 if it does not."""
    spans = pattern.spans(text, 1)
    if not spans:
        return 0
    start, _ = spans[0]
    return start

"""Which samples the user has asked to see, from a trend or a finding."""

from dataclasses import dataclass

from grpotop.model.run import Run
from grpotop.model.sample import Sample
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role
from grpotop.samples.patterns import Pattern, compiled
from grpotop.samples.text import SIGNAL_NAMES, SIGNALS, excerpt


@dataclass(frozen=True)
class SampleFilter:
    """The samples to list: those that match a pattern, or else those that show a sign of degenerate text."""

    pattern: str = ""
    signal: Role | None = None
    phrase: str = ""
    """The words that the pattern stands for, if it was not typed."""

    @property
    def label(self) -> str:
        if self.signal:
            return SIGNAL_NAMES[self.signal]
        if self.phrase:
            return f"“{self.phrase}”"
        return f"/{self.pattern}"

    @property
    def compiled(self) -> Pattern | None:
        return compiled(self.pattern) if self.pattern else None

    def is_in(self, sample: Sample) -> bool:
        """Tell whether a sample is one of those sought."""
        if self.signal:
            shows_signal = SIGNALS[self.signal]
            return shows_signal(excerpt(sample.completion), excerpt(sample.prompt))
        return compiled(self.pattern).occurs_in(sample.completion)

    def shares(self, run: Run) -> Series:
        """Return the share of a run's samples that are sought, at each step that has been counted."""
        summary = run.samples
        if summary is None:
            return EMPTY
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

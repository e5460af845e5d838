"""The filter that the samples view applies when it is opened from a trend or a finding."""

from dataclasses import dataclass

from grpotop.model.run import Run
from grpotop.model.sample import Sample
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role
from grpotop.samples.patterns import Pattern, compiled
from grpotop.samples.text import SIGNAL_NAMES, SIGNALS, excerpt


@dataclass(frozen=True)
class SampleFilter:
    """Selects samples by `signal`, a kind of degenerate text, if that is set, and otherwise by `pattern`."""

    pattern: str = ""
    signal: Role | None = None
    phrase: str = ""
    """The phrase that `pattern` was generated from. It is empty if the user typed the pattern."""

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

    def accepts(self, sample: Sample) -> bool:
        """Return whether a sample passes the filter."""
        if self.signal:
            shows_signal = SIGNALS[self.signal]
            return shows_signal(excerpt(sample.completion), excerpt(sample.prompt))
        return compiled(self.pattern).occurs_in(sample.completion)

    def shares(self, run: Run) -> Series:
        """Return the fraction of the run's samples that pass the filter, at each step counted so far."""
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

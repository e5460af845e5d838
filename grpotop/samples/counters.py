"""Counts the samples of each step that match a pattern or a query. Only new and changed dumps are read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from grpotop.errors import UnreadableError, UsageError
from grpotop.follow.slices import Work
from grpotop.model.audit import Tally
from grpotop.model.sample import PatternCount, Sample
from grpotop.model.series import EMPTY, Series
from grpotop.samples.groups import with_advantages
from grpotop.samples.patterns import compiled
from grpotop.samples.query import ADVANTAGE, SampleQuery
from grpotop.samples.reading.dump import Dump
from grpotop.samples.reading.rows import Scoring
from grpotop.samples.run_dumps import samples_in


class _StepCount(Struct, frozen=True):
    dump: Dump
    tally: Tally
    """It is empty if the dump had no samples, or could not be read."""


class MatchCounter(ABC):
    """The share of each step's samples that match something."""

    def __init__(self) -> None:
        self._counts: dict[int, _StepCount] = {}

    def forget_stale(self, dumps: Mapping[int, Dump]) -> None:
        self._counts = {step: count for step, count in self._counts.items() if dumps.get(step) == count.dump}

    def needs(self, step: int) -> bool:
        """Tell whether a step still has to be counted."""
        return step not in self._counts

    def count(self, step: int, dump: Dump) -> Work[None]:
        try:
            tally = yield from self._tally(step, dump)
        except (OSError, UnreadableError):
            tally = Tally()
        self._counts[step] = _StepCount(dump, tally)

    def result(self, steps: Sequence[int]) -> PatternCount:
        """Return the shares at those of `steps` that have been counted so far."""
        tallies = {step: self._counts[step].tally for step in steps if step in self._counts}
        return PatternCount(
            shares=Series.of({step: tally.share for step, tally in tallies.items() if tally.of}),
            done=len(tallies) / max(1, len(steps)),
            matches=sum(tally.count for tally in tallies.values()),
        )

    @abstractmethod
    def _tally(self, step: int, dump: Dump) -> Work[Tally]:
        """Read a step's samples, and count those that match."""


class PatternCounter(MatchCounter):
    """Counts the completions that match a regular expression. One that is not valid gives only its error."""

    def __init__(self, pattern: str) -> None:
        super().__init__()
        self._pattern = pattern
        self._error: str | None = None
        try:
            compiled(pattern)
        except UsageError as error:
            self._error = str(error)

    def needs(self, step: int) -> bool:
        return self._error is None and super().needs(step)

    def result(self, steps: Sequence[int]) -> PatternCount:
        if self._error:
            return PatternCount(EMPTY, done=1.0, trouble=self._error)
        return super().result(steps)

    def _tally(self, step: int, dump: Dump) -> Work[Tally]:
        pattern = compiled(self._pattern)
        tally = Tally()
        for completions in dump.completions():
            tally += Tally(pattern.count(completions), len(completions))
            yield
        return tally


class QueryCounter(MatchCounter):
    """Counts the samples that match words and conditions."""

    def __init__(self, text: str, scoring: Scoring) -> None:
        super().__init__()
        self.text = text
        self.scoring = scoring
        # An advantage may have to be computed from the whole step, so the conditions on it are tested last.
        query = SampleQuery.parse(text)
        on_advantage = tuple(one for one in query.conditions if one.name.lower() == ADVANTAGE)
        others = tuple(one for one in query.conditions if one not in on_advantage)
        self._first_query = replace(query, conditions=others)
        self._last_query = SampleQuery(conditions=on_advantage)

    def _tally(self, step: int, dump: Dump) -> Work[Tally]:
        if not self._first_query.accepts_step(step):
            return Tally()
        passed = []
        without_text: list[Sample] = []
        for samples, _ in samples_in(dump, self.scoring):
            passed += [self._first_query.accepts(sample, step) for sample in samples]
            without_text += map(_without_text, samples)
            yield
        if not self._last_query.conditions:
            return Tally(sum(passed), len(passed))
        if all(sample.advantage is None for sample in without_text):
            without_text = with_advantages(without_text)
        survivors = [sample for sample, has_passed in zip(without_text, passed, strict=True) if has_passed]
        return Tally(sum(self._last_query.accepts(sample, step) for sample in survivors), len(passed))


def _without_text(sample: Sample) -> Sample:
    """Keep only what a sample's advantage depends on, so that a large step takes little memory."""
    return Sample((), (), "", "", sample.group, sample.reward, {}, sample.advantage)

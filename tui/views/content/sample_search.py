"""What the user has typed after `/` on the page of samples, and where its matches are."""

from functools import lru_cache

from msgspec import Struct

from grpotop.formatting import count
from grpotop.model.run import Run
from grpotop.model.sample import PatternCount, SamplePage
from grpotop.model.series import EMPTY
from grpotop.samples.query import SampleQuery

_parsed = lru_cache(maxsize=4)(SampleQuery.parse)


def passes_query(page: SamplePage, text: str, key: str) -> bool:
    """Tell whether the sample with a row's key matches the typed text."""
    return _parsed(text).accepts(page.samples[int(key)], page.step or 0)


class SampleSearch(Struct, frozen=True):
    """A query that the user has finished typing, and whose matches are counted in every step."""

    text: str

    def counted(self, run: Run) -> PatternCount:
        counts = run.samples.query_counts if run.samples else {}
        return counts.get(self.text, PatternCount(EMPTY, done=0))

    def progress_text(self, run: Run) -> str:
        counted = self.counted(run)
        if counted.done < 1:
            return f"{counted.matches:,} found, searching {counted.done:.0%}"
        steps_with_matches = int((counted.shares.values > 0).sum())
        return f"{counted.matches:,} found in {count(steps_with_matches, 'step')}"

"""Finds the steps whose samples match both the filter and the search of the samples view."""

import numpy as np
from msgspec import Struct

from grpotop.model.series import Ints
from grpotop.tui import timeline
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.content.sample_search import SampleSearch


class MatchingSteps(Struct, frozen=True):
    data: ViewData
    sample_filter: SampleFilter | None
    search: SampleSearch | None

    @property
    def found(self) -> Ints:
        """The steps that are known so far to have matches, in ascending order."""
        run = self.data.run
        all_shares = [self.sample_filter.shares(run)] if self.sample_filter else []
        if self.search:
            all_shares.append(self.search.counted(run).shares)
        steps = timeline.steps_with_samples(self.data)
        for shares in all_shares:
            steps = np.intersect1d(steps, shares.steps[shares.values > 0])
        return steps

    @property
    def are_all_found(self) -> bool:
        run = self.data.run
        if self.search and self.search.counted(run).done < 1:
            return False
        if self.sample_filter and not len(self.sample_filter.shares(run)):
            return False
        return run.samples is not None and run.samples.done == 1

    def next_after(self, step: int, direction: int) -> int | None:
        """Return the nearest match after a step, or before it if `direction` is -1. None if there is none."""
        steps = self.found
        nearest_first = steps[steps > step] if direction > 0 else steps[steps < step][::-1]
        return int(nearest_first[0]) if len(nearest_first) else None

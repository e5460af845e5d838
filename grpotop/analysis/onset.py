"""Dates the start of a change in a share, such as that of the completions which have some phrase."""

import numpy as np

from grpotop.model.series import Series

# A change has begun once the share has gone this fraction of the way from its old level to its new one.
# The value is our own choice.
_ONSET_PROGRESS = 0.25


def onset(shares: Series, before: float, after: float) -> int:
    """Find the step from which a share mostly stays over a quarter of the way from `before` to `after`.

    Each step gets a vote, which is positive if its share is past that threshold and negative if not. The
    onset is the step from which the remaining votes have the largest sum. Votes are clipped, so that one
    extreme step cannot decide the result.
    """
    whole_change = (after - before) or 1
    progress = (shares.values - before) / whole_change
    votes = np.clip(progress, 0, 2 * _ONSET_PROGRESS) - _ONSET_PROGRESS
    votes_from_each_step_on = votes[::-1].cumsum()[::-1]
    return int(shares.steps[votes_from_each_step_on.argmax()])

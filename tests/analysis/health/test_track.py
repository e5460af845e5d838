"""A track's windows, its episodes and its verdicts on rising and falling."""

import numpy as np
import pytest

from grpotop.analysis.health.track import Track, episode_to_report, lasting_severity
from grpotop.model.finding import Severity
from grpotop.model.series import Series
from tests.analysis.health.synthetic import stretches


def track_of(values, every=1):
    return Track.of("metric", Series(every * np.arange(1, len(values) + 1), np.array(values, float)))


def episodes_in(values):
    track = track_of(values)
    return track.sustained(track.values >= 2, continues_while=track.values >= 1)


def test_an_episode_begins_on_the_strict_test_and_lasts_on_the_loose_one():
    episodes = episodes_in([1, 2, 1, 0, 1, 1, 2, 1])
    assert [(episode.first, episode.last, episode.is_active) for episode in episodes] == [
        (1, 2, False),
        (6, 7, True),
    ]


def test_the_active_episode_is_told_or_else_the_longest():
    assert episode_to_report(episodes_in([2, 2, 2, 0, 2])).first == 4
    assert episode_to_report(episodes_in([2, 2, 2, 0, 2, 0])).first == 0


@pytest.mark.parametrize(
    ("values", "severity"),
    [
        ([0, 0, 0, 0, 2], Severity.WARNING),
        ([2, 0, 2, 0, 0], Severity.WARNING),
        ([2, 0, 0, 0, 0], Severity.NOTE),
    ],
)
def test_past_trouble_is_a_note_unless_there_was_much_of_it(values, severity):
    assert lasting_severity(episodes_in(values)) is severity


@pytest.mark.parametrize(("every", "rows"), [(1, 21), (4, 11), (10, 7), (1000, 3)])
def test_a_run_that_logs_seldom_has_narrower_windows(every, rows):
    assert track_of([0] * 5, every).window(20) == rows


def test_an_early_rise_is_not_forgotten_on_a_long_plateau():
    track = track_of(stretches((0, 100), (1, 200_000), noise=1))
    assert track.slope_scores[-1] < 3
    assert (track.rose, track.fell) == (True, False)


def test_an_opening_level_that_recurs_is_only_noise():
    assert track_of([9, 9] + [1] * 50).peak_start_level == 9
    assert track_of([9, 9, 1, 1, 1] * 10).peak_start_level == 1


@pytest.mark.parametrize(
    ("values", "peak_row"),
    [([1, 2, 3, 2, 1], 2), ([1, 1.1, 1.2, 1.1, 1], None), (stretches((1, 200), noise=0.1), None)],
)
def test_a_peak_must_be_a_real_rise(values, peak_row):
    assert track_of(values).peak_row == peak_row

import numpy as np

from grpotop.interpret.column import Column
from tests.support import points


def test_a_series_that_was_handed_out_never_changes():
    rng, column, expected, handed_out = np.random.default_rng(0), Column(), {}, []
    for _ in range(300):
        steps = max(0, column.last_step) + rng.integers(-3, 4, 3).clip(-max(0, column.last_step))
        values = rng.integers(0, 2, 3).astype(float)
        column.extend(steps, values)
        expected.update(zip(steps.tolist(), values.tolist(), strict=True))
        if rng.random() < 0.1:
            column.replace(column.series.before(column.last_step))
            del expected[max(expected)]
        handed_out.append((column.series, sorted(expected.items())))
    assert all(points(series) == then for series, then in handed_out)


def test_a_long_column_keeps_every_point_as_it_grows_and_is_corrected():
    column = Column()
    for first in range(0, 200_000, 10_000):
        steps = np.arange(first, first + 10_000)
        column.extend(steps, steps / 2)
    before = column.series
    column.extend(np.array([199_999]), np.array([-1.0]))
    assert np.array_equal(before.values, np.arange(200_000) / 2)
    assert np.array_equal(column.series.values, [*before.values[:-1], -1])

"""How far a series has moved, and whether that is more than its noise."""

from dataclasses import dataclass

import numpy as np

from grpotop.model.series import Floats, Series

SIGNIFICANT = 3.0  # Standard errors. Our own choice.
_FEWEST_ROWS = 5
_FLAT_SHARE = 0.15  # Of its size. Our own choice.
_LARGEST = 1e100  # Sums and squares of values within this cannot overflow.


@dataclass(frozen=True)
class Change:
    """The mean of the first tenth of some rows, and of the last tenth."""

    before: float
    after: float
    significant: bool

    @property
    def amount(self) -> float:
        return self.after - self.before

    @property
    def arrow(self) -> str:
        return ("↑" if self.amount > 0 else "↓") if self.significant else ""


def tame(values: Floats) -> Floats:
    return np.clip(values, -_LARGEST, _LARGEST)


def noise(values: Floats) -> float:
    """The standard deviation from row to row, which a trend hardly affects."""
    return float(np.sqrt(np.mean(np.diff(values) ** 2) / 2)) if len(values) > 1 else 0.0


def tenth(rows: int) -> int:
    return max(1, rows // 10)


def change(series: Series) -> Change | None:
    series = series.finite()
    if not len(series):
        return None
    rows = tenth(len(series))
    first, last = tame(series.values[:rows]), tame(series.values[-rows:])
    before, after = float(first.mean()), float(last.mean())
    error = noise(tame(series.values[:: len(series) // 4096 + 1])) * (2 / rows) ** 0.5 + 1e-6 * abs(before)
    return Change(before, after, len(series) >= _FEWEST_ROWS and abs(after - before) > SIGNIFICANT * error)


def is_flat(series: Series) -> bool:
    """Say whether a series is known to have stayed level, which is more than that no change shows.

    Every tenth of it must lie near the others, with room to spare for their noise.
    """
    values = tame(series.finite().values)
    if len(values) < _FEWEST_ROWS:
        return False
    parts = np.array_split(values, min(10, len(values)))
    levels = np.array([part.mean() for part in parts])
    error = noise(values) * (2 / len(parts[-1])) ** 0.5
    return bool(max(np.ptp(levels), SIGNIFICANT * error) <= _FLAT_SHARE * np.abs(levels).max())


def recent_mean(series: Series) -> float | None:
    """Of the last tenth, and at least three rows. A series that ends in NaN has no better value."""
    latest = series.at(None)
    if latest is None or not np.isfinite(latest):
        return latest
    return float(tame(series[-max(3, tenth(len(series))) :].finite().values).mean())

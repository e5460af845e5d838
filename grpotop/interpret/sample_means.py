"""Averages a log that has a row for each sample into a row for each step."""

import math
from collections import defaultdict

from grpotop.interpret.vocabulary import TIME_KEYS, words
from grpotop.limits import MAX_NESTING
from grpotop.parsing import Row, as_number

_PLAIN_REWARD_NAMES = {("reward",), ("total", "reward")}


class StepMean:
    """The mean of the rows that one step has had so far."""

    def __init__(self, step: int) -> None:
        self.step = step
        self._values: dict[str, list[float]] = defaultdict(list)
        self._times: Row = {}

    @property
    def has_differing_values(self) -> bool:
        """Whether any field differs between the rows, so that the mean is more than a copy of one row."""
        return any(min(values) != max(values) for values in self._values.values())

    def add(self, row: Row, prefix: str = "") -> None:
        """Add the numbers in one sample's row.

        `prefix` is the path to a nested object, such as `rewards/`.
        """
        for key, cell in row.items():
            name = prefix + key
            if name in TIME_KEYS:
                self._times[name] = cell
            elif isinstance(cell, dict) and name.count("/") < MAX_NESTING:
                self.add(cell, f"{name}/")
            elif (number := as_number(cell)) is not None:
                self._values[name].append(number)

    def row(self) -> Row:
        """Return a row with each field's mean, the reward's standard deviation and the latest timestamp."""
        row: Row = {name: _mean(values) for name, values in self._values.items()}
        for name, values in self._values.items():
            if words(name) in _PLAIN_REWARD_NAMES:
                row[f"derived/{name}_std"] = _standard_deviation(values)
        return row | self._times


def _mean(values: list[float]) -> float:
    if values.count(values[0]) == len(values):
        return values[0]  # Adding up would change the last digits of a constant.
    return sum(values) / len(values)


def _standard_deviation(values: list[float]) -> float:
    mean = _mean(values)
    return math.sqrt(sum((value - mean) * (value - mean) for value in values) / len(values))

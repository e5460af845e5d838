"""Finds the steps of the dicts that Hugging Face's trainer has printed to a terminal.

The dicts have no step, and a terminal keeps only the last state of the progress bar. But rows come at a fixed
interval, the last is less than one interval behind the bar, and each row's epoch is proportional to its step.
Every interval is tried against those facts. The steps are certain if only one set of them fits.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from grpotop.model.series import Floats, Ints

USUAL_INTERVALS = (1, 2, 3, 4, 5, 8, 10, 15, 16, 20, 25, 30, 32, 40, 50, 64, 100, 200, 250, 500, 1000)
"""The values that people give to `logging_steps`."""
_DEFAULT_INTERVAL = 10
EPOCH_ROUNDING = 0.005
"""Before version 5, transformers prints the epoch with two decimals."""
_EPOCH_RELATIVE_ROUNDING = 5.1e-4  # Since then it prints four significant digits.
# These three are our own choice. An epoch's length is used if its bounds are within this factor of each
# other.
_PRECISE_ENOUGH = 1.01
_MOST_DOUBT_IN_EPOCHS = 0.05
_REMEMBERED_SIGHTINGS = 200


class PrintedDict(Struct, frozen=True):
    offset: int
    epoch: float
    is_training: bool
    is_closing: bool = False


class _Sighting(NamedTuple):
    """How many training rows had been printed when the bar was seen at some step."""

    rows: int
    bar_step: int


class _Spacing(Struct, frozen=True, eq=False):
    """An interval, and the steps that it gives to the rows."""

    interval: int
    steps: Ints
    late_rows: int
    """How often this needs the pane to have been seen in the instant between the bar's move and its row."""
    fewest_steps_per_epoch: float
    most_steps_per_epoch: float

    @property
    def is_from_the_start(self) -> bool:
        return bool(self.steps[0] <= self.interval)

    def ends_with_an_epoch(self, total: int) -> bool:
        """Tell whether training may be a whole number of epochs long, which is so unless a limit was set."""
        if self.most_steps_per_epoch > _PRECISE_ENOUGH * self.fewest_steps_per_epoch:
            return False
        # In a run of very many epochs, the bounds would hold some whole number by chance.
        if total / self.fewest_steps_per_epoch - total / self.most_steps_per_epoch > _MOST_DOUBT_IN_EPOCHS:
            return False
        return int(total / self.fewest_steps_per_epoch) >= total / self.most_steps_per_epoch


class _Stretch(Struct):
    """Dicts that were printed one after another, with none lost between them."""

    dicts: list[PrintedDict] = field(default_factory=list)
    epochs: list[float] = field(default_factory=list)
    """The epoch of each training row."""
    sightings: deque[_Sighting] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_SIGHTINGS))
    fit: _Spacing | None = None
    is_certain: bool = True

    def add(self, dicts: Sequence[PrintedDict], bar_step: int) -> None:
        self.dicts += dicts
        self.epochs += [printed.epoch for printed in dicts if printed.is_training]
        self.sightings.append(_Sighting(len(self.epochs), bar_step))


class PaneSteps:
    def __init__(self) -> None:
        self.by_offset: dict[int, int] = {}
        """The step of the dict at each offset. New dicts are added to it, and earlier ones may be changed."""
        self.revisions = 0
        """How often the step of an earlier dict has been changed."""
        self._stretch = _Stretch()
        self._were_earlier_stretches_certain = True
        self._known_interval: int | None = None
        self._is_first_stretch = True
        self._waiting: list[PrintedDict] = []
        """The dicts that have come since the bar was last seen."""

    @property
    def are_inferred(self) -> bool:
        if self._waiting and len(self._stretch.epochs) < 2:
            return True
        return not (self._were_earlier_stretches_certain and self._stretch.is_certain)

    def begin_stretch(self) -> None:
        """Keep the steps so far, and do not assume that the next row directly follows the last."""
        stretch = self._stretch
        self._were_earlier_stretches_certain &= stretch.is_certain
        if stretch.fit and stretch.is_certain and len(stretch.epochs) > 1:
            self._known_interval = stretch.fit.interval
        self._is_first_stretch &= not stretch.dicts
        self._stretch = _Stretch()

    def add(self, dicts: Sequence[PrintedDict], bar_step: int, total: int, *, has_seen_start: bool) -> None:
        """Place the dicts that were printed before the bar was seen at `bar_step`."""
        dicts = [*self._waiting, *dicts]
        self._waiting = []
        stretch = self._stretch
        is_news = bool(dicts) or not stretch.sightings or stretch.sightings[-1].bar_step != bar_step
        if not is_news:
            return
        if not self._continues_stretch(dicts, bar_step):
            self.begin_stretch()
        stretch = self._stretch
        stretch.add(dicts, bar_step)
        if stretch.epochs and (dicts or not stretch.is_certain):
            fits = _fits(np.array(stretch.epochs), stretch.sightings)
            self._choose(fits, total, has_seen_start=has_seen_start and self._is_first_stretch)
        self._store_steps(bar_step)

    def add_without_bar(self, dicts: Sequence[PrintedDict]) -> None:
        """Carry on at the same interval for now. The dicts are placed properly when the bar is next seen."""
        interval = self._stretch.fit.interval if self._stretch.fit else 1
        step = next(reversed(self.by_offset.values()), 0)
        for printed in dicts:
            if printed.is_training:
                step += interval
            if not printed.is_closing:
                self.by_offset[printed.offset] = step
        self._waiting += dicts

    def _continues_stretch(self, dicts: Sequence[PrintedDict], bar_step: int) -> bool:
        """Tell whether some interval still fits. None does if a row was lost, or training began again."""
        stretch = self._stretch
        if not stretch.epochs:
            if stretch.sightings and bar_step < stretch.sightings[-1].bar_step:
                stretch.sightings.clear()  # Those were of another task's bar.
            return True
        new_epochs = [printed.epoch for printed in dicts if printed.is_training]
        if not new_epochs:
            return True
        epochs = np.array(stretch.epochs + new_epochs)
        return bool(_fits(epochs, [*stretch.sightings, _Sighting(len(epochs), bar_step)]))

    def _choose(self, fits: list[_Spacing], total: int, *, has_seen_start: bool) -> None:
        """Choose the likeliest fit for the current stretch, and decide whether it leaves any doubt."""
        stretch = self._stretch
        if not fits:
            stretch.fit = None
            stretch.is_certain = False
            return
        fits = _preferring(fits, lambda fit: fit.interval == self._known_interval)
        fewest_late_rows = min(fit.late_rows for fit in fits)
        fits = [fit for fit in fits if fit.late_rows == fewest_late_rows]
        if _all_agree(fits):
            stretch.fit = fits[-1]
            stretch.is_certain = True
            return

        # A launch seldom resumes. But it may, so that settles the matter only if it leaves a usual interval.
        if has_seen_start:
            fits = _preferring(fits, lambda fit: fit.is_from_the_start)
        stretch.is_certain = _all_agree(fits) and any(map(_has_usual_interval, fits))

        # A wrong interval can give a whole number of epochs by chance, so that only guides the guess.
        fits = _preferring(fits, lambda fit: fit.ends_with_an_epoch(total))
        fits = _preferring(fits, _has_usual_interval)
        stretch.fit = max(fits, key=lambda fit: (fit.is_from_the_start, fit.interval == _DEFAULT_INTERVAL))

    def _store_steps(self, bar_step: int) -> None:
        """Give each dict of the current stretch its step in `by_offset`."""
        stretch = self._stretch
        steps = stretch.fit.steps if stretch.fit else _in_proportion(np.array(stretch.epochs), bar_step)
        row_steps = iter(steps.tolist())
        step = 0
        epoch = 0.0
        for printed in stretch.dicts:
            if printed.is_training:
                step, epoch = next(row_steps), printed.epoch
                self._set_step(printed, step)
            elif printed.is_closing:
                self.by_offset.setdefault(printed.offset, max(step, bar_step))
            elif stretch.fit:
                self._set_step(printed, step + _steps_between(epoch, printed.epoch, stretch.fit))
            else:
                self._set_step(printed, step or (bar_step if printed.epoch else 0))

    def _set_step(self, printed: PrintedDict, step: int) -> None:
        if self.by_offset.setdefault(printed.offset, step) != step:
            self.by_offset[printed.offset] = step
            self.revisions += 1


def _fits(epochs: Floats, sightings: Sequence[_Sighting]) -> list[_Spacing]:
    """List every interval and last step that agree with the rows' epochs and with all the sightings."""
    bar_step = sightings[-1].bar_step
    if not bar_step:
        return []
    rows_seen, bar_steps = np.array([sighting for sighting in sightings if sighting.bar_step]).T
    longest_interval = min(USUAL_INTERVALS[-1], bar_step // max(1, len(epochs) - 1) + 1)
    fits = []
    for interval in range(1, longest_interval + 1):
        latest_due_step = bar_step - bar_step % interval
        for last_step in (latest_due_step, latest_due_step - interval):
            lags = bar_steps - (last_step - interval * (len(epochs) - rows_seen))
            if lags.min() < 0 or lags.max() > interval:
                continue
            fit = _fit_to_epochs(interval, last_step, epochs, late_rows=int((lags == interval).sum()))
            if fit:
                fits.append(fit)
    return fits


def _fit_to_epochs(interval: int, last_step: int, epochs: Floats, late_rows: int) -> _Spacing | None:
    """Space rows evenly up to `last_step`. Return None if their epochs cannot be proportional to that."""
    steps = last_step - interval * np.arange(len(epochs))[::-1]
    if steps[0] == 0 and interval > 1:
        steps[0] = 1  # This is the extra row of `logging_first_step`.
    if steps[0] < 1:
        return None
    rounding = _rounding_of(epochs)
    slack = epochs >= 1  # An epoch's last step may have fewer batches than the others.
    fewest = float(((steps - slack) / (epochs + rounding)).max())
    is_above_zero = epochs > rounding
    most = float(((steps + slack)[is_above_zero] / (epochs - rounding)[is_above_zero]).min(initial=np.inf))
    if fewest > most:
        return None
    return _Spacing(interval, steps, late_rows, fewest, most)


def _rounding_of(epochs: Floats) -> Floats:
    """Return how far each epoch may be from its true value, whichever way it was rounded."""
    may_have_two_decimals = np.allclose(epochs, epochs.round(2), rtol=0, atol=1e-9)
    least_rounding = EPOCH_ROUNDING + 1e-9 if may_have_two_decimals else 1e-12
    return np.maximum(epochs * _EPOCH_RELATIVE_ROUNDING, least_rounding)


def _preferring(fits: list[_Spacing], is_preferred: Callable[[_Spacing], bool]) -> list[_Spacing]:
    """Keep the preferred fits, or all of them if none is preferred."""
    return list(filter(is_preferred, fits)) or fits


def _has_usual_interval(fit: _Spacing) -> bool:
    return fit.interval in USUAL_INTERVALS


def _all_agree(fits: Sequence[_Spacing]) -> bool:
    return all(np.array_equal(fit.steps, fits[0].steps) for fit in fits)


def _steps_between(row_epoch: float, later_epoch: float, fit: _Spacing) -> int:
    """Work out how many steps after a training row an evaluation came, as far as their epochs show."""
    steps = round((later_epoch - row_epoch) * fit.fewest_steps_per_epoch)
    return min(max(steps, 0), fit.interval - 1)


def _in_proportion(epochs: Floats, bar_step: int) -> Ints:
    """Place rows by their epochs, with the last at the bar. This is for when no interval fits."""
    steps = np.zeros(len(epochs), np.int64)
    if len(epochs) and epochs[-1] > 0:
        steps = np.rint(epochs.clip(max=epochs[-1]) / epochs[-1] * bar_step).astype(np.int64)
    # Rounded epochs may be equal, but each row needs a later step than the one before it.
    row_numbers = np.arange(1, len(epochs) + 1)
    rising: Ints = np.maximum.accumulate((steps - row_numbers).clip(min=0)) + row_numbers
    return rising

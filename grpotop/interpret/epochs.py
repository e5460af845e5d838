"""Adds up steps that start over with each epoch."""

from msgspec import Struct


class _EpochPosition(Struct, frozen=True):
    epoch: float
    step: int


class EpochSteps:
    """Converts steps within an epoch to total steps. After 100 steps in epoch 1, the next step 1 is 101."""

    def __init__(self) -> None:
        self.starts_over: bool | None = None
        """Whether steps start over with each epoch. None until a second epoch has begun."""
        self._steps_before_epoch: dict[float, int] = {}
        """For each epoch, the number of steps in all earlier epochs."""
        self._last: _EpochPosition | None = None

    def total(self, step: int, epoch: float | None) -> int:
        """Record a row's step and epoch, and return its step from the start of training.

        Call this for each row in order. A fractional epoch, such as 1.25, never begins a new count.
        """
        if epoch is not None and epoch % 1 == 0:
            if self._last and epoch > self._last.epoch:
                self._begin_epoch(epoch, step, self._last)
            self._last = _EpochPosition(epoch, step)
        if self._last is None:
            return step
        return step + self._steps_before_epoch.get(self._last.epoch, 0)

    def _begin_epoch(self, epoch: float, first_step: int, last: _EpochPosition) -> None:
        """Decide whether steps start over, from the first row of an epoch, and store the epoch's offset.

        If the step is the same as in the row before, that shows nothing, so an earlier decision stands.
        """
        if first_step != last.step:
            self.starts_over = first_step < last.step
        elif self.starts_over is None:
            self.starts_over = False
        if self.starts_over:
            counts_from_zero = first_step == 0
            steps_in_last_epoch = last.step + 1 if counts_from_zero else last.step
            self._steps_before_epoch[epoch] = (
                self._steps_before_epoch.get(last.epoch, 0) + steps_in_last_epoch
            )

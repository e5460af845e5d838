"""Tracks which trainer a console is showing, and detects when another training begins after it.

A job may run several stages, such as a supervised warm-up and then RL. The job must not be reported as
finished just because its first stage has finished.
"""

from functools import cache

from msgspec import Struct

from grpotop.formats.console.progress_bars import ProgressBar, ProgressBars
from grpotop.formats.console.scanning import Triggers
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.interpret.log_builder import LogBuilder
from grpotop.trainers.recognition import CONSOLE_SYNTAXES
from grpotop.trainers.record import Names, Trainer
from grpotop.trainers.unknown import UNKNOWN_TRAINER


class Phrases(Struct, frozen=True):
    """The patterns of what a trainer prints besides its rows. `ConsoleSyntax` explains each of them."""

    finished: Triggers
    step_limit: Triggers
    batches_in_epoch: Triggers
    bar_labels: Names


@cache
def phrases_of(trainer: Trainer) -> Phrases:
    """Gather the phrases from a trainer's own records, or from all records while the trainer is unknown."""
    syntaxes = CONSOLE_SYNTAXES
    if trainer is not UNKNOWN_TRAINER:
        syntaxes = tuple(record.console for record in trainer.lineage)
    return Phrases(
        finished=Triggers(*(syntax.finished for syntax in syntaxes)),
        step_limit=Triggers(*(syntax.step_limit for syntax in syntaxes)),
        batches_in_epoch=Triggers(*(syntax.batches_in_epoch for syntax in syntaxes)),
        bar_labels=tuple(syntax.bar_label for syntax in syntaxes if syntax.bar_label),
    )


class Stage:
    """The training stage that the console is in, and any evidence that a next stage is starting."""

    def __init__(self, builder: LogBuilder, bars: ProgressBars, offsets: StepOffsets) -> None:
        self.trainer = UNKNOWN_TRAINER
        """The trainer whose format the latest training row was printed in."""
        self._builder = builder
        self._bars = bars
        self._offsets = offsets
        self._next_is_announced = False
        self._next_bar: ProgressBar | None = None

    @property
    def is_over(self) -> bool:
        training_bar = self._bars.training_bar
        return self._builder.finished or (training_bar is not None and training_bar.is_full)

    @property
    def phrases(self) -> Phrases:
        """The current trainer's phrases. Once this stage is over, those of all trainers apply."""
        return phrases_of(UNKNOWN_TRAINER if self.is_over else self.trainer)

    @property
    def next_stage_has_begun(self) -> bool:
        """Whether another training has begun, but has not logged a row yet.

        A bar that reaches its total without any row was something else, such as a final evaluation.
        """
        return self._next_is_announced or (self._next_bar is not None and not self._next_bar.is_full)

    def clear_next_stage(self) -> None:
        """Forget any evidence of a next stage.

        Call this for each row, since a row shows the current stage.
        """
        self._next_is_announced = False
        self._next_bar = None

    def handle_startup_line(self) -> None:
        """Handle a line that a trainer prints at startup: its settings, or its number of steps.

        If the current stage is over, such a line means that the next stage has begun.
        """
        if not self.is_over:
            return
        if not self.next_stage_has_begun:
            self._offsets.record_training_start()
        self._next_is_announced = True

    def handle_failed_setup(self) -> None:
        """Handle a traceback from a trainer's constructor, which shows that a next stage was starting."""
        self._next_is_announced = True

    def handle_bar_after_end(self, bar: ProgressBar) -> None:
        """Handle a bar that was drawn after this stage ended. A new bar may belong to the next stage."""
        if bar.times_drawn == 1 and not self.next_stage_has_begun:
            self._offsets.record_training_start()
            self._next_bar = bar

"""Knows which trainer a console is showing, and notices when another training begins after it.

A job may run several stages, such as a supervised warm-up and then RL. That the first has finished says
nothing about the second.
"""

from dataclasses import dataclass
from functools import cache

from grpotop.formats.console.progress_bars import ProgressBar, ProgressBars
from grpotop.formats.console.scanning import Triggers
from grpotop.formats.console.step_offsets import StepOffsets
from grpotop.interpret.log_builder import LogBuilder
from grpotop.trainers.recognition import CONSOLE_SYNTAXES
from grpotop.trainers.record import Names, Trainer
from grpotop.trainers.unknown import UNKNOWN_TRAINER


@dataclass(frozen=True)
class Phrases:
    """What a trainer prints besides its rows."""

    finished: Triggers
    step_limit: Triggers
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
        bar_labels=tuple(syntax.bar_label for syntax in syntaxes if syntax.bar_label),
    )


class Stage:
    def __init__(self, builder: LogBuilder, bars: ProgressBars, offsets: StepOffsets) -> None:
        self.trainer = UNKNOWN_TRAINER
        """The trainer in whose form the latest training row was printed."""
        self._builder = builder
        self._bars = bars
        self._offsets = offsets
        self._next_is_announced = False
        self._next_bar: ProgressBar | None = None

    @property
    def is_over(self) -> bool:
        trainers_bar = self._bars.trainers
        return self._builder.finished or (trainers_bar is not None and trainers_bar.is_full)

    @property
    def phrases(self) -> Phrases:
        """The phrases that apply. Once this stage is over, any trainer may be next."""
        return phrases_of(UNKNOWN_TRAINER if self.is_over else self.trainer)

    @property
    def has_successor(self) -> bool:
        """Whether another training has begun, and has logged no row yet.

        A bar that fills up with no row was something else, such as a final evaluation.
        """
        return self._next_is_announced or (self._next_bar is not None and not self._next_bar.is_full)

    def note_row(self) -> None:
        self._next_is_announced = False
        self._next_bar = None

    def note_announcement(self) -> None:
        """Note a line that a trainer prints as it starts: its settings, or its number of steps."""
        if not self.is_over:
            return
        if not self.has_successor:
            self._offsets.note_start()
        self._next_is_announced = True

    def note_failed_setup(self) -> None:
        """Note a traceback from the making of a trainer, which shows that one was about to start."""
        self._next_is_announced = True

    def note_bar_after_end(self, bar: ProgressBar) -> None:
        """Note a bar that was drawn when this stage was over."""
        if bar.times_drawn == 1 and not self.has_successor:
            self._offsets.note_start()
            self._next_bar = bar

"""Follows a trainer's tmux pane as a console log."""

from pathlib import Path
from typing import BinaryIO

from grpotop.files import Stamp
from grpotop.follow.followers import Follower, ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.follow.pane_copier import PaneCopier
from grpotop.follow.tail import Tail
from grpotop.formats.console.reader import ConsoleReader
from grpotop.model.job import TmuxPane
from grpotop.model.log import Log


class PaneLog(LogFile):
    """A log that is fed from a pane. At a relaunch the monitor's thread sets `pane`, and it starts again."""

    TROUBLE_IF_EMPTIED = None  # Its copy is empty only because a new launch has yet to print a row.

    def __init__(self, pane: TmuxPane, options: ReadOptions) -> None:
        super().__init__(pane.path, options)
        self.pane = pane
        self._copier: PaneCopier | None = None

    def _choose_file(self) -> Path:
        """Bring the pane's copy up to date, and return the path that the copy stands for."""
        pane = self.pane
        if self._copier is None or self._copier.pane is not pane:
            self._copier = PaneCopier(pane)
            self._follower = None
        self._copier.update()
        return self.path

    def _start_following(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        assert self._copier
        reader = ConsoleReader(b"", self._options.extra_settings, self._options.patterns)
        reader.use_steps(self._copier.steps.by_offset)
        return _PaneTail(Tail(reader, file, stamp, live=False), self._copier)

    def _runs_among(self, logs: tuple[Log, ...]) -> tuple[Log, ...]:
        """Show a script that may not be training only once it has printed metrics."""
        if self.pane.is_surely_training:
            return super()._runs_among(logs)
        return tuple(log for log in logs if log.metrics and log.looks_like_training)


class _PaneTail:
    """A `Follower` that reads a pane's copy, and adds what only the pane shows."""

    is_whole = True

    def __init__(self, tail: Tail, copier: PaneCopier) -> None:
        self.logs: tuple[Log, ...] = ()
        self.offset = 0
        self._tail = tail
        self._copier = copier
        self._step_revisions = copier.steps.revisions
        self._completed_version: object = None

    @property
    def loaded(self) -> float:
        return self._tail.loaded

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        return self._copier.steps.revisions == self._step_revisions and self._tail.continues(file, stamp)

    def advance(self, file: BinaryIO) -> bool:
        is_more_waiting = self._tail.advance(file)
        self.offset = self._tail.offset
        version = (self._tail.logs, self._copier.version)
        if version != self._completed_version:
            self._completed_version = version
            self.logs = tuple(map(self._copier.with_pane_details, self._tail.logs))
        return is_more_waiting

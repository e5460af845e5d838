"""Reads a run's samples, checkpoints and warnings once, for a run that is not being kept up to date."""

from pathlib import Path

from msgspec import Struct

from grpotop.discovery.checkpoints.listing import checkpoints_of
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work
from grpotop.follow.warning_lister import WarningLister
from grpotop.model.run import Checkpoint, ConsoleWarning
from grpotop.model.sample import SampleSummary, StudyRequest
from grpotop.samples.study import Study


class RunExtras(Struct, frozen=True, eq=False):
    """What is known of a run beyond its logs."""

    run_key: str
    checkpoints: tuple[Checkpoint, ...]
    warnings: tuple[ConsoleWarning, ...]
    samples: SampleSummary | None


class CloserLook(OnDemand[RunRequest[StudyRequest], RunExtras | None]):
    """A source whose `result` has the extras of one run. It is None until all of them have been read."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, None)

    def _update_result(self, request: RunRequest[StudyRequest]) -> Work[None]:
        key, run = request.run_key, request.run
        checkpoints = checkpoints_of(run, request.other_runs)
        warnings: tuple[ConsoleWarning, ...] = ()
        if not request.wanted.counts_only:
            warnings = yield from WarningLister().warnings_of(run)
        samples = yield from Study(run.path).answer(request)
        self.result = RunExtras(key, checkpoints, warnings, samples)

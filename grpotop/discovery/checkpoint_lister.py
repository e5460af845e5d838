"""Keeps the lists of some runs' checkpoints up to date."""

import time
from collections.abc import Mapping
from pathlib import Path

from grpotop.discovery.checkpoints.listing import checkpoints_of
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work
from grpotop.model.run import Checkpoint

# It rests for a fixed time, or for a multiple of the time that it took on a slow mount. Our own choice.
_LEAST_REST_SECONDS = 5
_REST_FACTOR = 20


class CheckpointLister(OnDemand[tuple[RunRequest[None], ...], Mapping[str, tuple[Checkpoint, ...]]]):
    """Keeps `result` at the checkpoints of each run that is asked for, by the run's key."""

    def __init__(self) -> None:
        super().__init__(Path("checkpoints"), {})

    def _answer(self, requests: tuple[RunRequest[None], ...]) -> Work[None]:
        started = time.monotonic()
        found = {}
        for request in requests:
            found[request.run_key] = checkpoints_of(request.run, request.other_runs)
            yield
        self._rest(max(_LEAST_REST_SECONDS, _REST_FACTOR * (time.monotonic() - started)))
        if found != self.result:
            self.result = found

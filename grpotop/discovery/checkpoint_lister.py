"""Keeps the lists of some runs' checkpoints up to date."""

import time
from collections.abc import Mapping
from pathlib import Path

from grpotop.discovery.checkpoints.listing import checkpoints_of
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work
from grpotop.model.run import Checkpoint

# The values of the thresholds below are our own choice.

# The wait between listings is a fixed time, or a multiple of the last listing's duration if that is longer.
# The multiple limits the load on a slow mount.
_MIN_COOLDOWN_SECONDS = 5
_COOLDOWN_FACTOR = 20


class CheckpointLister(OnDemand[tuple[RunRequest[None], ...], Mapping[str, tuple[Checkpoint, ...]]]):
    """Lists the checkpoints of the requested runs. `result` maps each run's key to its checkpoints."""

    def __init__(self) -> None:
        super().__init__(Path("checkpoints"), {})

    def _update_result(self, requests: tuple[RunRequest[None], ...]) -> Work[None]:
        started = time.monotonic()
        found = {}
        for request in requests:
            found[request.run_key] = checkpoints_of(request.run, request.other_runs)
            yield
        self._start_cooldown(max(_MIN_COOLDOWN_SECONDS, _COOLDOWN_FACTOR * (time.monotonic() - started)))
        if found != self.result:
            self.result = found

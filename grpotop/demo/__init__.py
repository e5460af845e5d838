"""The data for `grpotop demo`: real runs unpacked into a temporary folder, one of which is replayed live.

The app has no special code for the replay, and follows its file like any other log.
"""

import time
import zipfile
from pathlib import Path
from typing import Any

import orjson

from grpotop.callback import LOG_NAME
from grpotop.formats.trainer_state import HISTORY, STATE_NAME
from grpotop.trainers.settings import STEP_LIMIT

BUNDLE = Path(__file__).with_name("runs.zip")
SECONDS_PER_STEP = 1.0
_REPLAYED_RUN = "rollout-env"
# The replay begins this far into its run, so that the first screen has curves to show.
_STEPS_AT_START = 480


class Demo:
    """The bundled runs, unpacked in a folder, and the replay of one of them."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        with zipfile.ZipFile(BUNDLE) as bundle:
            bundle.extractall(folder)
        self._unwritten_rows = _rows_to_replay(self.folder / _REPLAYED_RUN)
        self._log = self.folder / f"replay-{_REPLAYED_RUN}" / LOG_NAME
        self._log.parent.mkdir()
        self._log_steps(_STEPS_AT_START)

    def log_a_step(self) -> None:
        self._log_steps(1)

    def _log_steps(self, steps: int) -> None:
        """Append the next `steps` rows to the replay's log, timed `SECONDS_PER_STEP` apart and ending now."""
        rows = self._unwritten_rows[:steps]
        del self._unwritten_rows[:steps]
        now = time.time()
        with self._log.open("ab") as file:
            for position, row in enumerate(rows, 1):
                seconds_ago = (len(rows) - position) * SECONDS_PER_STEP
                file.write(orjson.dumps({**row, "time": now - seconds_ago}) + b"\n")


def _rows_to_replay(run_folder: Path) -> list[dict[str, Any]]:
    """Read the rows in a run's checkpoint, and add the step limit to each so that the app shows an ETA."""
    state_path = next(run_folder.glob(f"*/{STATE_NAME}"))
    history = orjson.loads(state_path.read_bytes())[HISTORY]
    return [{**row, STEP_LIMIT: len(history)} for row in history]

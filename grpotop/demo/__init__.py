"""`grpotop demo`: bundled real runs in a temporary folder, one of them written out again step by step.

The app knows nothing of this, and follows the replay's file as it would any other.
"""

import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

BUNDLE = Path(__file__).with_name("runs.zip")
_REPLAYED = "rollout-env"
_STEPS_AT_START = 480
_SECONDS_PER_STEP = 1.0


@contextmanager
def demo_folder(*, replay: bool) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="grpotop-demo-") as name, zipfile.ZipFile(BUNDLE) as bundle:
        folder = Path(name)
        bundle.extractall(folder)
        state = orjson.loads(next((folder / _REPLAYED).glob("*/trainer_state.json")).read_bytes())
        log = folder / "replay-rollout-env" / "metrics.jsonl"
        log.parent.mkdir()
        rows = [{**row, "max_steps": len(state["log_history"])} for row in state["log_history"]]

        _append(log, rows[:_STEPS_AT_START], time.time())
        stop = threading.Event()
        thread = threading.Thread(
            target=_replay, args=(log, rows[_STEPS_AT_START:] * replay, stop), daemon=True
        )
        thread.start()
        try:
            yield folder
        finally:
            stop.set()
            thread.join()


def _replay(log: Path, rows: list[dict[str, Any]], stop: threading.Event) -> None:
    for row in rows:
        if stop.wait(_SECONDS_PER_STEP):
            return
        _append(log, [row], time.time())


def _append(log: Path, rows: list[dict[str, Any]], now: float) -> None:
    """Each row is timed at the replay's pace, up to `now` for the last."""
    with log.open("ab") as file:
        for index, row in enumerate(rows, 1):
            file.write(orjson.dumps({**row, "time": now - (len(rows) - index) * _SECONDS_PER_STEP}) + b"\n")

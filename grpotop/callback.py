"""A transformers callback that writes each logged row to disk immediately, for grpotop to read."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from grpotop.trainers import hugging_face
from grpotop.trainers.recognition import TEXT_SETTINGS
from grpotop.trainers.settings import STEP_LIMIT, allowed_settings

LOG_NAME = "grpotop.jsonl"
FORMAT_VERSION = 1

_logger = logging.getLogger(__name__)


class GrpotopCallback:
    """Appends each log row, with its step and time, to `grpotop.jsonl` in `output_dir`.

        trainer = GRPOTrainer(..., callbacks=[GrpotopCallback()])

    It has the methods of a `TrainerCallback` without inheriting them, so that grpotop does not
    depend on transformers.
    """

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._has_warned = False

    def on_train_begin(self, args: Any, state: Any, control: Any = None, model: Any = None, **_: Any) -> None:
        with self._suppress_errors():
            if state.is_world_process_zero:
                self._append(_header(args, state, model), args.output_dir)

    def on_log(
        self, args: Any, state: Any, control: Any = None, logs: Mapping[str, Any] | None = None, **_: Any
    ) -> None:
        with self._suppress_errors():
            if state.is_world_process_zero:
                row = dict(logs or {})
                row.update(step=state.global_step, time=time.time())
                self._append(row, args.output_dir)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._close()

    def __getstate__(self) -> dict[str, object]:
        """Leave the open file out of copies and pickles. A copy reopens the log when it first writes."""
        return {**vars(self), "_file": None}

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Return a no-op for every other `on_*` hook, including hooks that transformers adds in future."""
        if not name.startswith("on_"):
            raise AttributeError(name)
        return lambda *_, **__: None

    @contextmanager
    def _suppress_errors(self) -> Iterator[None]:
        """Catch any exception and close the log, since monitoring must never crash the training job.

        Only the first exception is logged. The next row tries to open the log again.
        """
        try:
            yield
        except Exception as error:
            self._close()
            if not self._has_warned:
                self._has_warned = True
                _logger.warning("Could not write %s: %s", LOG_NAME, error)

    def _append(self, row: Mapping[str, object], output_dir: str) -> None:
        line = json.dumps(row, default=_as_number, skipkeys=True) + "\n"
        if self._file is None:
            # The file stays open between rows, because grpotop finds a run's process by its open files.
            self._file = _open_log(Path(output_dir))
        self._file.write(line.encode())

    def _close(self) -> None:
        if self._file is None:
            return
        try:
            self._file.close()
        except OSError as error:
            _logger.warning("Could not close %s: %s", LOG_NAME, error)
        self._file = None


def _header(args: Any, state: Any, model: Any) -> dict[str, object]:
    """Build the first row of a launch, with the format's version and the settings that are safe to store."""
    config = _attributes(args)
    for name in TEXT_SETTINGS:
        config[name] = getattr(args, name, None)  # Some are properties, which `_attributes` does not see.
    model_config = getattr(model, "config", None)
    config.update(hugging_face.about_the_model(_attributes(model_config)))
    config[STEP_LIMIT] = state.max_steps
    return {"grpotop": FORMAT_VERSION, "settings": allowed_settings(config)}


def _attributes(instance: object) -> dict[str, object]:
    return dict(getattr(instance, "__dict__", {}))


def _open_log(folder: Path) -> BinaryIO:
    """Open the log for appending, with no buffer, so that each row shows at once."""
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / LOG_NAME).open("ab", buffering=0)
    if file.tell() > 0:
        # The previous launch may have been killed in the middle of a line.
        file.write(b"\n")
    return file


def _as_number(value: Any) -> float | None:
    """Convert a value that `json` cannot serialise: a tensor or numpy scalar to a float, others to None."""
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        return None

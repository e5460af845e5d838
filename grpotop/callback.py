"""A transformers callback that makes every logged row visible at once."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from grpotop.trainers import hugging_face
from grpotop.trainers.recognition import TEXT_SETTINGS
from grpotop.trainers.settings import STEP_LIMIT, allowed_settings

LOG_NAME = "grpotop.jsonl"
FORMAT_VERSION = 1


class GrpotopCallback:
    """Appends each log row, with its step and time, to `grpotop.jsonl` in `output_dir`.

        trainer = GRPOTrainer(..., callbacks=[GrpotopCallback()])

    It has the methods of a `TrainerCallback` without inheriting them, so that grpotop does not
    depend on transformers.
    """

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._warned = False

    def on_train_begin(self, args: Any, state: Any, control: Any = None, model: Any = None, **_: Any) -> None:
        def header() -> dict[str, object]:
            config = dict(getattr(args, "__dict__", {}))
            config.update({name: getattr(args, name, None) for name in TEXT_SETTINGS})
            config.update(
                hugging_face.about_the_model(getattr(getattr(model, "config", None), "__dict__", {}))
            )
            config[STEP_LIMIT] = state.max_steps
            return {"grpotop": FORMAT_VERSION, "settings": allowed_settings(config)}

        self._append(args, state, header)

    def on_log(
        self, args: Any, state: Any, control: Any = None, logs: Mapping[str, Any] | None = None, **_: Any
    ) -> None:
        self._append(args, state, lambda: {**(logs or {}), "step": state.global_step, "time": time.time()})

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._close()

    def __getstate__(self) -> dict[str, object]:
        """A copy opens the file for itself."""
        return {**vars(self), "_file": None}

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Ignore every other event, including those that transformers has yet to add."""
        if not name.startswith("on_"):
            raise AttributeError(name)
        return lambda *_, **__: None

    def _append(self, args: Any, state: Any, make_row: Callable[[], dict[str, object]]) -> None:
        try:
            if state.is_world_process_zero:
                line = json.dumps(make_row(), default=_as_number, skipkeys=True) + "\n"
                # The file stays open between rows: that is how grpotop finds the job.
                self._file = self._file or _open_log(Path(args.output_dir))
                self._file.write(line.encode())
        except Exception as error:  # A monitor must never end the job that it watches.
            self._close()
            if not self._warned:
                self._warned = True
                logging.getLogger(__name__).warning("Could not write %s: %s", LOG_NAME, error)

    def _close(self) -> None:
        file, self._file = self._file, None
        try:
            if file:
                file.close()
        except OSError as error:
            logging.getLogger(__name__).warning("Could not close %s: %s", LOG_NAME, error)


def _open_log(folder: Path) -> BinaryIO:
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / LOG_NAME).open("ab", buffering=0)
    if file.tell():
        file.write(b"\n")  # The last launch may have been killed in mid-line.
    return file


def _as_number(value: Any) -> float | None:
    """Tensors and numpy scalars become numbers, and anything else becomes null."""
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        return None

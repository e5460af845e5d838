"""Reads the training arguments that a checkpoint holds, which show what a later launch changed."""

from functools import lru_cache
from io import BytesIO
from pathlib import Path

from grpotop.errors import UnreadableError
from grpotop.files import open_regular, read_at
from grpotop.formats.trainer_state import ARGUMENTS_NAME
from grpotop.model.terms import Settings
from grpotop.trainers.record import Names
from grpotop.trainers.settings import allowed_settings

# Real files take under 20 KB. The limit is our own choice.
_MOST_BYTES = 1 << 20


def saved_arguments(checkpoint: Path, extra_settings: Names) -> Settings:
    """Return the settings that are saved in a checkpoint's folder, or none if they cannot be read."""
    try:
        with open_regular(checkpoint / ARGUMENTS_NAME) as file:
            return _settings_in(read_at(file, 0, _MOST_BYTES), extra_settings)
    except (OSError, UnreadableError):
        return {}


@lru_cache(maxsize=16)
def _settings_in(data: bytes, extra_settings: Names) -> Settings:
    """Parse a file of arguments. All the checkpoints of one launch have the same file, hence the cache."""
    from grpotop.formats.binary.training_args import training_args  # zipfile is slow to load.

    return allowed_settings(training_args(BytesIO(data)), extra_settings)

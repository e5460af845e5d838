"""The names that grpotop looks for before it knows a log's trainer, gathered from all the records.

They are used to find files, processes and columns. What a log's values mean is decided later, by the record
of the trainer that wrote it.
"""

from collections.abc import Iterable
from itertools import chain

from grpotop.model.terms import Role
from grpotop.trainers import TRAINERS
from grpotop.trainers.record import Knob, Names


def _distinct(names: Iterable[str]) -> Names:
    """Drop repeats and empty names, and keep the order."""
    return tuple(dict.fromkeys(filter(None, names)))


def _joined(lists: Iterable[Names]) -> Names:
    return _distinct(chain.from_iterable(lists))


# Rows.
TRAINERS_STEP_KEYS = _joined(trainer.step_keys for trainer in TRAINERS)
NOT_METRICS = _joined(trainer.not_metrics for trainer in TRAINERS)
MAY_BE_NONE = _joined(trainer.may_be_none for trainer in TRAINERS)
ROW_WRAPPERS = _distinct(trainer.row_wrapper for trainer in TRAINERS)
LONE_MARKERS = _distinct(names[0] for trainer in TRAINERS for names in trainer.marker_sets if len(names) == 1)
SCHEDULED_METRICS = _joined(
    (*trainer.counters, *trainer.roles.get(Role.LEARNING_RATE, ())) for trainer in TRAINERS
)
"""Counters and learning rates, which have the same values in many runs."""

# Consoles.
CONSOLE_SYNTAXES = tuple(trainer.console for trainer in TRAINERS)
CONSOLE_HEADINGS = dict(chain.from_iterable(syntax.headings.items() for syntax in CONSOLE_SYNTAXES))
PAIRS_LABELS = {trainer.console.pairs_label: trainer for trainer in TRAINERS if trainer.console.pairs_label}
DICT_LABELS = {label: trainer for trainer in TRAINERS for label in trainer.console.dict_labels}

# Settings.
TEXT_SETTINGS = tuple(sorted(_joined(trainer.settings for trainer in TRAINERS)))
OCCASIONAL_SETTINGS = _joined(trainer.occasional_settings for trainer in TRAINERS)

# Processes.
PROGRAMS = _joined(trainer.programs for trainer in TRAINERS)
TRAINER_OF_PACKAGE = {package: trainer.name for trainer in TRAINERS for package in trainer.packages}

# Logs on disk.
METRICS_FILES = _distinct(trainer.files.metrics for trainer in TRAINERS)
LAUNCH_FOLDERS = _distinct(trainer.files.launch_folder for trainer in TRAINERS)
HIDDEN_FOLDERS = _distinct(trainer.files.hidden_folder for trainer in TRAINERS)
BULK_FOLDERS = _distinct(trainer.files.bulk_folder for trainer in TRAINERS)
BACKUP_FILES = _distinct(trainer.files.backup for trainer in TRAINERS)

# Checkpoints. A script may save in one trainer's layout and log in another's, or in its own.
CHECKPOINT_NAMES = _distinct(trainer.checkpoints.name for trainer in TRAINERS)
COMMON_CHECKPOINT_NAMES = _distinct(
    trainer.checkpoints.name for trainer in TRAINERS if trainer.checkpoints.name_is_common
)
LATEST_CHECKPOINT_NOTES = _distinct(trainer.checkpoints.latest_note for trainer in TRAINERS)
CHECKPOINT_DONE_MARKERS = _distinct(trainer.checkpoints.done_marker for trainer in TRAINERS)
CHECKPOINT_REMAINS = _joined(trainer.checkpoints.remains for trainer in TRAINERS)

# Samples. Their files may be all that there is of a run.
PARQUET_FILES = _distinct(trainer.samples.parquet for trainer in TRAINERS)
WANDB_TABLES = _distinct(trainer.samples.wandb_tables for trainer in TRAINERS)
UNFILTERED_SAMPLE_FOLDERS = _distinct(trainer.samples.unfiltered_folder for trainer in TRAINERS)
BATCH_FILES = _distinct(trainer.samples.batch_file for trainer in TRAINERS)
SAMPLE_OPTIONS = {
    trainer.name: trainer.knobs[Knob.SAMPLES] for trainer in TRAINERS if Knob.SAMPLES in trainer.knobs
}
PROMPT_COLUMNS = _joined(trainer.samples.prompt for trainer in TRAINERS)
COMPLETION_COLUMNS = _joined(trainer.samples.completion for trainer in TRAINERS)
ADVANTAGE_COLUMNS = _joined(trainer.samples.advantage for trainer in TRAINERS)
TOTAL_COLUMNS = _joined(trainer.samples.total for trainer in TRAINERS)
GROUND_TRUTH_COLUMNS = _joined(trainer.samples.ground_truth for trainer in TRAINERS)
GROUP_COLUMNS = _joined(trainer.samples.group for trainer in TRAINERS)
NESTED_SCORE_COLUMNS = _joined(trainer.samples.nested for trainer in TRAINERS)

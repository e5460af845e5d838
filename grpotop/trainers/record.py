"""The classes that describe a trainer. One `Trainer` instance is called a record.

Names are matched in full, never by substring, because "clip" and "KL" each have three meanings. In the name
of a metric, `*` stands for any text. A record validates itself when it is created, and a mistake raises a
`RecordError` that names the field.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from types import MappingProxyType
from typing import NamedTuple

from grpotop.model.terms import QuickKey, Role, Settings

Names = tuple[str, ...]


class RecordError(Exception):
    """A trainer's record has a mistake in it."""


class Knob(QuickKey):
    """A setting that grpotop reads or advises on.

    Advice prints the value if the trainer's name is unknown.
    """

    LENGTH_CAP = "the length cap"
    LEARNING_RATE = "the learning rate"
    KL_WEIGHT = "the KL coefficient"
    GROUP_SIZE = "the group size"
    REWARD_WEIGHTS = "the reward weights"
    TEMPERATURE = "the temperature"
    TOP_K = "top-k"
    TOP_P = "top-p"
    PROMPT_CAP = "the limit on a prompt's length"
    EPOCHS = "the number of epochs"
    DYNAMIC_SAMPLING = "dynamic sampling"
    GRAD_CLIP = "the gradient clipping limit"
    SAMPLER_CORRECTION = "importance-sampling correction"
    RATIO_MODE = "a correction for each token"
    MASK_TRUNCATED = "masking of cut-off answers"
    PROMPTS = "the number of prompts in a step"
    SAMPLES = "the trainer's option to dump samples"
    SAMPLE_FOLDER = "the folder for samples"
    OUTPUT_FOLDER = "the output folder"
    RUN_NAME = "the run's name"
    STEP_LIMIT = "the number of steps"
    LOG_INTERVAL = "the logging interval"
    SAVE_INTERVAL = "the checkpoint interval"
    FP16 = "half precision"
    MICRO_BATCH = "the batch size on each GPU"
    GRADIENT_CHECKPOINTING = "gradient checkpointing"
    SAMPLER_MEMORY = "the sampler's share of GPU memory"
    OFFLOAD = "offloading of the optimiser"
    COLLECTIVE_TIMEOUT = "the timeout of collective operations"
    RESUME = "the trainer's option to resume from a checkpoint"
    KEPT_CHECKPOINTS = "the number of checkpoints kept"
    SEED = "the seed"
    CHECKPOINT_FOLDER = "the folder for checkpoints"


class Phase(Enum):
    """A part of a step that trainers time."""

    GENERATION = "generation"
    REWARD = "reward"
    LOG_PROBS = "log-probabilities"
    ADVANTAGES = "advantages"
    UPDATE = "update"
    WEIGHT_SYNC = "weight sync"
    VALIDATION = "validation"
    SAVING = "saving"


class Topic(Enum):
    """A category for metrics that have no role. The value is the heading of their group in a list."""

    STALENESS = "Staleness"
    TURNS = "Turns and tools"
    FAILURES = "Failed rollouts"
    TIME = "Time by phase"


class Counts(Enum):
    """What the number before a printed dict counts."""

    STEPS = auto()
    ROLLOUTS = auto()
    """Rollouts are used as the run's steps, and the updates that follow one are put on its step."""
    UPDATES = auto()


class DictLabel(NamedTuple):
    """What a trainer prints before a dict of metrics."""

    pattern: str
    """A regular expression, whose group is the number."""
    counts: Counts = Counts.STEPS
    distinctive: bool = True
    """Whether the pattern alone identifies the line. If not, the dict must have a key with a slash."""


class ConsoleSyntax(NamedTuple):
    """Regular expressions for what a trainer prints.

    A pattern that is searched for in a whole log should begin with literal text, which makes the search fast.
    """

    pairs_label: str = ""
    """Matches the text before `name:value - name:value`. Its group is the step."""
    dict_labels: tuple[DictLabel, ...] = ()
    headings: Mapping[str, str] = MappingProxyType({})
    """Maps a pattern for the end of a heading line to a prefix for the metrics that are printed under it."""
    bar_label: str = ""
    """The description on the trainer's own progress bar, such as `Running step`."""
    settings_start: str = ""
    """Matches the start of the printed settings: a dict over many lines, or lines of `name .... value`."""
    step_limit: str = ""
    """Matches the line that announces the number of steps to train, which is its group."""
    batches_in_epoch: str = ""
    """Matches the line that announces how many batches the training data makes, which is its group."""
    finished: str = ""
    """Matches text that is printed only after the last step."""
    sample_start: str = ""
    sample_end: str = ""
    """A sample is printed as plain text between lines that begin with `sample_start` and with this."""


class Files(NamedTuple):
    """How a trainer lays its logs out on disk."""

    metrics: str = ""
    """The name of the one metrics file in an output folder."""
    launch_folder: str = ""
    """A regular expression for the folder that is made for each launch. Its parent names the run."""
    hidden_folder: str = ""
    """The name of a hidden folder that holds its runs."""
    backup: str = ""
    """A regular expression for copies of its log, which are not runs."""
    bulk_folder: str = ""
    """A regular expression for folders of weights or samples, which a search does not enter."""


class CheckpointFiles(NamedTuple):
    """How a trainer lays its checkpoints out on disk."""

    name: str = ""
    """A regular expression for a checkpoint's folder. Its group is the step."""
    name_is_common: bool = False
    """Whether other folders have such names too. If so, one in another trainer's run must hold weights."""
    counts_from_zero: bool = False
    """Whether the step in the folder's name is one less than the step that the console prints."""
    default_folder: str = ""
    """A glob for the checkpoints' folder if no setting names it, relative to the job's working folder."""
    output_suffix: str = ""
    """The suffix that turns the output folder's name into that of the checkpoints' folder."""
    twin_of_logs: bool = False
    """Whether the checkpoints' path is the logs' path with `checkpoints` in place of `logs`."""
    subfolder: str = ""
    """The subfolder of the checkpoints' folder that holds the policy's checkpoints."""
    latest_note: str = ""
    """The file beside the checkpoints to which the trainer writes the step of the latest complete one."""
    done_marker: str = ""
    """A file inside a checkpoint that shows the checkpoint to be complete."""
    remains: Names = ()
    """The files that stay in a checkpoint's folder after the trainer has deleted its weights."""
    remote_list: str = ""
    """The file that lists the checkpoints, if they are stored on a server."""


class SampleFiles(NamedTuple):
    """Where a trainer writes completions, and what it calls the columns. JSON Lines files need no glob."""

    parquet: str = ""
    """A glob in the output folder. Each file holds one step, whose number ends the file's name."""
    wandb_tables: str = ""
    """A glob among W&B's tables. Each holds one step."""
    prompt: Names = ()
    completion: Names = ()
    advantage: Names = ()
    total: Names = ()
    ground_truth: Names = ()
    group: Names = ()
    nested: Names = ()
    """Objects that hold a score for each reward function."""
    caveat: str = ""
    """What the user must do, besides setting `Knob.SAMPLES`, to get samples on disk."""
    unfiltered_folder: str = ""
    """The name of the folder that holds all its samples, where another holds only those it trained on."""
    batch_file: str = ""
    """A file that gets a line of samples whenever the trainer logs. A step's later lines are not training."""


@dataclass(frozen=True, eq=False)
class Trainer:
    """Everything that is particular to one trainer. Only the first three fields are needed."""

    name: str
    markers: tuple[str | Names, ...]
    """Metrics that show a log to be this trainer's. The names in an inner tuple count only together."""
    roles: Mapping[Role, Names]
    """The metrics that can play each role. The first that a run has wins."""
    built_on: Trainer | None = None
    """The trainer that this one forks or extends.

    A log with the markers of both is this trainer's. Roles, topics and related metrics that this record does
    not give are looked up in the other.
    """
    borrows_names_from: Trainer | None = None
    """A trainer whose markers this one logs too, although nothing else in that record applies to it."""

    # Metrics.
    ambiguous: Names = ()
    """Names in `roles` that mean other things in other logs, so `UNKNOWN_TRAINER` does not use them."""
    components: Names = ()
    """Patterns for the means of its reward functions. The `*` is the function's name."""
    related: Mapping[Role, Names] = field(default_factory=dict)
    """For each role, other metrics that are listed and drawn beside the role's own metric."""
    topics: Mapping[Topic, Names] = field(default_factory=dict)
    timers: Mapping[Phase, Names] = field(default_factory=dict)
    """For each phase, the metrics in seconds that add up to it. No timer may be nested in another."""
    counters: Names = ()
    """Metrics that only measure progress, such as the epoch."""
    not_metrics: Names = ()
    """Patterns for values that the trainer sends to a tracker but that are not training metrics."""
    not_evaluation: Names = ()
    """Training metrics whose names look like an evaluation's."""
    may_be_none: Names = ()
    """Patterns for the components that it logs as None where their function gave no score."""
    averages_rows: bool = False
    """Whether a row holds the mean reward and lengths of all the steps since the row before."""
    summed_kl: str = ""
    """The name of a KL metric that is summed over each sequence, rather than averaged over tokens."""
    kl_needs_weight: bool = False
    """Whether it has no reference model, and so no KL, while `Knob.KL_WEIGHT` is 0."""
    truncation_counts_ties: bool = False
    """Whether its truncation is really the share of answers that tie for the longest in their batch."""
    prompt_length: str = ""
    """The metric with the mean prompt length. Set it only if the length metric includes the prompt."""
    flat_group_counts: str = ""
    """A pattern for the metrics that together count the groups with equal rewards."""
    batch_spread_settings: Mapping[str, str] = field(default_factory=dict)
    """Settings and their values under which `Role.ZERO_STD` is measured over the batch, not by group."""
    penalised_spread_setting: str = ""
    """A setting that shows the KL penalty to be subtracted from each reward, so that few groups are flat."""
    reports_success_on_crash: bool = False
    """Whether the trainer closes its W&B run as successful even after a crash."""
    obvious_prefix: str = ""
    """A prefix that is left out of a metric's name where room is short."""

    # Rows.
    step_keys: Names = ()
    """The fields of a row that hold its step, the best first."""
    done_fraction: str = ""
    """A metric that reaches 1 at the last step."""
    row_wrapper: str = ""
    """The field of a JSON line that holds its metrics."""
    update_section: str = ""
    """The prefix of the metrics whose steps count optimiser updates, while the reward's count rollouts."""

    # Settings.
    settings: Names = ()
    """The settings that grpotop may keep even if they are text. None may hold a secret."""
    occasional_settings: Names = ()
    """Those `settings` that only some of a run's files record, so that a missing one is not a difference."""
    knobs: Mapping[Knob, str] = field(default_factory=dict)
    """The setting or flag that advice names for each knob. A suggested value may follow the name."""
    knob_aliases: Mapping[Knob, Names] = field(default_factory=dict)
    """Further settings in which a knob's value may be found."""
    knobs_with: Mapping[str, Mapping[Knob, str]] = field(default_factory=dict)
    """Overrides for `knobs`, keyed by a metric. They apply to a run in which that metric has a role."""
    knobs_for: Callable[[Settings], Mapping[Knob, str]] | None = None
    """Returns overrides for `knobs` from a run's settings, for names that depend on the version or engine."""
    implied_by: Mapping[str, Knob] = field(default_factory=dict)
    """Metrics that are logged only while a knob is on."""
    sampler_switch: str = ""
    """The setting that is false while the trainer's own model does the sampling."""
    on_by_default: tuple[Knob, ...] = ()
    step_limit: Callable[[Settings], int | None] | None = None
    """Computes the number of steps from the settings, if no single setting holds it."""

    # Processes and files.
    programs: Names = ()
    """The commands and modules that launch it."""
    packages: Names = ()
    """The names of its Python packages, as they appear in the paths of a traceback."""
    console: ConsoleSyntax = field(default_factory=ConsoleSyntax)
    files: Files = field(default_factory=Files)
    checkpoints: CheckpointFiles = field(default_factory=CheckpointFiles)
    samples: SampleFiles = field(default_factory=SampleFiles)

    def __post_init__(self) -> None:
        for part in (self, self.checkpoints, self.samples):
            _check_tuples(self.name, part)
        _check_markers(self)
        _check_expressions(self)

    @property
    def lineage(self) -> list[Trainer]:
        """List this trainer, and then those that it is built on."""
        if self.built_on is None:
            return [self]
        return [self, *self.built_on.lineage]

    @property
    def marker_sets(self) -> list[Names]:
        """List the markers, each as a tuple of names that a log must have together."""
        return [(marker,) if isinstance(marker, str) else marker for marker in self.markers]

    def setting_names(self, knob: Knob) -> Names:
        """List the settings in which its logs may hold a knob's value."""
        aliases = self.knob_aliases.get(knob, ())
        if knob in self.knobs:
            return (stored_name(self.knobs[knob]), *aliases)
        return aliases


def stored_name(option: str) -> str:
    """Convert a command-line option to its setting's name: `--save-interval 5` gives `save_interval`."""
    name = re.split("[ =]", option)[0]
    return name.removeprefix("--").replace("-", "_")


def matches_any(metric: str, patterns: Names) -> bool:
    return any(fnmatchcase(metric, pattern) for pattern in patterns)


def _check_tuples(trainer: str, part: Trainer | CheckpointFiles | SampleFiles) -> None:
    """Raise `RecordError` for a string in place of a tuple of names, which would be read letter by letter."""
    for name, declared_type in type(part).__annotations__.items():
        if "Names" not in str(declared_type):
            continue
        value = getattr(part, name)
        lists = value.values() if isinstance(value, Mapping) else [value]
        for names in lists:
            if not isinstance(names, tuple):
                raise RecordError(f"{trainer}: {name} takes tuples of names, such as ({names!r},)")


def _check_markers(trainer: Trainer) -> None:
    """Raise `RecordError` for a marker that is a step field. Those are removed from a log's metrics."""
    for names in trainer.marker_sets:
        for name in names:
            if name in trainer.step_keys or name in ("step", "global_step"):
                raise RecordError(
                    f"{trainer.name}: the marker {name} is a step, and a marker must be a metric"
                )


def _check_expressions(trainer: Trainer) -> None:
    """Raise `RecordError` for a regular expression that should capture a step but has no group."""
    expressions = {
        "checkpoints.name": trainer.checkpoints.name,
        "console.pairs_label": trainer.console.pairs_label,
        "console.step_limit": trainer.console.step_limit,
        "console.batches_in_epoch": trainer.console.batches_in_epoch,
    }
    for name, expression in expressions.items():
        has_capturing_group = re.search(r"\((?!\?)", expression) is not None
        if expression and not has_capturing_group:
            raise RecordError(f"{trainer.name}: {name} needs parentheses around the number")

"""The form in which a trainer is described.

Names are matched whole, never by substring, because "clip" and "KL" each have three meanings. In the name
of a metric, `*` stands for any text. A record checks itself when it is made, and a mistake raises a
`RecordError` that names the field.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from fnmatch import fnmatchcase

from grpotop.model.terms import Role, Settings

Names = tuple[str, ...]


class RecordError(Exception):
    """A trainer's record has a mistake in it."""


class Knob(Enum):
    """A setting that grpotop reads or advises on. The value stands in where its name is unknown."""

    LENGTH_CAP = "the length cap"
    LEARNING_RATE = "the learning rate"
    KL_WEIGHT = "the KL coefficient"
    GROUP_SIZE = "the group size"
    REWARD_WEIGHTS = "the reward weights"
    TEMPERATURE = "the temperature"
    UPPER_CLIP = "the upper clip bound"
    GRAD_CLIP = "the gradient clipping limit"
    LOSS_TYPE = "a loss that is not averaged per sequence"
    SAMPLER_CORRECTION = "importance-sampling correction"
    RATIO_MODE = "a correction for each token"
    MASK_TRUNCATED = "masking of cut-off answers"
    PROMPTS = "the number of prompts in a step"
    BF16 = "bfloat16"
    SAMPLES = "the trainer's option to dump samples"
    SAMPLE_FOLDER = "the folder for samples"
    OUTPUT_FOLDER = "the output folder"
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
    """What some metrics with no role are about. The value heads their group in a list."""

    STALENESS = "Staleness"
    TURNS = "Turns and tools"
    FAILURES = "Failed rollouts"
    TIME = "Time by phase"


class Counts(Enum):
    """What the number before a printed dict counts."""

    STEPS = auto()
    ROLLOUTS = auto()
    """These are the run's steps, and the updates that follow belong to them."""
    UPDATES = auto()


@dataclass(frozen=True)
class DictLabel:
    """What a trainer prints before a dict of metrics."""

    pattern: str
    """A regular expression, whose group is the number."""
    counts: Counts = Counts.STEPS
    distinctive: bool = True
    """If not, the dict must also parse, and have a name with a slash."""


@dataclass(frozen=True)
class ConsoleSyntax:
    """Regular expressions for what a trainer prints.

    Those that are searched for in all of a log begin with a literal, for speed.
    """

    pairs_label: str = ""
    """Stands before `name:value - name:value`. Its group is the step."""
    dict_labels: tuple[DictLabel, ...] = ()
    headings: Mapping[str, str] = field(default_factory=dict)
    """What ends a line that metrics follow, a while after their step. Each has a prefix for their names."""
    bar_label: str = ""
    settings_start: str = ""
    """Begins a dump of its settings: a dict over many lines, or a list of `name .... value`."""
    step_limit: str = ""
    """Its group is the number of steps to be trained."""
    finished: str = ""
    """Printed only after the last step."""
    sample_start: str = ""
    sample_end: str = ""
    """Between lines that begin with these, it prints a sample as plain text."""


@dataclass(frozen=True)
class Files:
    """How a trainer lays its logs out on disk."""

    metrics: str = ""
    """The name of the one metrics file in an output folder."""
    launch_folder: str = ""
    """A regular expression for the folder made for each launch, which says nothing without its parent."""
    hidden_folder: str = ""
    """The name of a hidden folder that holds its runs."""
    backup: str = ""
    """A regular expression for copies of its log, which are not runs."""
    bulk_folder: str = ""
    """A regular expression for folders of weights or samples, which a search does not enter."""


@dataclass(frozen=True)
class CheckpointFiles:
    """How a trainer lays its checkpoints out on disk."""

    name: str = ""
    """A regular expression for a checkpoint's folder. Its group is the step."""
    name_is_common: bool = False
    """Whether other things have such names too. In another trainer's run, it must then hold weights."""
    counts_from_zero: bool = False
    """Whether that step is one less than its console's."""
    default_folder: str = ""
    """A glob for where they are if no setting says, from the folder that the job was started in."""
    output_suffix: str = ""
    """They are in a folder named like the output folder, with this on its end."""
    twin_of_logs: bool = False
    """Whether their path is that of the logs, with `checkpoints` in place of `logs`."""
    subfolder: str = ""
    """The part of that folder which has the policy's."""
    latest_note: str = ""
    """The file beside them that gets a step once its checkpoint is whole."""
    done_marker: str = ""
    """The file inside one that is written once it is whole."""
    remains: Names = ()
    """What stays in one once the trainer has deleted its weights."""
    remote_list: str = ""
    """The file that lists them, where they are kept on a server."""


@dataclass(frozen=True)
class SampleFiles:
    """Where a trainer writes completions, and what it calls the columns. JSON Lines are found unaided."""

    parquet: str = ""
    """A glob in the output folder. Each file holds one step, which ends its name."""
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
    """What else it takes for `Knob.SAMPLES` to put samples on disk."""
    batch_file: str = ""
    """A file that gets a line whenever the trainer logs. Only a step's first line can be of training."""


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

    # Metrics.
    ambiguous: Names = ()
    """Names among its roles that mean other things elsewhere, and so are not lent to an unknown trainer."""
    components: Names = ()
    """Patterns for the means of its reward functions. The `*` is the function's name."""
    related: Mapping[Role, Names] = field(default_factory=dict)
    """Further metrics that are listed and drawn as the role's own is."""
    topics: Mapping[Topic, Names] = field(default_factory=dict)
    timers: Mapping[Phase, Names] = field(default_factory=dict)
    """Metrics in seconds, which add up to the phase. None may be timed inside another."""
    counters: Names = ()
    """Metrics that only say how far the run has got."""
    not_metrics: Names = ()
    """What it sends to a tracker for other reasons."""
    not_evaluation: Names = ()
    """Training metrics whose names look like an evaluation's."""
    summed_kl: str = ""
    """A KL that is summed over each sequence, where others are means over tokens."""
    kl_needs_weight: bool = False
    """Whether it has no reference model, and so no KL, while `Knob.KL_WEIGHT` is 0."""
    truncation_counts_ties: bool = False
    """Whether its truncation is really the share of answers that tie for the longest in their batch."""
    prompt_length: str = ""
    """The mean length of prompts, where its length metric includes them."""
    flat_group_counts: str = ""
    """A pattern for the metrics that together count the groups with equal rewards."""
    batch_spread_settings: Mapping[str, str] = field(default_factory=dict)
    """With any of these settings, its share of flat groups is taken from the spread of the whole batch."""
    penalised_spread_setting: str = ""
    """A setting of the variant that takes the KL penalty from each reward, so that hardly a group is flat."""
    reports_success_on_crash: bool = False
    """Whether it tells W&B that all went well even after a crash, as a destructor does."""
    obvious_prefix: str = ""
    """Left out of a metric's name where room is short."""

    # Rows.
    step_keys: Names = ()
    """The fields of a row that hold its step, the best first."""
    done_fraction: str = ""
    """A metric that reaches 1 at the last step."""
    row_wrapper: str = ""
    """The field of a JSON line that holds its metrics."""
    update_section: str = ""
    """Metrics with this prefix count updates, where the reward counts rollouts."""

    # Settings.
    settings: Names = ()
    """The settings that grpotop may keep even if they are text. None may hold a secret."""
    occasional_settings: Names = ()
    """Those of them that only some of a run's files tell, so that their absence means nothing."""
    knobs: Mapping[Knob, str] = field(default_factory=dict)
    """What advice calls each knob: a setting or a flag, which the value to give it may follow."""
    knob_aliases: Mapping[Knob, Names] = field(default_factory=dict)
    """Further settings in which a knob's value may be found."""
    knobs_with: Mapping[str, Mapping[Knob, str]] = field(default_factory=dict)
    """Other names that hold where the key is the metric of a role."""
    knobs_for: Callable[[Settings], Mapping[Knob, str]] | None = None
    """Gives the names that hold in a run with these settings, where they depend on its version or engine."""
    implied_by: Mapping[str, Knob] = field(default_factory=dict)
    """Metrics that are logged only while a knob is on."""
    on_by_default: tuple[Knob, ...] = ()
    step_limit: Callable[[Settings], int | None] | None = None
    """Works the number of steps out, where no one setting gives it."""
    per_sequence_losses: Names = ()
    """The values of `Knob.LOSS_TYPE` that favour long wrong answers."""

    # Processes and files.
    programs: Names = ()
    """The commands and modules that launch it."""
    packages: Names = ()
    """Its folders, as a traceback shows them."""
    console: ConsoleSyntax = field(default_factory=ConsoleSyntax)
    files: Files = Files()
    checkpoints: CheckpointFiles = CheckpointFiles()
    samples: SampleFiles = SampleFiles()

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
        """List its markers, each as the names that a log must have together."""
        return [(marker,) if isinstance(marker, str) else marker for marker in self.markers]

    def setting_names(self, knob: Knob) -> Names:
        """List the settings in which its logs may hold a knob's value."""
        aliases = self.knob_aliases.get(knob, ())
        if knob in self.knobs:
            return (stored_name(self.knobs[knob]), *aliases)
        return aliases


def stored_name(option: str) -> str:
    """Return the setting behind an option: `--save-interval 5` is stored as `save_interval`."""
    name = re.split("[ =]", option)[0]
    return name.removeprefix("--").replace("-", "_")


def matches_any(metric: str, patterns: Names) -> bool:
    return any(fnmatchcase(metric, pattern) for pattern in patterns)


def _check_tuples(trainer: str, part: Trainer | CheckpointFiles | SampleFiles) -> None:
    """Refuse a string where a tuple belongs, which would be read as one name for each letter."""
    for declared in fields(part):
        if "Names" not in str(declared.type):
            continue
        value = getattr(part, declared.name)
        lists = value.values() if isinstance(value, Mapping) else [value]
        for names in lists:
            if not isinstance(names, tuple):
                raise RecordError(f"{trainer}: {declared.name} takes tuples of names, such as ({names!r},)")


def _check_markers(trainer: Trainer) -> None:
    for names in trainer.marker_sets:
        for name in names:
            if name in trainer.step_keys or name in ("step", "global_step"):
                raise RecordError(
                    f"{trainer.name}: the marker {name} is a step, and a marker must be a metric"
                )


def _check_expressions(trainer: Trainer) -> None:
    """Refuse a regular expression for a step that has no group to hold the step."""
    expressions = {
        "checkpoints.name": trainer.checkpoints.name,
        "console.pairs_label": trainer.console.pairs_label,
        "console.step_limit": trainer.console.step_limit,
    }
    for name, expression in expressions.items():
        if expression and not re.search(r"\((?!\?)", expression):
            raise RecordError(f"{trainer.name}: {name} needs parentheses around the number")

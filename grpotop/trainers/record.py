"""The form in which a trainer is described.

A field that lists names has spaces between them. Names are matched whole, never by substring: "clip"
and "KL" each have three meanings. In a metric's name, `*` stands for any text, and `·` for a space.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from grpotop.model.terms import Role, Settings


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
    """Regular expressions. Those that are searched for in all of a log begin with a literal, for speed."""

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
    metrics: str = ""
    """Names that the one metrics file of an output folder can have."""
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
    remains: str = ""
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
    prompt: str = ""
    completion: str = ""
    advantage: str = ""
    total: str = ""
    ground_truth: str = ""
    group: str = ""
    nested: str = ""
    """Objects that hold a score for each reward function."""
    caveat: str = ""
    """What else it takes for `Knob.SAMPLES` to put samples on disk."""
    batch_file: str = ""
    """A file that gets a line whenever the trainer logs. Only a step's first line can be of training."""


@dataclass(frozen=True)
class Trainer:
    name: str
    markers: str
    """A run that has any of these metrics is this trainer's. Those joined by `+` count only together."""
    roles: Mapping[Role, str]
    """Within a role, the first name that a run has wins."""
    ambiguous: str = ""
    """Names among its roles that mean other things elsewhere, and so are not lent to an unknown trainer."""
    components: str = ""
    """Patterns whose `*` is a reward function's name."""
    related: Mapping[Role, str] = field(default_factory=dict)
    """Further metrics that are listed and drawn as the role's own is."""
    topics: Mapping[Topic, str] = field(default_factory=dict)
    timers: Mapping[Phase, str] = field(default_factory=dict)
    """Metrics in seconds, which add up to the phase. None may be timed inside another."""
    counters: str = ""
    """Metrics that only say how far the run has got."""
    not_metrics: str = ""
    """What it sends to a tracker for other reasons."""
    not_evaluation: str = ""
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
    """Metrics that together count the groups with equal rewards."""
    batch_spread_settings: Mapping[str, str] = field(default_factory=dict)
    """With any of these, its share of flat groups is taken from the spread of the whole batch."""
    penalised_spread_setting: str = ""
    """Only its variant that takes the KL penalty from each reward has this. Hardly a group is then flat."""
    reports_success_on_crash: bool = False
    """To W&B, from a destructor."""
    obvious_prefix: str = ""
    """Left out of a metric's name where room is short."""

    step_keys: str = ""
    """The fields of a row that hold its step, the best first."""
    done_fraction: str = ""
    """A metric that reaches 1 at the last step."""
    row_wrapper: str = ""
    """The field of a JSON line that holds its metrics."""
    update_section: str = ""
    """Metrics with this prefix count updates, where the reward counts rollouts."""

    settings: str = ""
    """Those that grpotop may keep. None may hold a secret."""
    occasional_settings: str = ""
    """Those of them that only some of a run's files tell, so that their absence means nothing."""
    knobs: Mapping[Knob, str] = field(default_factory=dict)
    """As advice should name them. One that is only read may have several names."""
    knobs_with: Mapping[str, Mapping[Knob, str]] = field(default_factory=dict)
    """Other names that hold where the key is the metric of a role."""
    knobs_for: Callable[[Settings], Mapping[Knob, str]] | None = None
    """Gives the names that hold in a run with these settings, where they depend on its version or engine."""
    implied_by: Mapping[str, Knob] = field(default_factory=dict)
    """Metrics that are logged only while a knob is on."""
    on_by_default: tuple[Knob, ...] = ()
    step_limit: Callable[[Settings], int | None] | None = None
    """Works the number of steps out, where no one setting gives it."""
    per_sequence_losses: str = ""
    """The values of `Knob.LOSS_TYPE` that favour long wrong answers."""
    programs: str = ""
    """The commands and modules that launch it."""
    packages: str = ""
    """Its folders, as a traceback shows them."""
    console: ConsoleSyntax = field(default_factory=ConsoleSyntax)
    files: Files = Files()
    checkpoints: CheckpointFiles = CheckpointFiles()
    samples: SampleFiles = SampleFiles()

"""Which settings bear on what a run learns, and which of them tell runs apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from grpotop.formatting import number
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.terms import Setting, Settings
from grpotop.trainers.recognition import OCCASIONAL_SETTINGS, TEXT_SETTINGS
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import FOLDERS, is_listed, names_of

# Only some kinds of file record these settings, so a run that lacks one may still have set it.
_OCCASIONAL = frozenset(OCCASIONAL_SETTINGS)
# Every file that has a run's settings records these, so a run that lacks one left it unset.
_ALWAYS_RECORDED = frozenset(TEXT_SETTINGS) - _OCCASIONAL
# This placeholder is added to a setting's values when some run left the setting unset.
_UNSET = ""
# This many digits tell apart any two values that somebody would type. It is our own choice.
_SETTING_DIGITS = 6

_SEED_SETTING = re.compile(r"(?:^|[._])(?:seeds?|random_state)$")
# These say where and when a job ran, and differ between launches of one configuration.
_LAUNCH_SETTING = re.compile(
    r"""(?:^|[._]) (?: ports? | pid | (?:job|run|trial|gpu|device|cuda|process)_(?:ids?|index|number)
                     | (?:local|global|node)_rank | timestamp | date | (?:start|launch)_time
                     | (?:created|started)_at | resume\w* | num_(?:workers|proc) | pin_memory ) $
        | ^(?:gpu|device)$ | slurm""",
    re.VERBOSE | re.IGNORECASE,
)
# These say how long a job runs, and when it logs, saves and validates.
_HOUSEKEEPING = re.compile(
    r"(?:^|[._])(?:log|logging|save|eval|test|val|hub"
    r"|max_steps|(?:train|total)_epochs|total_training_steps|timeout)(?:$|[._])"
)


@lru_cache(maxsize=4096)
def is_seed(setting: str) -> bool:
    return bool(_SEED_SETTING.search(setting))


@lru_cache(maxsize=4096)
def _is_launch_detail(setting: str) -> bool:
    """Tell whether a setting, such as a folder or a port, has no bearing on what is learnt."""
    return setting in FOLDERS or setting in names_of(Knob.RUN_NAME) or bool(_LAUNCH_SETTING.search(setting))


def bears_on_learning(setting: str) -> bool:
    """Tell whether a change to a setting at a resume could change what the next steps learn."""
    return not is_seed(setting) and not _is_launch_detail(setting) and not _HOUSEKEEPING.search(setting)


def has_settings(run: Run) -> bool:
    """Tell whether a run's configuration is known, going by its learning rate.

    A trainer state alone holds a few settings, but not those that a sweep varies.
    """
    return run_setting(run, Knob.LEARNING_RATE) is not None


def seed_settings(run: Run) -> frozenset[tuple[str, Setting]]:
    """Return the name and value of every seed in a run's settings."""
    return frozenset((name, value) for name, value in run.settings.items() if is_seed(name))


def main_settings(run: Run) -> frozenset[tuple[str, Setting]]:
    """Return the name and value of each training setting that every kind of file records."""
    settings = _training_settings(run)
    return frozenset((name, value) for name, value in settings.items() if name in _ALWAYS_RECORDED)


@remembered
def _training_settings(run: Run) -> Settings:
    """Return the settings that the seeds of one configuration must share."""
    settings = {}
    for name, value in run.settings.items():
        if not is_seed(name) and not _is_launch_detail(name):
            settings[name] = value
    return settings


def settings_conflict(run: Run, other_run: Run) -> bool:
    """Tell whether the settings of two runs show that they were configured differently."""
    settings = _training_settings(run)
    other_settings = _training_settings(other_run)
    shared_names = settings.keys() & other_settings.keys()
    if any(settings[name] != other_settings[name] for name in shared_names):
        return True
    # Each file format records different settings. So a missing setting shows a difference only if both runs
    # were read from the same formats.
    are_both_known = has_settings(run) and has_settings(other_run)
    if not are_both_known or _source_formats(run) != _source_formats(other_run):
        return False
    return _lacks_a_setting_of(settings, other_settings) or _lacks_a_setting_of(other_settings, settings)


def _source_formats(run: Run) -> frozenset[str]:
    return frozenset(source.format for source in run.sources)


def _lacks_a_setting_of(settings: Settings, other_settings: Settings) -> bool:
    """Tell whether `settings` lacks one of `other_settings`, although it records that setting's section.

    For example, lacking `actor.optim.lr` counts only if `settings` has some other `actor.optim.*`.
    """
    missing_names = other_settings.keys() - settings.keys() - _OCCASIONAL
    if not missing_names:
        return False
    recorded_sections = set(map(_section_of, settings))
    return any(_section_of(name) in recorded_sections for name in missing_names)


def _section_of(setting: str) -> str:
    """Return the part of a dotted name before its last dot: `actor.optim` for `actor.optim.lr`."""
    return setting.rpartition(".")[0]


def differing_settings(runs: Sequence[Run]) -> list[str]:
    """List the settings that differ between some runs, the most informative first.

    The learning rate comes first and seeds come last. Folders, ports and the like are left out.
    """
    values_by_name: dict[str, set[Setting]] = defaultdict(set)
    run_counts: Counter[str] = Counter()
    for run in runs:
        run_counts.update(run.settings.keys())
        for name, value in run.settings.items():
            values_by_name[name].add(value)
    for name in _unset_in_some(runs, run_counts):
        values_by_name[name].add(_UNSET)

    differing = [name for name, values in values_by_name.items() if len(values) > 1]
    if not differing:
        return []
    learning_rates = _learning_rate_names(runs)
    extra_names = runs[0].extra_settings  # They come from config.toml, so every run has the same.

    def order(name: str) -> tuple[object, ...]:
        # False sorts before True. Ties go to the setting that more runs have, and then that has more values.
        return (
            is_seed(name),
            name not in learning_rates,
            not is_listed(name, extra_names),
            -run_counts[name],
            -len(values_by_name[name]),
            name,
        )

    return sorted((name for name in differing if not _is_launch_detail(name)), key=order)


def _unset_in_some(runs: Sequence[Run], run_counts: Counter[str]) -> list[str]:
    """List the settings that some run must have left unset. `run_counts` says how many runs have each."""
    configured = [run for run in runs if has_settings(run)]
    trainers = {run.roles.trainer for run in configured}
    if len(trainers) != 1:
        return []  # A run of another trainer lacks a setting because that trainer has no such thing.
    missing = [name for name, run_count in run_counts.items() if run_count < len(configured)]
    have_same_formats = len(set(map(_source_formats, configured))) == 1
    if have_same_formats:
        return [name for name in missing if name not in _OCCASIONAL]
    return [name for name in missing if name in _ALWAYS_RECORDED]


def _learning_rate_names(runs: Sequence[Run]) -> set[str]:
    names: set[str] = set()
    for trainer in set(map(trainer_of, runs)):
        names.update(names_of(Knob.LEARNING_RATE, trainer))
    return names


def setting_text(value: Setting | None) -> str:
    """Write a setting's value for a table, with `?` for one that is unknown."""
    if value is None:
        return "?"
    if isinstance(value, tuple):
        return ", ".join(map(setting_text, value))
    if isinstance(value, float):
        return number(value, _SETTING_DIGITS)
    return str(value)

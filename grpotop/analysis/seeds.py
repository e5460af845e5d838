"""Which runs are seeds of one configuration, and which settings tell runs apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from string import digits

from grpotop.collecting import grouped_by
from grpotop.formatting import number
from grpotop.interpret.trainer import run_setting
from grpotop.interpret.vocabulary import EPOCH
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.terms import Setting, Settings
from grpotop.trainers.recognition import OCCASIONAL_SETTINGS, TEXT_SETTINGS
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import FOLDERS, is_listed, names_of, short_name

_RATES = frozenset(names_of(Knob.LEARNING_RATE))
_OCCASIONAL = frozenset(OCCASIONAL_SETTINGS)
_ALWAYS_RECORDED = frozenset(TEXT_SETTINGS) - _OCCASIONAL
"""Any file that has a run's settings has these, so a run that lacks one had left it unset."""
_SEED_SETTING = re.compile(r"(?:^|[._])(?:seeds?|random_state)$")
# These say where and when a job ran, and differ between launches of one configuration.
_LAUNCH_SETTING = re.compile(
    r"""(?:^|[._]) (?: ports? | pid | (?:job|run|trial|gpu|device|cuda|process)_(?:ids?|index|number)
                     | (?:local|global|node)_rank | timestamp | date | (?:start|launch)_time
                     | (?:created|started)_at | resume\w* | num_(?:workers|proc) | pin_memory ) $
        | ^(?:gpu|device)$ | slurm""",
    re.VERBOSE | re.IGNORECASE,
)
_WORD_OF_A_LAUNCH = re.compile(r"(?:gpu|cuda|node|host)\d*|resumed?|re(?:run|try|start)\d*|cont(?:inued)?")
# A job's number, unless it is round like a size; a hash or a tracker's id; a count of launches.
_WORD_LIKE_AN_ID = re.compile(r"\d{6,}(?<!000)|(?=.*\d.*[a-z])(?=.*[a-z].*\d)\w{7,}|(?:run|job|trial|v)\d+")
_SEED_IN_NAME = re.compile(r"[-_. /,]?seed[-_=: ]?\d+(?![\d.]\d)|[-_./]s(\d{1,5})(?=$|[-_/])", re.IGNORECASE)
_TIME_IN_NAME = re.compile(r"[-_./]20\d\d-?\d\d-?\d\d[-_T]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?Z?(?!\d)")


@lru_cache(maxsize=4096)
def is_seed(name: str) -> bool:
    return bool(_SEED_SETTING.search(name))


@lru_cache(maxsize=4096)
def _is_of_the_launch(name: str) -> bool:
    """Say whether a setting, such as a folder or a port, has no bearing on what is learnt."""
    return name in FOLDERS or bool(_LAUNCH_SETTING.search(name))


def has_settings(run: Run) -> bool:
    """A trainer state holds a few, but not those that a sweep varies."""
    return run_setting(run, Knob.LEARNING_RATE) is not None


def name_without_seed(run: Run) -> str:
    """Remove the seed from a run's name, and with it the time of that seed's launch."""
    name, seeds = _SEED_IN_NAME.subn("", run.name)
    if seeds:
        name = _TIME_IN_NAME.sub("", name)
    return name.strip("-_./") or "seeds"


def reward_functions(run: Run) -> frozenset[str]:
    components = run.roles.components.items()
    return frozenset(name for name, metric in components if not metric.startswith(DERIVED_PREFIX))


def seed_groups(runs: Iterable[Run]) -> list[list[Run]]:
    groups = []
    for alike in grouped_by(_configuration, runs):
        compatible: list[list[Run]] = []
        for run in sorted(alike, key=lambda run: -len(run.settings)):
            home = next((group for group in compatible if not _conflict(run, group[0])), None)
            if home:
                home.append(run)
            else:
                compatible.append([run])
        for candidates in compatible:
            for repeats in _with_distinct_seeds(candidates):
                groups += _split_by_name(repeats)
    return [sorted(group, key=lambda run: run.name) for group in groups]


def differing_settings(runs: Sequence[Run]) -> list[str]:
    """The learning rate first, then those with the most values, and the seed last. Folders are left out."""
    values: dict[str, set[Setting]] = defaultdict(set)
    holders: Counter[str] = Counter()
    for run in runs:
        holders.update(run.settings.keys())
        for name, value in run.settings.items():
            values[name].add(value)
    known = [run for run in runs if has_settings(run)]
    may_be_unset = len({run.roles.trainer for run in known}) == 1  # Trainers differ in what they have.
    have_like_files = len(set(map(_kinds_of_file, known))) == 1
    for name in values:
        would_be_recorded = name in _ALWAYS_RECORDED or (have_like_files and name not in _OCCASIONAL)
        if may_be_unset and would_be_recorded and holders[name] < len(known):
            values[name].add("")

    def order(name: str) -> tuple[object, ...]:
        return (
            is_seed(name),
            name not in _RATES,
            not is_listed(name, runs[0].extra_settings),
            -holders[name],
            -len(values[name]),
            name,
        )

    return sorted(
        (name for name in values if len(values[name]) > 1 and not _is_of_the_launch(name)), key=order
    )


def setting_text(value: Setting | None) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(setting_text, value))
    return "?" if value is None else number(value, 6) if isinstance(value, float) else str(value)


def _configuration(run: Run) -> Hashable:
    if not has_settings(run):
        return (name_without_seed(run),)
    return frozenset(pair for pair in _training_settings(run).items() if pair[0] in _ALWAYS_RECORDED)


@remembered
def _training_settings(run: Run) -> dict[str, Setting]:
    """Return the settings that the seeds of one configuration must share."""
    return {
        name: one for name, one in run.settings.items() if not is_seed(name) and not _is_of_the_launch(name)
    }


def _kinds_of_file(run: Run) -> frozenset[str]:
    return frozenset(source.format for source in run.sources)


def _conflict(one: Run, other: Run) -> bool:
    """Whether anything that both tell shows another model, other data or other rewards."""
    mine, theirs = _training_settings(one), _training_settings(other)
    if any(mine[name] != theirs[name] for name in mine.keys() & theirs.keys()):
        return True
    # Each kind of file records different settings. Among like files, one that is missing was left unset.
    are_recorded_alike = has_settings(one) and _kinds_of_file(one) == _kinds_of_file(other)
    if are_recorded_alike and (_unset_in(mine, theirs) or _unset_in(theirs, mine)):
        return True
    for names_in in (reward_functions, lambda run: set(run.roles.validation)):
        if names_in(one) and names_in(other) and names_in(one) != names_in(other):
            return True
    return _epochs_differ(one, other)


def _unset_in(settings: Settings, others: Settings) -> bool:
    """Say whether one of the others is missing from a section that these settings do record."""
    sections = {name.rpartition(".")[0] for name in settings}
    missing = others.keys() - settings.keys() - _OCCASIONAL
    return any(name.rpartition(".")[0] in sections for name in missing)


def _epochs_differ(one: Run, other: Run) -> bool:
    """The size of the data shows in how far a step gets through an epoch. Some logs keep two decimals."""
    mine, theirs = (run.metrics.get(EPOCH) for run in (one, other))
    if not mine or not theirs:
        return False
    step = min(mine.last_step, theirs.last_step)
    epochs = [epoch for series in (mine, theirs) if (epoch := series.at(step)) is not None]
    slack = 0.0051 if any(epoch == round(epoch, 2) for epoch in epochs) else 0
    return len(epochs) == 2 and abs(epochs[0] - epochs[1]) > slack + 0.002 * max(epochs)


def _seed(run: Run) -> Hashable:
    return frozenset(pair for pair in run.settings.items() if is_seed(pair[0]))


def _with_distinct_seeds(runs: list[Run]) -> list[list[Run]]:
    """Runs with the same seed differ in something that is not recorded, such as code. Names then decide."""
    if not any(map(_seed, runs)):  # Nothing shows that they are repeats, unless they are numbered as such.
        return _by_name(runs, lambda run: name_without_seed(run).rstrip(digits))
    if len(set(map(_seed, runs))) == len(runs):
        return [runs]
    by_name = _by_name(runs, name_without_seed)
    by_seed = grouped_by(_seed, (group[0] for group in by_name if len(group) == 1))
    distinct = [group[0] for group in by_seed if len(group) == 1]
    alone = [[run] for group in by_seed if len(group) > 1 for run in group]
    return [group for group in (*(one for one in by_name if len(one) > 1), distinct, *alone) if group]


def _split_by_name(runs: list[Run]) -> list[list[Run]]:
    """Part runs whose names give a seed and differ in something else, which their settings do not record.

    Names with no seed in them, such as those that a tracker makes up, say nothing.
    """
    if not any(_SEED_IN_NAME.search(run.name) for run in runs):
        return [runs]
    words_of = {run: _words_of_name(run) for run in runs}
    holders = Counter(word for words in words_of.values() for word in set(words))
    # An id that several runs share, such as a commit, is part of their configuration.
    ids = {word for word, amount in holders.items() if amount == 1 and _WORD_LIKE_AN_ID.fullmatch(word)}
    names = {run: tuple(word for word in words if word not in ids) for run, words in words_of.items()}
    seeded_names = {names[run] for run in runs if _SEED_IN_NAME.search(run.name)}
    return grouped_by(lambda run: names[run] if names[run] in seeded_names else None, runs)


def _words_of_name(run: Run) -> list[str]:
    """Split a run's name, less its seed and whatever says where or how often it was launched."""
    name = _SEED_IN_NAME.sub("", _TIME_IN_NAME.sub("", run.name))
    name = re.sub(r"(?:^|(?<=/))\d{1,3}(?=_|$)", "", name)  # Hydra numbers the jobs of a sweep.
    words = re.findall(r"[^-_/,\s]+", name.lower())
    return [word for word in words if not _WORD_OF_A_LAUNCH.fullmatch(word)]


def _by_name(runs: list[Run], shared_name: Callable[[Run], str]) -> list[list[Run]]:
    groups = []
    for alike in grouped_by(shared_name, runs):
        groups += [alike] if _names_are_of_seeds(alike) else [[run] for run in alike]
    return groups


def _names_are_of_seeds(runs: list[Run]) -> bool:
    """Not if two are launches of one seed, or if `s500` and `s1024` are more likely steps or sizes."""
    if len({_TIME_IN_NAME.sub("", run.name) for run in runs}) < len(runs):
        return False
    numbers = [int(found) for run in runs for found in _SEED_IN_NAME.findall(run.name) if found]
    return not numbers or not all(one >= 100 and (one % 10 == 0 or one.bit_count() == 1) for one in numbers)


def labels_of(lines: Sequence[Sequence[Run]]) -> tuple[str, list[str]]:
    """What tells some runs, or groups of seeds, apart: the names of a few settings, and the values of each.

    Where settings do not, the first is empty and the labels are the runs' names.
    """
    leads, has_groups = [runs[0] for runs in lines], any(len(runs) > 1 for runs in lines)
    names = [name for name in differing_settings(leads) if not (has_groups and is_seed(name))]
    labels = [", ".join(setting_text(run.settings.get(name)) for name in names) for run in leads]
    if not (0 < len(names) <= 3 and all(map(has_settings, leads)) and len(set(labels)) == len(labels)):
        names, labels = [], [name_without_seed(runs[0]) if len(runs) > 1 else runs[0].name for runs in lines]
    counts = (f" ({len(runs)} seeds)" if len(runs) > 1 else "" for runs in lines)
    return ", ".join(map(short_name, names)), [
        label + seeds for label, seeds in zip(labels, counts, strict=True)
    ]

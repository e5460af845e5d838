"""What the names of runs say about their seeds and their configurations."""

import re
from collections import Counter
from collections.abc import Sequence

from grpotop.collecting import grouped_by
from grpotop.model.run import Run

# A seed is written as in `x_seed1`, or in short as in `x_s42`. The group holds the short form's number.
_SEED = re.compile(r"[-_. /,]?seed[-_=: ]?\d+(?![\d.]\d)|[-_./]s(\d{1,5})(?=$|[-_/])", re.IGNORECASE)
_LAUNCH_TIME = re.compile(r"[-_./]20\d\d-?\d\d-?\d\d[-_T]?\d\d[-_:]?\d\d(?:[-_:]?\d\d)?Z?(?!\d)")
# Hydra numbers the jobs of a sweep, as in `sweep/3_lr=0.01`.
_HYDRA_JOB_NUMBER = re.compile(r"(?:^|(?<=/))\d{1,3}(?=_|$)")
_WORD = re.compile(r"[^-_/,\s]+")
# These words say where a job ran, or that it was launched again.
_LAUNCH_WORD = re.compile(r"(?:gpu|cuda|node|host)\d*|resumed?|re(?:run|try|start)\d*|cont(?:inued)?")
_ID_WORD = re.compile(
    r"""\d{6,}(?<!000)                          # A job's number, unless it is round like a size.
      | (?=.*\d.*[a-z])(?=.*[a-z].*\d)\w{7,}    # A hash, or a tracker's id.
      | (?:run|job|trial|v)\d+                  # A count of launches.""",
    re.VERBOSE,
)
# A number below this is taken for a seed even if it is round, as in `x_s10`. It is our own choice.
_SMALLEST_SIZE = 100


def name_without_seed(run: Run) -> str:
    """Remove the seed from a run's name, so that `lr3e-6_seed1` becomes `lr3e-6`.

    If the name has a seed, any launch time is removed too. If nothing is left, return "seeds".
    """
    name = run.found_name
    if _has_seed_in_name(run):
        name = _LAUNCH_TIME.sub("", _SEED.sub("", name))
    return name.strip("-_./") or "seeds"


def _has_seed_in_name(run: Run) -> bool:
    return bool(_SEED.search(run.found_name))


def can_be_seeds(runs: Sequence[Run]) -> bool:
    """Tell whether runs with similar names can be different seeds of one configuration.

    They cannot if two names differ only by the time of launch. Nor can they if every number that looks like a
    short seed is more likely a step or a size, as in `x_s500` and `x_s1024`.
    """
    names_without_times = {_LAUNCH_TIME.sub("", run.found_name) for run in runs}
    if len(names_without_times) < len(runs):
        return False
    short_seeds = []
    for run in runs:
        short_seeds += [int(digits) for digits in _SEED.findall(run.found_name) if digits]
    if not short_seeds:
        return True
    return not all(map(_looks_like_a_size, short_seeds))


def _looks_like_a_size(number: int) -> bool:
    is_round = number % 10 == 0
    is_power_of_two = number.bit_count() == 1
    return number >= _SMALLEST_SIZE and (is_round or is_power_of_two)


def split_by_name(runs: list[Run]) -> list[list[Run]]:
    """Split a group of runs whose names show a difference that their settings do not record.

    For example, `base_seed1`, `base_seed2` and `fix_seed1` become a `base` group and a `fix` group. A run
    named just `base` joins the first. All other runs with no seed in their names form one more group, because
    a name such as a tracker's `brisk-lake-7` says nothing about the configuration.
    """
    seeded_runs = [run for run in runs if _has_seed_in_name(run)]
    if not seeded_runs:
        return [runs]
    words_by_run = _configuration_words(runs)
    seeded_configurations = {words_by_run[run] for run in seeded_runs}

    def configuration(run: Run) -> tuple[str, ...] | None:
        words = words_by_run[run]
        if words in seeded_configurations:
            return words
        return None  # All the runs whose names say nothing share this key, and so stay together.

    return grouped_by(configuration, runs)


def _configuration_words(runs: Sequence[Run]) -> dict[Run, tuple[str, ...]]:
    """Return, for each run, the words of its name that may describe its configuration.

    A word that looks like an id is dropped if only one run has it, since it identifies that launch. An id
    that several runs share, such as a commit hash, is kept.
    """
    words_by_run = {run: _words_of(run.found_name) for run in runs}
    run_counts: Counter[str] = Counter()
    for words in words_by_run.values():
        run_counts.update(set(words))
    launch_ids = {word for word in run_counts if run_counts[word] == 1 and _ID_WORD.fullmatch(word)}

    kept_words = {}
    for run, words in words_by_run.items():
        kept_words[run] = tuple(word for word in words if word not in launch_ids)
    return kept_words


def _words_of(name: str) -> list[str]:
    """Split a run's name into lower-case words, without its seed or the time and place of its launch."""
    for pattern in (_LAUNCH_TIME, _SEED, _HYDRA_JOB_NUMBER):
        name = pattern.sub("", name)
    return [word for word in _WORD.findall(name.lower()) if not _LAUNCH_WORD.fullmatch(word)]

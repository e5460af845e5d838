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
# A smaller number is a likely seed even if it is round. It is our own choice.
_SMALLEST_SIZE = 100


def name_without_seed(run: Run) -> str:
    """Remove the seed from a run's name, and with it the time of that seed's launch."""
    name = run.name
    if _names_a_seed(run):
        name = _LAUNCH_TIME.sub("", _SEED.sub("", name))
    return name.strip("-_./") or "seeds"


def _names_a_seed(run: Run) -> bool:
    return bool(_SEED.search(run.name))


def can_be_seeds(runs: Sequence[Run]) -> bool:
    """Tell whether runs with like names can be different seeds.

    They cannot if two names differ only by the time of launch, or if what looks like a seed in each is more
    likely a step or a size, as in `x_s500` and `x_s1024`.
    """
    names_without_times = {_LAUNCH_TIME.sub("", run.name) for run in runs}
    if len(names_without_times) < len(runs):
        return False
    short_seeds = []
    for run in runs:
        short_seeds += [int(digits) for digits in _SEED.findall(run.name) if digits]
    if not short_seeds:
        return True
    return not all(map(_looks_like_a_size, short_seeds))


def _looks_like_a_size(number: int) -> bool:
    is_round = number % 10 == 0
    is_power_of_two = number.bit_count() == 1
    return number >= _SMALLEST_SIZE and (is_round or is_power_of_two)


def split_by_name(runs: list[Run]) -> list[list[Run]]:
    """Part runs whose names give a seed and differ in something else, which their settings do not record.

    Names with no seed in them, such as those that a tracker makes up, say nothing. Those runs stay together,
    except that `x` joins `x_seed2`.
    """
    seeded_runs = [run for run in runs if _names_a_seed(run)]
    if not seeded_runs:
        return [runs]
    words_by_run = _configuration_words(runs)
    seeded_configurations = {words_by_run[run] for run in seeded_runs}

    def configuration(run: Run) -> tuple[str, ...] | None:
        words = words_by_run[run]
        return words if words in seeded_configurations else None

    return grouped_by(configuration, runs)


def _configuration_words(runs: Sequence[Run]) -> dict[Run, tuple[str, ...]]:
    """Return the words of each run's name that may describe its configuration.

    An id that only one run has is of its launch. One that several share, such as a commit, is kept.
    """
    words_by_run = {run: _words_of(run.name) for run in runs}
    run_counts: Counter[str] = Counter()
    for words in words_by_run.values():
        run_counts.update(set(words))
    launch_ids = {word for word in run_counts if run_counts[word] == 1 and _ID_WORD.fullmatch(word)}

    kept_words = {}
    for run, words in words_by_run.items():
        kept_words[run] = tuple(word for word in words if word not in launch_ids)
    return kept_words


def _words_of(name: str) -> list[str]:
    """Split a run's name into words, less its seed and whatever says when or where it was launched."""
    for pattern in (_LAUNCH_TIME, _SEED, _HYDRA_JOB_NUMBER):
        name = pattern.sub("", name)
    return [word for word in _WORD.findall(name.lower()) if not _LAUNCH_WORD.fullmatch(word)]

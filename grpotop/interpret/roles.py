"""Matches a run's metric names against the trainers' records."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

from grpotop.interpret.role_guesses import is_statistic, original_name, with_guesses
from grpotop.interpret.vocabulary import is_chart_band
from grpotop.model.run import Roles
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.trainers import DEFAULT_TRAINER, TRAINERS, listed
from grpotop.trainers.hugging_face import EVAL_PREFIX
from grpotop.trainers.record import Trainer

# Names that fit a component's pattern: spreads, totals, and the scores of preference trainers.
_NOT_COMPONENTS = frozenset(
    {"std", "group_std", "min", "max", "mean", "overall", "chosen", "rejected", "margins", "accuracies"}
)
_AMBIGUOUS = listed(lambda trainer: trainer.ambiguous)
CustomRoles = tuple[tuple[str, str], ...]
"""Pairs of a role's name in lower case, or `component`, and a metric pattern."""


def assign_roles(metrics: Mapping[str, Series], custom: CustomRoles = ()) -> Roles:
    """The user's roles come first, then the trainers' records, and then guesses."""
    return with_guesses(_recorded_roles(tuple(metrics), custom), metrics)


@lru_cache(maxsize=256)
def _recorded_roles(metrics: tuple[str, ...], custom: CustomRoles) -> Roles:
    """The run's own trainer is asked first. Forks mix names, so the others fill the gaps."""
    spellings = _spellings(metrics)
    trainer = next((known for known in TRAINERS if _has_marker(known, spellings)), None)
    names = _names_by_role(trainer, spellings, custom)
    component_patterns = (trainer or DEFAULT_TRAINER).components
    components = _components(component_patterns, spellings)
    for key, pattern in custom:
        if key == "component":
            components.update(_components(pattern, spellings, whole=True))
    validation = _validation_sets(trainer, spellings, custom)
    if validation:
        names[Role.EVAL_REWARD] = next(iter(validation.values()))
    else:
        names.pop(Role.EVAL_REWARD, None)
    if Role.EVAL_REWARD in names and Role.REWARD not in names:
        # Some runs log their rewards and lengths in eval rows only.
        evaluated = {name.removeprefix(EVAL_PREFIX): name for name in metrics if name.startswith(EVAL_PREFIX)}
        fallback = _names_by_role(trainer, evaluated, ())
        names = {Role.REWARD: names.pop(Role.EVAL_REWARD), **fallback, **names}
        components = components or _components(component_patterns, evaluated)
    return Roles(trainer.name if trainer else None, names, components, validation)


@lru_cache(maxsize=256)
def metrics_named(patterns: str, metrics: tuple[str, ...]) -> list[str]:
    """Those that fit any of a record's patterns."""
    return list(dict.fromkeys(name for name, _ in _matches(patterns, _spellings(metrics))))


def _has_marker(trainer: Trainer, spellings: Mapping[str, str]) -> bool:
    markers = (marker.split("+") for marker in trainer.markers.split())
    return any(all(any(_match(pattern, spellings)) for pattern in patterns) for patterns in markers)


@lru_cache(maxsize=16)
def _spellings(metrics: tuple[str, ...]) -> dict[str, str]:
    """Each metric under its own name, and under the name it had before an export or a wrapper changed it."""
    spellings = {name: name for name in metrics}
    for name in metrics:
        if not is_chart_band(name):
            original = original_name(name)
            for spelling in (
                original,
                original.removeprefix("train/"),
                original.removeprefix("metrics/"),
                original.lower(),
                original.replace(" ", "·"),
            ):
                spellings.setdefault(spelling, name)
    return spellings


def _patterns(role: Role, trainer: Trainer | None, custom: CustomRoles) -> list[str]:
    own = [pattern for key, pattern in custom if key == role.name.lower()]
    borrowed = (
        pattern
        for other in (DEFAULT_TRAINER, *TRAINERS)
        for pattern in other.roles.get(role, "").split()
        if "*" not in pattern and (trainer or pattern not in _AMBIGUOUS)
    )
    return [*own, *(trainer.roles.get(role, "").split() if trainer else ()), *borrowed]


def _names_by_role(
    trainer: Trainer | None, spellings: Mapping[str, str], custom: CustomRoles
) -> dict[Role, str]:
    """Where a pattern fits several names, their order must not matter: W&B keeps none."""
    names = {}
    for role in Role:
        for pattern in _patterns(role, trainer, custom):
            if found := [name for name, _ in _match(pattern, spellings)]:
                names[role] = min(found, key=lambda name: (name.count("/"), name))
                break
    return names


def _validation_sets(
    trainer: Trainer | None, spellings: Mapping[str, str], custom: CustomRoles
) -> dict[str, str]:
    """In the order of the patterns, and then of the alphabet. A set is named by a pattern's first `*`."""
    sets: dict[str, str] = {}
    configured = {pattern for _, pattern in custom}
    for pattern in _patterns(Role.EVAL_REWARD, trainer, custom):
        for metric, name in sorted(_match(pattern, spellings, star=0)):
            name = name if "*" in pattern else original_name(metric)
            if metric not in sets.values() and (pattern in configured or not is_statistic(name)):
                sets.setdefault(name, metric)
    return sets


def _components(patterns: str, spellings: Mapping[str, str], *, whole: bool = False) -> dict[str, str]:
    components: dict[str, str] = {}
    for name, short in _match(patterns, spellings) if whole else _matches(patterns, spellings):
        if name not in components.values() and (whole or short.rpartition("/")[2] not in _NOT_COMPONENTS):
            components.setdefault(short, name)
    return components


def _matches(patterns: str, spellings: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for pattern in patterns.split():
        yield from _match(pattern, spellings)


def _match(pattern: str, spellings: Mapping[str, str], star: int = -1) -> Iterator[tuple[str, str]]:
    """Each metric that fits, with the text of one `*` of the pattern, or else its last part."""
    if "*" in pattern:
        matches = filter(None, map(_expression(pattern).fullmatch, spellings))
        yield from ((spellings[match[0]], match.groups()[star]) for match in matches)
    # Home-made tables often have underscores for slashes.
    elif name := spellings.get(pattern) or spellings.get(pattern.replace("/", "_")):
        yield name, pattern.rpartition("/")[2]


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    # `eval_*_reward` names an eval set, and must not reach into `eval_rewards/x_reward`.
    wildcard = "([^/]+)" if "_*_" in pattern else "(.+)"
    return re.compile(wildcard.join(map(re.escape, pattern.split("*"))))

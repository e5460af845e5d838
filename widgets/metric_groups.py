"""The order in which a run's metrics are listed, and the headings that they stand under."""

from collections import Counter
from collections.abc import Sequence

from grpotop.analysis.trend import constant_value
from grpotop.interpret.trainer import related_role, topic_of, trainer_named
from grpotop.memo import remembered
from grpotop.model.run import Roles, Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.terms import Role
from grpotop.trainers.record import Topic

_REWARD_ROLES = (Role.REWARD, Role.EVAL_REWARD, Role.REWARD_STD, Role.ZERO_STD)
_ROLES_BY_HEADING = {
    "Signal": (
        Role.MIXED,
        Role.ALL_WRONG,
        Role.ALL_RIGHT,
        Role.REWARD_MIN,
        Role.REWARD_MAX,
        Role.ADVANTAGE_MIN,
        Role.ADVANTAGE_MAX,
        Role.ADVANTAGE_STD,
    ),
    "Lengths": (
        Role.LENGTH,
        Role.TRUNCATION,
        Role.LENGTH_MIN,
        Role.LENGTH_MAX,
        Role.TERMINATED,
        Role.TERMINATED_MIN,
        Role.TERMINATED_MAX,
        Role.PROMPT_LENGTH_MAX,
        Role.PROMPT_TRUNCATION,
    ),
    "Text": (Role.REPETITION, Role.TOKEN_SOUP, Role.OTHER_SCRIPT, Role.DUPLICATES),
    "Policy": (
        Role.CLIP,
        Role.CLIP_LOW,
        Role.CLIP_HIGH,
        Role.KL,
        Role.ENTROPY,
        Role.GRAD_NORM,
        Role.LOSS,
        Role.LEARNING_RATE,
    ),
    "Sampler": (Role.LOGP_GAP, Role.PROB_GAP, Role.SAMPLER_KL, Role.SAMPLING_RATIO),
    "Throughput": (Role.STEP_TIME, Role.TOKENS, Role.HOST_MEMORY, Role.GPU_MEMORY),
}
_EXTREME_LENGTH_ROLES = (Role.LENGTH_MIN, Role.LENGTH_MAX, Role.TERMINATED_MIN, Role.TERMINATED_MAX)
_OTHER = "Other"


def group_metrics(metrics: Sequence[str], roles: Roles) -> dict[str, list[str]]:
    """Group metrics under headings, first by meaning and then by the prefix of their names.

    A metric that fits several headings goes under the first of them.
    """
    ungrouped = set(metrics)
    groups = {}
    for heading, candidates in _groups_by_meaning(metrics, roles).items():
        members = [metric for metric in dict.fromkeys(candidates) if metric in ungrouped]
        if members:
            groups[heading] = members
            ungrouped.difference_update(members)
    return groups | _groups_by_section(sorted(ungrouped))


def _groups_by_meaning(metrics: Sequence[str], roles: Roles) -> dict[str, list[str]]:
    """Return the metrics that fit each known heading. A metric may fit several."""
    derived = [metric for metric in metrics if metric.startswith(DERIVED_PREFIX)]
    groups = {
        "Rewards": _metrics_with_roles(_REWARD_ROLES, metrics, roles),
        "Components": list(roles.components.values()),
    }
    # Metrics derived from samples have their own heading, so they are left out of these groups.
    for heading, wanted_roles in _ROLES_BY_HEADING.items():
        candidates = _metrics_with_roles(wanted_roles, metrics, roles)
        groups[heading] = [metric for metric in candidates if metric not in derived]
    groups["Derived from samples"] = derived
    groups["Evaluation"] = sorted(roles.evaluations)
    trainer = trainer_named(roles.trainer)
    for topic in Topic:
        groups[topic.value] = sorted(metric for metric in metrics if topic_of(metric, trainer) is topic)
    return groups


def _metrics_with_roles(wanted_roles: Sequence[Role], metrics: Sequence[str], roles: Roles) -> list[str]:
    """Return the metrics that have these roles, and then those that are only related to them."""
    exact_matches = [roles.names[role] for role in wanted_roles if role in roles.names]
    trainer = trainer_named(roles.trainer)
    related = sorted(metric for metric in metrics if related_role(metric, trainer) in wanted_roles)
    return exact_matches + related


def _groups_by_section(metrics: Sequence[str]) -> dict[str, list[str]]:
    """Group metrics by the first section of their names, such as `perf/`.

    A metric with no section, or alone in its section, goes under `Other` at the end.
    """
    section_sizes = Counter(map(_section, metrics))
    groups: dict[str, list[str]] = {}
    others = []
    for metric in metrics:
        section = _section(metric)
        if section and section_sizes[section] > 1:
            groups.setdefault(section, []).append(metric)
        else:
            others.append(metric)
    if others:
        groups[_OTHER] = others
    return groups


def _section(metric: str) -> str:
    """Return the `perf/` of `perf/mfu/actor`, or an empty string for a name that has no slash."""
    return metric[: metric.find("/") + 1]


@remembered
def minor_metrics(run: Run) -> set[str]:
    """Collect the metrics that are seldom worth a look: constants, and the shortest and longest lengths.

    A reward is never among them, because one that stays constant is news.
    """
    roles = run.roles
    minor = {metric for metric, series in run.metrics.items() if constant_value(series) is not None}
    minor.update(roles.names[role] for role in _EXTREME_LENGTH_ROLES if role in roles.names)
    return minor - {roles.names.get(Role.REWARD), *roles.components.values()}

"""Each metric's title, colour and unit."""

from dataclasses import dataclass, replace

from grpotop.analysis.summary import ZERO_CLIP
from grpotop.model.run import Run
from grpotop.model.sample import PATTERN_PREFIX
from grpotop.model.terms import Role
from grpotop.trainers import related_role
from grpotop.widgets.panels.breakdown import COMPONENT_COLOUR


@dataclass(frozen=True)
class MetricStyle:
    title: str
    colour: int
    label: str = ""
    """In a legend, beside related lines."""
    as_percent: bool = False
    if_all_zero: str = ""


_NO_CLIP = "normal with one update a batch"
ROLE_STYLES = {
    Role.REWARD: MetricStyle("Reward", 0, "train"),
    Role.EVAL_REWARD: MetricStyle("Eval reward", 1, "eval"),
    Role.REWARD_STD: MetricStyle("Reward spread", 6),
    Role.ZERO_STD: MetricStyle("Zero-variance groups", 3, as_percent=True),
    Role.REWARD_MIN: MetricStyle("Lowest reward", 2, "min"),
    Role.REWARD_MAX: MetricStyle("Highest reward", 3, "max"),
    Role.ADVANTAGE_MIN: MetricStyle("Lowest advantage", 2, "min"),
    Role.ADVANTAGE_MAX: MetricStyle("Highest advantage", 3, "max"),
    Role.ADVANTAGE_STD: MetricStyle("Advantage spread", 6),
    Role.ALL_WRONG: MetricStyle("All-wrong groups", 5, "all wrong", as_percent=True),
    Role.ALL_RIGHT: MetricStyle("All-right groups", 2, "all right", as_percent=True),
    Role.MIXED: MetricStyle("Mixed groups", 0, "mixed", as_percent=True),
    Role.LENGTH: MetricStyle("Length", 1, "mean"),
    Role.LENGTH_MIN: MetricStyle("Shortest", 2, "min"),
    Role.LENGTH_MAX: MetricStyle("Longest", 3, "max"),
    Role.TERMINATED: MetricStyle("Terminated length", 1, "mean"),
    Role.TERMINATED_MIN: MetricStyle("Shortest terminated", 2, "min"),
    Role.TERMINATED_MAX: MetricStyle("Longest terminated", 3, "max"),
    Role.TRUNCATION: MetricStyle("Truncated", 5, as_percent=True, if_all_zero="no completion hit the cap"),
    Role.REPETITION: MetricStyle("Repeated text", 5, as_percent=True),
    Role.TOKEN_SOUP: MetricStyle("Token soup", 5, as_percent=True),
    Role.OTHER_SCRIPT: MetricStyle("Another script", 5, as_percent=True),
    Role.DUPLICATES: MetricStyle("Duplicates in a group", 5, as_percent=True),
    Role.CLIP: MetricStyle("Policy clip", 3, "both", as_percent=True, if_all_zero=_NO_CLIP),
    Role.CLIP_LOW: MetricStyle("Clipped low", 0, "low", as_percent=True, if_all_zero=_NO_CLIP),
    Role.CLIP_HIGH: MetricStyle("Clipped high", 1, "high", as_percent=True, if_all_zero=_NO_CLIP),
    Role.KL: MetricStyle("KL", 6),
    Role.ENTROPY: MetricStyle("Entropy", 4),
    Role.GRAD_NORM: MetricStyle("Grad norm", 2),
    Role.LOSS: MetricStyle("Loss", 0),
    Role.LEARNING_RATE: MetricStyle("Learning rate", 7),
    Role.LOGP_GAP: MetricStyle("Sampler log-prob gap", 5),
    Role.PROB_GAP: MetricStyle("Sampler prob gap", 5),
    Role.SAMPLER_KL: MetricStyle("Sampler KL", 5),
    Role.SAMPLING_RATIO: MetricStyle("Sampling ratio", 1),
    Role.STEP_TIME: MetricStyle("Step time", 7),
    Role.TOKENS: MetricStyle("Tokens", 7),
}


def style_of(run: Run, metric: str) -> MetricStyle:
    if role := run.roles.role_of(metric):
        style = ROLE_STYLES[role]
        if style.if_all_zero == _NO_CLIP and not any(ZERO_CLIP in remark for remark in run.health.normal):
            return replace(style, if_all_zero="")
        return style
    if metric.startswith(PATTERN_PREFIX):
        return MetricStyle(metric, 4, as_percent=True)
    derived = {name: role for role, name in run.samples.roles.items()} if run.samples else {}
    if role := derived.get(metric) or related_role(metric):
        return MetricStyle(metric, ROLE_STYLES[role].colour, as_percent=ROLE_STYLES[role].as_percent)
    return MetricStyle(metric, COMPONENT_COLOUR if metric in run.roles.components.values() else 0)

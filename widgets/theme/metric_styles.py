"""Each metric's title, colour and unit."""

from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.summary import ZERO_CLIP
from grpotop.interpret.trainer import related_role, trainer_of
from grpotop.model.audit import Question
from grpotop.model.run import Run
from grpotop.model.sample import PATTERN_PREFIX
from grpotop.model.terms import Role
from grpotop.widgets.theme.palette import LineColour

COMPONENT_COLOUR = LineColour.GREEN


class MetricStyle(Struct, frozen=True):
    """How a metric is shown, wherever it appears."""

    title: str
    colour: int
    label: str = ""
    """Its short name in a legend, beside related lines."""
    as_percent: bool = False
    if_all_zero: str = ""
    """The explanation to show if every value is 0."""


_ZERO_CLIP_REMARK = "normal with one update a batch"
ROLE_STYLES = {
    Role.REWARD: MetricStyle("Reward", LineColour.BLUE, "train"),
    Role.EVAL_REWARD: MetricStyle("Eval reward", LineColour.ORANGE, "eval"),
    Role.REWARD_STD: MetricStyle("Reward spread", LineColour.VIOLET),
    Role.ZERO_STD: MetricStyle("Zero-variance groups", LineColour.PINK, as_percent=True),
    Role.REWARD_MIN: MetricStyle("Lowest reward", LineColour.GREEN, "min"),
    Role.REWARD_MAX: MetricStyle("Highest reward", LineColour.PINK, "max"),
    Role.ADVANTAGE_MIN: MetricStyle("Lowest advantage", LineColour.GREEN, "min"),
    Role.ADVANTAGE_MAX: MetricStyle("Highest advantage", LineColour.PINK, "max"),
    Role.ADVANTAGE_STD: MetricStyle("Advantage spread", LineColour.VIOLET),
    Role.ALL_WRONG: MetricStyle("All-wrong groups", LineColour.RED, "all wrong", as_percent=True),
    Role.ALL_RIGHT: MetricStyle("All-right groups", LineColour.GREEN, "all right", as_percent=True),
    Role.MIXED: MetricStyle("Mixed groups", LineColour.BLUE, "mixed", as_percent=True),
    Role.LENGTH: MetricStyle("Length", LineColour.ORANGE, "mean"),
    Role.LENGTH_MIN: MetricStyle("Shortest", LineColour.GREEN, "min"),
    Role.LENGTH_MAX: MetricStyle("Longest", LineColour.PINK, "max"),
    Role.TERMINATED: MetricStyle("Terminated length", LineColour.ORANGE, "mean"),
    Role.TERMINATED_MIN: MetricStyle("Shortest terminated", LineColour.GREEN, "min"),
    Role.TERMINATED_MAX: MetricStyle("Longest terminated", LineColour.PINK, "max"),
    Role.TRUNCATION: MetricStyle(
        "Truncated", LineColour.RED, as_percent=True, if_all_zero="no completion hit the cap"
    ),
    Role.PROMPT_LENGTH_MAX: MetricStyle("Longest prompt", LineColour.PINK),
    Role.PROMPT_TRUNCATION: MetricStyle("Prompts at the longest", LineColour.RED, as_percent=True),
    Role.REPETITION: MetricStyle("Repeated text", LineColour.RED, as_percent=True),
    Role.TOKEN_SOUP: MetricStyle("Token soup", LineColour.RED, as_percent=True),
    Role.OTHER_SCRIPT: MetricStyle("Another script", LineColour.RED, as_percent=True),
    Role.DUPLICATES: MetricStyle("Duplicates in a group", LineColour.RED, as_percent=True),
    Role.CLIP: MetricStyle(
        "Policy clip", LineColour.PINK, "both", as_percent=True, if_all_zero=_ZERO_CLIP_REMARK
    ),
    Role.CLIP_LOW: MetricStyle(
        "Clipped low", LineColour.BLUE, "low", as_percent=True, if_all_zero=_ZERO_CLIP_REMARK
    ),
    Role.CLIP_HIGH: MetricStyle(
        "Clipped high", LineColour.ORANGE, "high", as_percent=True, if_all_zero=_ZERO_CLIP_REMARK
    ),
    Role.KL: MetricStyle("KL", LineColour.VIOLET),
    Role.ENTROPY: MetricStyle("Entropy", LineColour.YELLOW),
    Role.GRAD_NORM: MetricStyle("Grad norm", LineColour.GREEN),
    Role.LOSS: MetricStyle("Loss", LineColour.BLUE),
    Role.LEARNING_RATE: MetricStyle("Learning rate", LineColour.GREY),
    Role.LOGP_GAP: MetricStyle("Sampler log-prob gap", LineColour.RED),
    Role.PROB_GAP: MetricStyle("Sampler prob gap", LineColour.RED),
    Role.SAMPLER_KL: MetricStyle("Sampler KL", LineColour.RED),
    Role.SAMPLING_RATIO: MetricStyle("Sampling ratio", LineColour.ORANGE),
    Role.STEP_TIME: MetricStyle("Step time", LineColour.GREY),
    Role.HOST_MEMORY: MetricStyle("Host memory", LineColour.GREY),
    Role.GPU_MEMORY: MetricStyle("GPU memory", LineColour.GREY),
    Role.TOKENS: MetricStyle("Tokens", LineColour.GREY),
}


_AUDIT_TITLES = {question.metric: question.title for question in Question}


def style_of(run: Run, metric: str) -> MetricStyle:
    """Choose the style of a run's metric. Most metrics without a role have their name as their title."""
    role = run.roles.role_of(metric)
    if role:
        return _style_of_role(run, role)
    if metric.startswith(PATTERN_PREFIX):
        return MetricStyle(metric, LineColour.YELLOW, as_percent=True)
    if metric in _AUDIT_TITLES:
        return MetricStyle(_AUDIT_TITLES[metric], LineColour.RED, as_percent=True)
    similar_role = _role_in_samples(run, metric) or related_role(metric, trainer_of(run))
    if similar_role:
        similar = ROLE_STYLES[similar_role]
        return MetricStyle(metric, similar.colour, as_percent=similar.as_percent)
    if metric in run.roles.components.values():
        return MetricStyle(metric, COMPONENT_COLOUR)
    return MetricStyle(metric, LineColour.BLUE)


def _style_of_role(run: Run, role: Role) -> MetricStyle:
    """Return a role's style.

    The remark that a clip ratio of 0 is normal is kept only if the health checks confirmed that for this run.
    """
    style = ROLE_STYLES[role]
    if style.if_all_zero != _ZERO_CLIP_REMARK:
        return style
    is_normal = any(ZERO_CLIP in remark for remark in run.health.normal)
    return style if is_normal else replace(style, if_all_zero="")


def _role_in_samples(run: Run, metric: str) -> Role | None:
    """Return the role of a metric that was derived from the run's samples."""
    if not run.samples:
        return None
    roles_by_metric = {name: role for role, name in run.samples.roles.items()}
    return roles_by_metric.get(metric)

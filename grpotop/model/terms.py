"""The terms in which trainers are described. The callback needs them, so they do not load numpy."""

from collections.abc import Mapping
from enum import Enum, auto

Setting = bool | int | float | str | tuple[float, ...]
Settings = Mapping[str, Setting]


class Role(Enum):
    """What a metric means, whatever its trainer calls it."""

    REWARD = auto()
    EVAL_REWARD = auto()
    REWARD_STD = auto()
    REWARD_MIN = auto()
    REWARD_MAX = auto()
    ADVANTAGE_MIN = auto()
    ADVANTAGE_MAX = auto()
    ADVANTAGE_STD = auto()
    ZERO_STD = auto()
    ALL_WRONG = auto()
    ALL_RIGHT = auto()
    MIXED = auto()
    LENGTH = auto()
    LENGTH_MIN = auto()
    LENGTH_MAX = auto()
    TERMINATED = auto()
    TERMINATED_MIN = auto()
    TERMINATED_MAX = auto()
    TRUNCATION = auto()
    REPETITION = auto()
    TOKEN_SOUP = auto()
    OTHER_SCRIPT = auto()
    DUPLICATES = auto()
    CLIP = auto()
    CLIP_LOW = auto()
    CLIP_HIGH = auto()
    KL = auto()
    ENTROPY = auto()
    GRAD_NORM = auto()
    LOSS = auto()
    LEARNING_RATE = auto()
    LOGP_GAP = auto()
    PROB_GAP = auto()
    SAMPLER_KL = auto()
    SAMPLING_RATIO = auto()
    STEP_TIME = auto()
    TOKENS = auto()

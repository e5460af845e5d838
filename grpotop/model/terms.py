"""The types that trainers' records use. The callback imports this module, so it must not load numpy."""

from collections.abc import Mapping
from enum import Enum, auto

Setting = bool | int | float | str | tuple[float, ...]
Settings = Mapping[str, Setting]


class QuickKey(Enum):
    """An enum whose members are often keys of a dict. `Enum` itself hashes them in Python, which is slow."""

    __hash__ = object.__hash__


class Role(QuickKey):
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
    """The share of groups whose rewards are all equal, and which so give no gradient."""
    ALL_WRONG = auto()
    ALL_RIGHT = auto()
    MIXED = auto()
    """The share of groups that are neither all wrong nor all right."""
    LENGTH = auto()
    LENGTH_MIN = auto()
    LENGTH_MAX = auto()
    TERMINATED = auto()
    """The mean length of the completions that ended before the length cap."""
    TERMINATED_MIN = auto()
    TERMINATED_MAX = auto()
    TRUNCATION = auto()
    """The share of completions that were cut off at the length cap."""
    PROMPT_LENGTH_MAX = auto()
    PROMPT_TRUNCATION = auto()
    """The share of prompts that are as long as the longest in their batch."""
    REPETITION = auto()
    TOKEN_SOUP = auto()
    OTHER_SCRIPT = auto()
    DUPLICATES = auto()
    CLIP = auto()
    """The share of tokens whose update was limited by PPO's clipping."""
    CLIP_LOW = auto()
    CLIP_HIGH = auto()
    KL = auto()
    """The KL divergence of the policy from the reference model."""
    ENTROPY = auto()
    GRAD_NORM = auto()
    LOSS = auto()
    LEARNING_RATE = auto()
    LOGP_GAP = auto()
    """The mean difference between the sampler's and the trainer's log-probabilities for the same tokens."""
    PROB_GAP = auto()
    SAMPLER_KL = auto()
    SAMPLING_RATIO = auto()
    STEP_TIME = auto()
    HOST_MEMORY = auto()
    GPU_MEMORY = auto()
    TOKENS = auto()
    """A count of tokens, either for one step or as a running total."""

"""What the x axis of a chart measures."""

from enum import Enum


class XUnit(Enum):
    STEPS = "steps"
    TIME = "time"
    TOKENS = "tokens"

"""The panels that show how the rewards and the lengths of the selected run's samples are spread."""

from grpotop.model.audit import Distribution
from grpotop.tui.view_data import ViewData
from grpotop.widgets.panels.distribution import DistributionPanel

_REWARD_COLOUR = 0
_LENGTH_COLOUR = 1


def reward_distribution(data: ViewData) -> DistributionPanel | None:
    summary = data.run.samples
    return _panel("Rewards", summary.rewards, _REWARD_COLOUR, data) if summary else None


def length_distribution(data: ViewData) -> DistributionPanel | None:
    summary = data.run.samples
    return _panel("Lengths in characters", summary.lengths, _LENGTH_COLOUR, data) if summary else None


def _panel(title: str, distribution: Distribution, colour: int, data: ViewData) -> DistributionPanel | None:
    if not len(distribution):
        return None
    options = data.options
    return DistributionPanel(
        title, distribution, options.first_step, options.last_step, data.choices.cursor, colour
    )

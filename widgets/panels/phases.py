"""The phases of a step, as rows ranked by their share of its time."""

from msgspec import Struct
from rich.segment import Segment

from grpotop.analysis.timing import Timing, shares_text
from grpotop.formatting import duration, number
from grpotop.widgets.cells import FRAME_CELLS, Line, framed, span
from grpotop.widgets.theme.glyphs import meter
from grpotop.widgets.theme.palette import Palette

_NAME_CELLS = 19
_SHARE_CELLS = 5
_NUMBER_CELLS = 9
_MOST_METER_CELLS = 60
_METER_MARGIN = 3  # There are two spaces before a meter, and one after it.
_HEADING = (
    f" {'':{_NAME_CELLS}}{'share':>{_SHARE_CELLS}}{'s/step':>{_NUMBER_CELLS}}{'longest':>{_NUMBER_CELLS}}"
)
_DIGITS = 3
# A phase with a smaller share would be shown as 0%, and is left out.
_LEAST_SHARE = 0.005
# Our own choice. From ten minutes on, a time reads better in minutes and hours.
_LEAST_SECONDS_AS_DURATION = 600


class PhasesPanel(Struct, frozen=True, eq=False):
    """A table of where the time went between two steps."""

    timing: Timing
    first_step: int
    last_step: int

    @property
    def shares(self) -> dict[str, float]:
        """Return the share of each phase that is large enough to show."""
        shares = self.timing.shares(self.first_step, self.last_step)
        return {name: share for name, share in shares.items() if share >= _LEAST_SHARE}

    @property
    def height(self) -> int:
        """Return the height that shows the heading and every phase."""
        return FRAME_CELLS + 1 + len(self.shares)

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        shares = self.shares
        spare_cells = width - FRAME_CELLS - len(_HEADING) - _METER_MARGIN
        meter_cells = max(0, min(_MOST_METER_CELLS, spare_cells))
        body: list[Line] = [[Segment(_HEADING, palette.quiet)]]
        for index, (phase, share) in enumerate(shares.items()):
            colour = palette.line(index)
            row = [
                Segment(f" {phase:{_NAME_CELLS}}", palette.ink(colour)),
                Segment(f"{share:>{_SHARE_CELLS}.0%}", palette.strong),
                Segment(f"{self._mean_and_longest(phase)}  ", palette.plain),
                *meter(share, meter_cells, colour, palette),
            ]
            body.append(row)
        title = [span(shares_text(shares) or "No times in these steps", palette.strong)]
        bottom = [span(self._remark(), palette.quiet)]
        return framed(body, (width, height), palette, title, bottom=bottom, active=active)

    def _mean_and_longest(self, phase: str) -> str:
        """Format a phase's mean and longest time over the steps in view, as two aligned columns."""
        timing = self.timing
        in_view = (timing.steps >= self.first_step) & (timing.steps <= self.last_step)
        mean = number(timing.parts[phase][in_view].mean(), _DIGITS)
        longest = _seconds_text(timing.longest(phase, in_view))
        return mean.rjust(_NUMBER_CELLS) + longest.rjust(_NUMBER_CELLS)

    def _remark(self) -> str:
        """Return a caveat about how the shares were measured, or an empty string if there is none."""
        timing = self.timing
        if timing.overlaps:
            return " Phases run at once here, so these are shares of their sum "
        if not timing.has_phases:
            return " The log does not time the phases of a step "
        if not timing.has_step_timer and not timing.between_steps.any():
            return " No whole step is timed, so what lies between phases is unknown "
        return ""


def _seconds_text(seconds: float) -> str:
    if seconds < _LEAST_SECONDS_AS_DURATION:
        return f"{number(seconds, _DIGITS)}s"
    return duration(seconds)

"""The phases of a step as ranked rows."""

from dataclasses import dataclass

from rich.segment import Segment

from grpotop.analysis.timing import Timing, shares_text
from grpotop.formatting import duration, number
from grpotop.widgets.cells import Line, framed, span
from grpotop.widgets.theme.glyphs import meter
from grpotop.widgets.theme.palette import Palette

_NAME_CELLS, _NUMBER_CELLS = 19, 9
_LEAST_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class PhasesPanel:
    timing: Timing
    first_step: int
    last_step: int

    @property
    def shares(self) -> dict[str, float]:
        shares = self.timing.shares(self.first_step, self.last_step)
        return {name: share for name, share in shares.items() if share >= _LEAST_SHARE}

    @property
    def height(self) -> int:
        return len(self.shares) + 3

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        timing, shares = self.timing, self.shares
        inside = (timing.steps >= self.first_step) & (timing.steps <= self.last_step)
        heading = f" {'':{_NAME_CELLS}}{'share':>5}{'s/step':>{_NUMBER_CELLS}}{'longest':>{_NUMBER_CELLS}}"
        body: list[Line] = [[Segment(heading, palette.quiet)]]
        for colour, (name, share) in enumerate(shares.items()):
            mean, longest = number(timing.parts[name][inside].mean(), 3), timing.longest(name, inside)
            figures = mean.rjust(_NUMBER_CELLS) + _seconds_text(longest).rjust(_NUMBER_CELLS)
            body.append(
                [
                    Segment(f" {name:{_NAME_CELLS}}", palette.ink(palette.line(colour))),
                    Segment(f"{share:>5.0%}", palette.strong),
                    Segment(f"{figures}  ", palette.plain),
                    *meter(share, max(0, min(60, width - len(heading) - 5)), palette.line(colour), palette),
                ]
            )
        title = [span(shares_text(shares) or "No times in these steps", palette.strong)]
        return framed(
            body, (width, height), palette, title, bottom=[span(self._remark, palette.quiet)], active=active
        )

    @property
    def _remark(self) -> str:
        if self.timing.overlaps:
            return " Phases run at once here, so these are shares of their sum "
        if not self.timing.has_phases:
            return " The log does not time the phases of a step "
        return (
            ""
            if self.timing.has_step_timer or self.timing.between_steps.any()
            else " No whole step is timed, so what lies between phases is unknown "
        )


def _seconds_text(seconds: float) -> str:
    return f"{number(seconds, 3)}s" if seconds < 600 else duration(seconds)

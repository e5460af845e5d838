"""Which of a console's progress bars is the trainer's."""

from grpotop.formats.console.lines import BarLine
from grpotop.formats.console.steps import BarLife, Moment

_MAX_BARS = 32


class Bars:
    """Data loaders, evaluations and the script's own loops all draw bars. Each is known by its total."""

    def __init__(self) -> None:
        self.last_drawn: BarLife | None = None
        self.trainers: BarLife | None = None
        self._by_total: dict[int, BarLife] = {}
        self._barless = BarLife()

    def knows(self, total: int) -> bool:
        return total in self._by_total

    def draw(
        self, bar: BarLine, *, after_blank: bool, dicts_since_blank: int, announced_total: object
    ) -> None:
        launch = self._continued_by(bar)
        is_new = launch is None
        launch = self.last_drawn = launch or self._begin(bar.total)
        launch.draw(Moment(bar.step, bar.elapsed_seconds), bar.seconds_per_step, first=is_new)
        if after_blank and not is_new:
            launch.mark(around_lone_dict=dicts_since_blank == 1)
        is_best_guess = bar.total == announced_total and not (self.trainers and self.trainers.marked)
        if launch.marked or bar.labelled or is_best_guess:
            self.trainers = launch

    def launch_for_dict(self) -> BarLife:
        trainers, drawn = self.trainers, self.last_drawn
        if trainers and (trainers.marked or trainers is drawn):
            return trainers
        if drawn and drawn.now.step < drawn.total:
            return drawn
        return trainers or self._barless

    def _continued_by(self, bar: BarLine) -> BarLife | None:
        # Another loop's bar may have the trainer's total, but not its step and its elapsed time as well.
        trainers = self.trainers
        if trainers and trainers.total == bar.total:
            now = trainers.now
            if bar.step >= now.step and bar.elapsed_seconds >= now.elapsed_seconds > 0:
                return trainers
        launch = self._by_total.get(bar.total)
        return launch if launch and bar.step >= launch.now.step else None

    def _begin(self, total: int) -> BarLife:
        if len(self._by_total) > _MAX_BARS:
            self._by_total = {self.trainers.total: self.trainers} if self.trainers else {}
        self._by_total[total] = BarLife(total)
        return self._by_total[total]

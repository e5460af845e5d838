"""Loads the samples of a step or two, to be read."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from grpotop.analysis.comparison.measures import reward_functions
from grpotop.analysis.reward_weights import reward_weights
from grpotop.errors import UnreadableError
from grpotop.files import cause
from grpotop.follow.slices import Slices, Work, completed
from grpotop.interpret.trainer import run_setting
from grpotop.limits import MAX_DUMP_BYTES
from grpotop.model.run import Run
from grpotop.model.sample import Sample, SamplePage, SampleRequest
from grpotop.model.terms import Role
from grpotop.samples.caveats import is_only_evaluated, why_not_training
from grpotop.samples.finding.dumps import DumpFinder
from grpotop.samples.groups import group_key, with_advantages
from grpotop.samples.reading.dump import Dump, DumpKind
from grpotop.samples.reading.row_batches import TOO_LARGE
from grpotop.samples.reading.rows import Scoring, as_sample, training_rows
from grpotop.trainers.record import Knob

_SHOWN_BYTES = 48 << 20  # Of one step. Our own choice, to bound memory.


def scoring_of(run: Run) -> Scoring:
    logged = reward_functions(run)
    fitted, given = reward_weights(run) if logged else None, run_setting(run, Knob.REWARD_WEIGHTS)
    weights = (fitted.by_name if fitted and fitted.add_up else {}).items()
    return Scoring(
        components=tuple(sorted(logged)),
        weights=tuple((name, 1.0 if weight is None else float(f"{weight:.3g}")) for name, weight in weights),
        listed_weights=given if isinstance(given, tuple) else (),
    )


def samples_in(dump: Dump, scoring: Scoring) -> Iterator[tuple[list[Sample], int]]:
    """In batches, each with the bytes that have been unpacked so far."""
    total = 0
    for rows, size in dump.rows():
        if (total := total + size) > MAX_DUMP_BYTES:
            raise UnreadableError(TOO_LARGE)
        yield [as_sample(row, scoring) for row in training_rows(rows)], total


def caveat(run: Run, step: int, dump: Dump) -> str:
    """Say why a step's dump does not hold that step's training samples, if it does not."""
    if dump.kind is DumpKind.PARQUET:
        return why_not_training(run, step)
    if dump.kind is DumpKind.LOGGED_BATCHES and is_only_evaluated(run, step):
        return "Only an evaluation was logged at this step, so these are its samples."
    return ""


def may_be_repeat(run: Run, step: int, dump: Dump) -> bool:
    """Whether a batch that equals the one before is that one again. A logged reward shows a new one."""
    return dump.is_written_at_each_log and run.series(Role.REWARD).at(step) is None


class Samples:
    """A front end's thread sets `request`, and the monitor's sets `other_runs`."""

    path = Path("samples")

    def __init__(self) -> None:
        self.request: tuple[Run, SampleRequest] | None = None
        self.other_runs: Collection[Path] = ()
        self.result: tuple[SamplePage, ...] = ()
        self._finder = DumpFinder()
        self._loaded: dict[tuple[Dump, int | None, Scoring], SamplePage] = {}
        self._slices = Slices()
        self._begun: tuple[str, SampleRequest] | None = None

    def poll(self) -> bool:
        request = self.request
        if not request:
            self._loaded, self._slices, self.result = {}, Slices(), ()
            return False
        run, wanted = request
        if self._begun != (run.key, wanted) or not self._slices.is_busy:
            self._begun = run.key, wanted
            self._slices.begin(self._answer(run, wanted))
        return self._slices.advance()

    def _answer(self, run: Run, request: SampleRequest) -> Work[None]:
        nothing = SamplePage(run.key, request)
        try:
            dumps = self._finder.find(run, self.other_runs)
        except (OSError, UnreadableError) as error:
            self._publish((replace(nothing, trouble=cause(error)),))
            return
        pages = []
        for step in request.steps:
            pages.append((yield from self._page(run, dumps, step, nothing)))
        shown = {page.step for page in pages}
        self._loaded = {key: page for key, page in self._loaded.items() if page.step in shown}
        self._publish(tuple(pages))

    def _publish(self, pages: tuple[SamplePage, ...]) -> None:
        if pages != self.result:
            self.result = pages

    def _page(
        self, run: Run, dumps: dict[int, Dump], step: int | None, nothing: SamplePage
    ) -> Work[SamplePage]:
        """At or nearest to `step`, or the newest. An unreadable step yields to its neighbour."""
        wanted, trouble, scoring = max(dumps, default=0) if step is None else step, None, scoring_of(run)
        for found in sorted(dumps, key=lambda other: (abs(other - wanted), other))[:2]:
            key = dumps[found], nothing.request.group_key, scoring
            try:
                if key not in self._loaded:
                    self._loaded[key] = yield from _loaded(*key, replace(nothing, step=found), _SHOWN_BYTES)
            except (OSError, UnreadableError) as error:
                trouble = trouble or f"step {found}: {cause(error)}; trying again"
            else:
                page = replace(self._loaded[key], run_key=run.key, request=nothing.request, trouble=trouble)
                return replace(page, caveat=caveat(run, found, dumps[found]) or page.caveat)
        return replace(nothing, trouble=trouble)


def every_page(
    run: Run, other_runs: Collection[Path], first: int | None, last: int | None
) -> Iterator[SamplePage]:
    """Steps that do not hold their own training samples are left out, unless one alone is asked for."""
    scoring, before = scoring_of(run), None
    for step, dump in DumpFinder().find(run, other_runs).items():
        page = SamplePage(run.key, SampleRequest((step,)), step, caveat=caveat(run, step, dump))
        is_wanted = (first is None or step >= first) and (last is None or step <= last)
        if is_wanted and (not page.caveat or first == last == step):
            try:
                page = completed(_loaded(dump, None, scoring, page, MAX_DUMP_BYTES))
            except (OSError, UnreadableError) as error:
                page = replace(page, trouble=f"step {step}: {cause(error)}")
            texts = [(sample.prompt, sample.completion) for sample in page.samples]
            if texts != before or not may_be_repeat(run, step, dump) or page.trouble:
                yield page
            before = texts


def _loaded(
    dump: Dump, wanted_group: int | None, scoring: Scoring, page: SamplePage, most_bytes: int
) -> Work[SamplePage]:
    samples: list[Sample] = []
    for batch, size in samples_in(dump, scoring):
        samples += [one for one in batch if wanted_group is None or group_key(one.group) == wanted_group]
        if size > most_bytes and wanted_group is None:
            page = replace(
                page, caveat=f"This step is larger than {most_bytes >> 20} MB, and only its start is shown."
            )
            break
        yield
    has_none = bool(samples) and all(sample.advantage is None for sample in samples)
    samples = with_advantages(samples) if has_none else samples
    return replace(page, samples=tuple(samples), path=dump.parts[0].path, computed_advantages=has_none)

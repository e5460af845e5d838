"""Loads the samples of individual steps as pages, for display or export."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.files import cause
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work, completed
from grpotop.limits import MAX_DUMP_BYTES
from grpotop.model.audit import Showing
from grpotop.model.run import Run
from grpotop.model.sample import Sample, SamplePage, SampleRequest
from grpotop.samples.audit.step import indices_showing
from grpotop.samples.finding.dumps import DumpFinder
from grpotop.samples.groups import group_key, with_advantages
from grpotop.samples.reading.batch import SampleBatch
from grpotop.samples.reading.dump import Dump
from grpotop.samples.reading.rows import Scoring
from grpotop.samples.run_dumps import batches_in, caveat, may_be_repeat, scoring_of
from grpotop.samples.step_table import StepTableBuilder

# The values of the thresholds below are our own choice.

# This bounds the memory that one step on screen takes.
_MOST_BYTES_SHOWN = 48 << 20
_STEPS_TRIED = 2  # The newest dump may be half written, and then the one before it is shown.


class _Selection(Struct, frozen=True):
    """Which samples to read, and how to score them."""

    dump: Dump
    scoring: Scoring
    group_key: int | None = None
    """If set, only the samples of that prompt are kept."""
    showing: Showing | None = None


class PageLoader(OnDemand[RunRequest[SampleRequest], tuple[SamplePage, ...]]):
    """A source whose `result` holds a page of samples for each requested step."""

    def __init__(self) -> None:
        super().__init__(Path("samples"), ())
        self._finder = DumpFinder()
        self._cache: dict[_Selection, SamplePage] = {}

    def _update_result(self, request: RunRequest[SampleRequest]) -> Work[None]:
        """Load a page for each requested step, and drop the cached pages of all other steps."""
        try:
            dumps = self._finder.find(request.run, request.other_runs)
        except (OSError, UnreadableError) as error:
            self._publish((SamplePage(request.run_key, request.wanted, trouble=cause(error)),))
            return
        pages = []
        for step in request.wanted.steps:
            page = yield from self._load_nearest_page(step, dumps, request)
            pages.append(page)
        shown_steps = {page.step for page in pages}
        self._cache = {
            selection: page
            for selection, page in self._cache.items()
            if page.step in shown_steps and selection.showing == request.wanted.showing
        }
        self._publish(tuple(pages))

    def _release(self) -> None:
        self._cache = {}
        self._publish(())

    def _publish(self, pages: tuple[SamplePage, ...]) -> None:
        if pages != self.result:
            self.result = pages

    def _load_nearest_page(
        self, wanted_step: int | None, dumps: Mapping[int, Dump], request: RunRequest[SampleRequest]
    ) -> Work[SamplePage]:
        """Load the step that is nearest to the wanted one. If that cannot be read, load the next nearest."""
        scoring = scoring_of(request.run)
        trouble = None
        for step in _nearest_first(dumps, wanted_step)[:_STEPS_TRIED]:
            selection = _Selection(dumps[step], scoring, request.wanted.group_key, request.wanted.showing)
            empty_page = SamplePage(request.run_key, request.wanted, step)
            try:
                page = yield from self._cached_page(empty_page, selection)
            except (OSError, UnreadableError) as error:
                trouble = trouble or f"step {step}: {cause(error)}; trying again"
            else:
                step_caveat = caveat(request.run, step, dumps[step])
                return replace(page, trouble=trouble, caveat=step_caveat or page.caveat)
        return SamplePage(request.run_key, request.wanted, trouble=trouble)

    def _cached_page(self, empty_page: SamplePage, selection: _Selection) -> Work[SamplePage]:
        """Return `empty_page` filled with its samples, reading them only if they are not cached."""
        if selection not in self._cache:
            self._cache[selection] = yield from _read_page(empty_page, selection, _MOST_BYTES_SHOWN)
        return replace(self._cache[selection], run_key=empty_page.run_key, request=empty_page.request)


def every_page(
    run: Run, other_runs: Collection[Path], first: int | None, last: int | None
) -> Iterator[SamplePage]:
    """Yield a page of samples for each step from `first` to `last`. A bound of None means no limit.

    A step whose dump holds evaluation samples or repeats the previous batch is skipped, unless it is the only
    step requested.
    """
    scoring = scoring_of(run)
    is_one_step = first is not None and first == last
    previous_texts = None
    for step, dump in DumpFinder().find(run, other_runs).items():
        if not _is_between(step, first, last):
            continue
        page = SamplePage(run.key, SampleRequest((step,)), step, caveat=caveat(run, step, dump))
        if page.caveat and not is_one_step:
            continue
        page = _read_page_or_error(page, _Selection(dump, scoring))
        texts = [(sample.prompt, sample.completion) for sample in page.samples]
        is_repeat = texts == previous_texts and may_be_repeat(run, step, dump)
        previous_texts = texts
        if page.trouble or not is_repeat:
            yield page


def _is_between(step: int, first: int | None, last: int | None) -> bool:
    if first is not None and step < first:
        return False
    return last is None or step <= last


def _nearest_first(steps: Collection[int], wanted_step: int | None) -> list[int]:
    """Sort steps by distance from `wanted_step`, the earlier first in a tie. None means newest first."""
    if wanted_step is None:
        return sorted(steps, reverse=True)
    return sorted(steps, key=lambda step: (abs(step - wanted_step), step))


def _read_page_or_error(empty_page: SamplePage, selection: _Selection) -> SamplePage:
    """Read a whole page without pausing. If that fails, return an empty page with the error."""
    try:
        return completed(_read_page(empty_page, selection, MAX_DUMP_BYTES))
    except (OSError, UnreadableError) as error:
        return replace(empty_page, trouble=f"step {empty_page.step}: {cause(error)}")


def _read_page(page: SamplePage, selection: _Selection, most_bytes: int) -> Work[SamplePage]:
    """Return `page` filled with the selected samples, computing advantages if the dump has none.

    Reading stops after about `most_bytes`. That limit does not apply when only one prompt is selected, since
    few samples are then kept.
    """
    samples: list[Sample] = []
    is_full = False
    is_cut_short = False
    table = StepTableBuilder()
    for batches, bytes_read in batches_in(selection.dump, selection.scoring):
        if is_full:
            is_cut_short = True
            break
        for batch in batches:
            samples += _selected_samples(batch, selection.group_key)
            if selection.showing:
                table.add_batch(batch)
        is_full = selection.group_key is None and bytes_read > most_bytes
        yield

    if selection.showing and samples:
        page = replace(page, shown_indices=tuple(indices_showing(selection.showing, table.table())))
    page = replace(page, samples=tuple(samples), path=selection.dump.parts[0].path)
    if is_cut_short:  # Advantages that were computed from a part of each group would be wrong.
        message = f"This step is larger than {most_bytes >> 20} MB, and only its start is shown."
        return replace(page, caveat=f"{page.caveat} {message}".lstrip())
    return _with_missing_advantages(page)


def _with_missing_advantages(page: SamplePage) -> SamplePage:
    """Compute a page's advantages, if its dump has none."""
    if not page.samples or any(sample.advantage is not None for sample in page.samples):
        return page
    return replace(page, samples=tuple(with_advantages(page.samples)), computed_advantages=True)


def _selected_samples(batch: SampleBatch, wanted_group: int | None) -> list[Sample]:
    if wanted_group is None:
        return batch.samples()
    return [
        batch.sample(index) for index, group in enumerate(batch.groups) if group_key(group) == wanted_group
    ]

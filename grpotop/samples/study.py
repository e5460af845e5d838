"""Reads all of a run's sample dumps and summarises them, publishing partial summaries along the way."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.files import cause
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work
from grpotop.model.run import Run
from grpotop.model.sample import SampleSummary, StudyRequest, Trends
from grpotop.samples.audit.answers import answers_of
from grpotop.samples.counters import MatchCounter, PatternCounter, QueryCounter
from grpotop.samples.curves import with_curves
from grpotop.samples.digest import Digest
from grpotop.samples.finding.dumps import DumpFinder
from grpotop.samples.phrases import trends
from grpotop.samples.prompts import prompt_histories
from grpotop.samples.reading.dump import Dump
from grpotop.samples.run_dumps import caveat, may_be_repeat, scoring_of
from grpotop.samples.study_cache import DigestCache

# The values of the thresholds below are our own choice.

# To bound memory, text is kept from only some steps: this many spread over the whole run, this many spread
# over the range that the user chose, and this many at the end of the run.
_TEXT_STEPS = 100
_RANGE_TEXT_STEPS = 30
_NEWEST_TEXT_STEPS = 3
# The first read of each of those steps stops after this many bytes, so that early results come quickly.
_PREVIEW_BYTES = 512 << 10
# A bounded study, such as that of `grpotop check`, reads this much of each of those steps and no more.
_BOUNDED_BYTES = 3 << 20
# During a long read, the first partial summary comes after this long. Later ones are spaced at a multiple of
# the time that a summary takes, so that most of the time goes to reading.
_FIRST_SUMMARY_SECONDS = 0.3
_MIN_SECONDS_BETWEEN_SUMMARIES = 1.0
_READ_TO_SUMMARY_TIME_RATIO = 3
# To limit CPU use, the next pass waits for a multiple of the time spent searching for dumps, or of the time
# spent summarising them, whichever wait is longer.
_SEARCH_COOLDOWN_FACTOR = 200
_SUMMARY_COOLDOWN_FACTOR = 20


class _Pass(Struct, frozen=True):
    """The inputs of one pass over a run's dumps. Equal inputs give the same summary."""

    request: RunRequest[StudyRequest]
    dumps: Mapping[int, Dump]
    """The dumps that hold training samples, by ascending step."""


class Study(OnDemand[RunRequest[StudyRequest], SampleSummary | None]):
    """A source whose `result` summarises one run's dumps. The result is None before the first search."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, None)
        self._finder = DumpFinder()
        self._digests = DigestCache()
        self._counters: dict[str, PatternCounter] = {}
        self._query_counter: QueryCounter | None = None
        self._whole_trends = _TrendsCache()
        self._range_trends = _TrendsCache()
        self._summary_seconds = 0.0
        """How long the latest summary of the current pass took. It is 0 if the pass has made none."""
        self._finished_pass: _Pass | None = None
        """The pass that `result` summarises completely.

        None if the result is partial or there are no dumps.
        """

    def _update_result(self, request: RunRequest[StudyRequest]) -> Work[None]:
        """Search for the run's dumps, update `result`, and set the cooldown before the next pass."""
        started = time.thread_time()
        trouble = None
        try:
            dumps = self._training_dumps(request)
        except (OSError, UnreadableError) as error:
            dumps = {}
            trouble = cause(error)
        search_seconds = time.thread_time() - started

        self._summary_seconds = 0.0
        if dumps:
            yield from self._read_and_summarise(_Pass(request, dumps))
        else:
            self._report_no_dumps(trouble)

        search_cooldown = _SEARCH_COOLDOWN_FACTOR * search_seconds
        summary_cooldown = _SUMMARY_COOLDOWN_FACTOR * self._summary_seconds
        self._start_cooldown(max(search_cooldown, summary_cooldown))

    def _training_dumps(self, request: RunRequest[StudyRequest]) -> dict[int, Dump]:
        dumps = self._finder.find(request.run, request.other_runs)
        return {step: dump for step, dump in dumps.items() if not caveat(request.run, step, dump)}

    def _report_no_dumps(self, trouble: str | None) -> None:
        """Replace `result` with an empty summary, unless it is already one with the same `trouble`."""
        self._finished_pass = None
        if self.result is None or self.result.steps or self.result.trouble != trouble:
            self.result = SampleSummary(trouble=trouble)

    def _read_and_summarise(self, this_pass: _Pass) -> Work[None]:
        """Read the new and changed dumps, and update `result` at intervals and at the end."""
        self._forget_stale(this_pass)
        reads = list(self._plan_reads(this_pass))
        if not reads and this_pass == self._finished_pass:
            return
        self._finished_pass = None

        next_summary_at = time.monotonic() + _FIRST_SUMMARY_SECONDS
        shows_progress = this_pass.request.wanted.with_texts and not this_pass.request.wanted.is_bounded
        for reads_done, read in enumerate(reads):
            if shows_progress and time.monotonic() > next_summary_at:
                yield from self._summarise(this_pass, done=reads_done / len(reads))
                reading_seconds = _READ_TO_SUMMARY_TIME_RATIO * self._summary_seconds
                interval = max(_MIN_SECONDS_BETWEEN_SUMMARIES, reading_seconds)
                next_summary_at = time.monotonic() + interval
            yield from read
        yield from self._summarise(this_pass, done=1.0)
        self._finished_pass = this_pass

    def _forget_stale(self, this_pass: _Pass) -> None:
        """Drop the cached results of dumps that have changed, and the counters that are no longer wanted."""
        wanted = this_pass.request.wanted
        scoring = scoring_of(this_pass.request.run)
        self._digests.forget_stale(this_pass.dumps, scoring)
        self._counters = {
            pattern: self._counters.get(pattern) or PatternCounter(pattern) for pattern in wanted.patterns
        }
        old = self._query_counter
        if old is None or old.text != wanted.query or old.scoring != scoring:
            self._query_counter = QueryCounter(wanted.query, scoring) if wanted.query else None
        for counter in self._all_counters():
            counter.forget_stale(this_pass.dumps)

    def _all_counters(self) -> list[MatchCounter]:
        return list(filter(None, [self._query_counter, *self._counters.values()]))

    def _plan_reads(self, this_pass: _Pass) -> Iterator[Work[None]]:
        """Yield the reads that are still needed, and drop the cached text of steps that no longer need it.

        First comes a preview of each step whose text is kept, then the pattern counts, and last every step in
        full. A request for counts only, or a bounded one, skips some of these stages.
        """
        wanted = this_pass.request.wanted
        dumps = this_pass.dumps
        text_steps = _steps_with_text(list(dumps), wanted)
        self._digests.drop_texts_except(text_steps)

        if not wanted.counts_only:
            most_bytes = _BOUNDED_BYTES if wanted.is_bounded else _PREVIEW_BYTES
            for step in coarse_to_fine(sorted(text_steps)):
                if not self._digests.has_text(step):
                    yield self._digests.read(step, dumps[step], most_bytes=most_bytes, with_text=True)
        all_steps = coarse_to_fine(list(dumps))
        for counter in self._all_counters():
            for step in filter(counter.needs, all_steps):
                yield counter.count(step, dumps[step])
        if wanted.counts_only or wanted.is_bounded:
            return
        for step in all_steps:
            if not self._digests.is_complete(step):
                yield self._digests.read(step, dumps[step], most_bytes=None, with_text=step in text_steps)

    def _summarise(self, this_pass: _Pass, done: float) -> Work[None]:
        """Replace `result` with a summary of what has been read. `done` is the fraction of reads finished."""
        started = time.monotonic()
        wanted = this_pass.request.wanted
        all_digests = self._digests.digests()
        steps = _steps_without_repeats(this_pass.request.run, this_pass.dumps, all_digests)
        digests = {step: all_digests[step] for step in steps if step in all_digests}

        has_unread_steps = len(self._digests) < len(this_pass.dumps)
        summary = SampleSummary(
            steps=steps,
            done=done,
            trends=self.result.trends if self.result else Trends(),
            samples_read=sum(digest.count for digest in digests.values()),
            texts_kept=sum(len(digest.texts) for digest in digests.values()),
            texts_cut=sum(digest.texts_cut for digest in digests.values()),
            is_partial=has_unread_steps or not all(digest.is_whole for digest in digests.values()),
            counts={pattern: counter.result(steps) for pattern, counter in self._counters.items()},
            trouble=self._digests.trouble(),
        )
        # Phrases are slow to find, and would hold up the first figures of an audit.
        if done == 1 or not wanted.with_answers:
            summary = yield from self._with_trends(summary, digests, wanted)
        yield
        summary = with_curves(summary, digests)
        yield
        self.result = self._with_what_was_asked_for(summary, digests, wanted)
        self._summary_seconds = time.monotonic() - started

    def _with_trends(
        self, summary: SampleSummary, digests: Mapping[int, Digest], wanted: StudyRequest
    ) -> Work[SampleSummary]:
        whole_trends = yield from self._whole_trends.trends_of(digests)
        range_trends = None
        if wanted.steps:
            digests_in_range = {step: digests[step] for step in _steps_in_range(digests, wanted.steps)}
            range_trends = yield from self._range_trends.trends_of(digests_in_range)
        return replace(summary, trends=whole_trends, trends_in_range=range_trends)

    def _with_what_was_asked_for(
        self, summary: SampleSummary, digests: Mapping[int, Digest], wanted: StudyRequest
    ) -> SampleSummary:
        """Add the parts of a summary that only some pages need."""
        if self._query_counter:
            summary = replace(summary, query_counts={wanted.query: self._query_counter.result(summary.steps)})
        if wanted.with_prompts:
            summary = replace(summary, prompts=prompt_histories(digests, self._digests.prompt_labels))
        if wanted.with_answers and digests:
            summary = replace(summary, answers=answers_of(summary.audit))
        return summary


class _TrendsCache:
    """Caches the most recent phrase trends, since finding them is the slow part of a summary."""

    def __init__(self) -> None:
        self._digests: dict[int, Digest] | None = None
        self._trends = Trends()

    def trends_of(self, digests: Mapping[int, Digest]) -> Work[Trends]:
        with_text = {step: digest for step, digest in digests.items() if digest.texts}
        if with_text != self._digests:
            self._trends = yield from trends({step: digest.texts for step, digest in with_text.items()})
            self._digests = with_text
        return self._trends


def _steps_with_text(steps: Sequence[int], wanted: StudyRequest) -> set[int]:
    """Choose the steps whose text is kept."""
    if not wanted.with_texts:
        return set()
    chosen = {*evenly_spaced(steps, _TEXT_STEPS), *steps[-_NEWEST_TEXT_STEPS:]}
    if wanted.steps:
        chosen.update(evenly_spaced(_steps_in_range(steps, wanted.steps), _RANGE_TEXT_STEPS))
    return chosen


def _steps_in_range(steps: Iterable[int], bounds: tuple[int, int]) -> list[int]:
    first, last = bounds
    return [step for step in steps if first <= step <= last]


def _steps_without_repeats(
    run: Run, dumps: Mapping[int, Dump], digests: Mapping[int, Digest]
) -> tuple[int, ...]:
    """List the steps, except those whose dump is only the batch of the step before, written again."""
    steps = []
    previous: Digest | None = None
    for step, dump in dumps.items():
        digest = digests.get(step)
        is_same_batch = previous and digest and previous.fingerprint == digest.fingerprint
        if not (is_same_batch and may_be_repeat(run, step, dump)):
            steps.append(step)
        previous = digest
    return tuple(steps)


def evenly_spaced(steps: Sequence[int], most: int) -> Sequence[int]:
    """Pick at most `most` evenly spaced steps.

    The stride is a power of two, so that as the run grows, the picks are steps that were picked before or are
    new.
    """
    stride = 1
    while len(steps) > stride * most:
        stride *= 2
    return steps[::stride]


def coarse_to_fine(steps: Sequence[int]) -> list[int]:
    """Order steps so that the first few already span the whole run.

    For example, steps 0 to 8 come in the order 0, 8, 4, 2, 6, 1, 3, 5, 7.
    """
    ordered = [*steps[:1], *steps[-1:]]
    stride = 2 ** len(steps).bit_length()  # This is the least power of two above their number.
    while stride >= 1:
        ordered += steps[::stride]
        stride //= 2
    return list(dict.fromkeys(ordered))

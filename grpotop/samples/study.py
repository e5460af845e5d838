"""Reads a run's dumps across all its steps, coarse to fine, and says what they show so far."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grpotop.errors import UnreadableError
from grpotop.files import cause
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work
from grpotop.model.run import Run
from grpotop.model.sample import SampleSummary, StudyRequest, Trends
from grpotop.samples.curves import with_curves
from grpotop.samples.digest import Digest
from grpotop.samples.finding.dumps import DumpFinder
from grpotop.samples.phrases import trends
from grpotop.samples.prompts import prompt_histories
from grpotop.samples.reading.dump import Dump
from grpotop.samples.run_dumps import caveat, may_be_repeat, scoring_of
from grpotop.samples.study_cache import DigestCache, PatternCounter

# All are our own choice. Text is kept from this many steps: spread over the run, spread over the range that
# the user chose, and at the run's end. That bounds the memory.
_TEXT_STEPS = 100
_RANGE_TEXT_STEPS = 30
_NEWEST_TEXT_STEPS = 3
# How much of each of those steps is read at first, and how much in all by a bounded study such as `check`'s.
_GLANCE_BYTES = 512 << 10
_BOUNDED_BYTES = 3 << 20
# A long read is summed up soon, and then at intervals that are several times as long as summing up takes.
_FIRST_SUMMARY_SECONDS = 0.3
_LEAST_SECONDS_BETWEEN_SUMMARIES = 1.0
_READING_TO_SUMMING_RATIO = 3
# Between rounds it rests this many times as long as it took to look for dumps, or to sum them up.
_LOOKING_REST_FACTOR = 200
_SUMMING_REST_FACTOR = 20


@dataclass(frozen=True)
class _Round:
    """One pass over a run's dumps. Two that are equal have the same outcome."""

    request: RunRequest[StudyRequest]
    dumps: Mapping[int, Dump]
    """Those with training samples, by ascending step."""


class Study(OnDemand[RunRequest[StudyRequest], SampleSummary | None]):
    """Keeps `result` at the summary of one run's dumps. It is None until they have been looked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, None)
        self._finder = DumpFinder()
        self._digests = DigestCache()
        self._counters: dict[str, PatternCounter] = {}
        self._whole_trends = _TrendsCache()
        self._range_trends = _TrendsCache()
        self._finished_round: _Round | None = None
        """The round that `result` sums up in full, if there is one."""

    def _answer(self, request: RunRequest[StudyRequest]) -> Work[None]:
        started = time.thread_time()
        trouble = None
        try:
            dumps = self._training_dumps(request)
        except (OSError, UnreadableError) as error:
            dumps = {}
            trouble = cause(error)
        looking_seconds = time.thread_time() - started

        summing_seconds = 0.0
        if dumps:
            summing_seconds = yield from self._read_and_sum_up(_Round(request, dumps))
        else:
            self._report_no_dumps(trouble)
        self._rest(max(_LOOKING_REST_FACTOR * looking_seconds, _SUMMING_REST_FACTOR * summing_seconds))

    def _training_dumps(self, request: RunRequest[StudyRequest]) -> dict[int, Dump]:
        dumps = self._finder.find(request.run, request.other_runs)
        return {step: dump for step, dump in dumps.items() if not caveat(request.run, step, dump)}

    def _report_no_dumps(self, trouble: str | None) -> None:
        self._finished_round = None
        if self.result is None or self.result.steps or self.result.trouble != trouble:
            self.result = SampleSummary(trouble=trouble)

    def _read_and_sum_up(self, this_round: _Round) -> Work[float]:
        """Read whatever is missing and replace `result`. Return the seconds that the last summing up took."""
        self._forget_stale(this_round)
        reads = list(self._plan_reads(this_round))
        if not reads and this_round == self._finished_round:
            return 0.0
        self._finished_round = None

        next_summary_at = time.monotonic() + _FIRST_SUMMARY_SECONDS
        shows_progress = not this_round.request.wanted.is_bounded
        for reads_done, read in enumerate(reads):
            if shows_progress and time.monotonic() > next_summary_at:
                seconds = yield from self._sum_up(this_round, done=reads_done / len(reads))
                interval = max(_LEAST_SECONDS_BETWEEN_SUMMARIES, _READING_TO_SUMMING_RATIO * seconds)
                next_summary_at = time.monotonic() + interval
            yield from read
        seconds = yield from self._sum_up(this_round, done=1.0)
        self._finished_round = this_round
        return seconds

    def _forget_stale(self, this_round: _Round) -> None:
        """Forget what came from dumps that have changed, and the patterns that are no longer wanted."""
        request = this_round.request
        self._digests.forget_stale(this_round.dumps, scoring_of(request.run))
        counters = {}
        for pattern in request.wanted.patterns:
            counters[pattern] = self._counters.get(pattern) or PatternCounter(pattern)
            counters[pattern].forget_stale(this_round.dumps)
        self._counters = counters

    def _plan_reads(self, this_round: _Round) -> Iterator[Work[None]]:
        """Yield the reads in order: a glance at some steps' text, the patterns, then each step in full."""
        wanted = this_round.request.wanted
        dumps = this_round.dumps
        text_steps = _steps_with_text(list(dumps), wanted)
        self._digests.drop_texts_except(text_steps)

        if not wanted.counts_only:
            most_bytes = _BOUNDED_BYTES if wanted.is_bounded else _GLANCE_BYTES
            for step in coarse_to_fine(sorted(text_steps)):
                if not self._digests.has_text(step):
                    yield self._digests.read(step, dumps[step], most_bytes=most_bytes, with_text=True)
        all_steps = coarse_to_fine(list(dumps))
        for counter in self._counters.values():
            for step in filter(counter.needs, all_steps):
                yield counter.count(step, dumps[step])
        if wanted.counts_only or wanted.is_bounded:
            return
        for step in all_steps:
            if not self._digests.is_complete(step):
                yield self._digests.read(step, dumps[step], most_bytes=None, with_text=step in text_steps)

    def _sum_up(self, this_round: _Round, done: float) -> Work[float]:
        """Replace `result` with a summary of what has been read so far. Return the seconds that this took."""
        started = time.monotonic()
        wanted = this_round.request.wanted
        all_digests = self._digests.digests()
        steps = _steps_without_repeats(this_round.request.run, this_round.dumps, all_digests)
        digests = {step: all_digests[step] for step in steps if step in all_digests}

        whole_trends = yield from self._whole_trends.trends_of(digests)
        range_trends = None
        if wanted.steps:
            digests_in_range = {step: digests[step] for step in _steps_in_range(digests, wanted.steps)}
            range_trends = yield from self._range_trends.trends_of(digests_in_range)
        has_unread_steps = len(self._digests) < len(this_round.dumps)
        summary = SampleSummary(
            steps=steps,
            done=done,
            trends=whole_trends,
            trends_in_range=range_trends,
            samples_read=sum(digest.count for digest in digests.values()),
            texts_kept=sum(len(digest.texts) for digest in digests.values()),
            texts_cut=sum(digest.texts_cut for digest in digests.values()),
            is_partial=has_unread_steps or not all(digest.is_whole for digest in digests.values()),
            counts={pattern: counter.result(steps) for pattern, counter in self._counters.items()},
            trouble=self._digests.trouble(),
        )
        yield
        if wanted.with_prompts:
            summary = replace(summary, prompts=prompt_histories(digests, self._digests.prompt_labels))
            yield
        self.result = with_curves(summary, digests)
        return time.monotonic() - started


class _TrendsCache:
    """Keeps the last trends that were found, since finding them is the slow part of a summary."""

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
    """Return at most `most` steps. The stride doubles, so that most picks stay picked as the run grows."""
    stride = 1
    while len(steps) > stride * most:
        stride *= 2
    return steps[::stride]


def coarse_to_fine(steps: Sequence[int]) -> list[int]:
    """Order steps so that the first few span the whole run: both ends, and then ever closer ones between."""
    ordered = [*steps[:1], *steps[-1:]]
    stride = 2 ** len(steps).bit_length()  # This is the least power of two above their number.
    while stride >= 1:
        ordered += steps[::stride]
        stride //= 2
    return list(dict.fromkeys(ordered))

"""Reads a run's dumps across all its steps, coarse to fine, and says what they show so far."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from grpotop.errors import UnreadableError, UsageError
from grpotop.files import cause
from grpotop.follow.slices import Slices, Work
from grpotop.model.run import Run
from grpotop.model.sample import PatternCount, SampleSummary, StudyRequest, Trends
from grpotop.model.series import EMPTY, Series
from grpotop.samples.curves import with_curves
from grpotop.samples.digest import Digest, DigestBuilder
from grpotop.samples.finding.dumps import DumpFinder
from grpotop.samples.page_loader import caveat, may_be_repeat, samples_in, scoring_of
from grpotop.samples.patterns import compiled
from grpotop.samples.phrases import trends
from grpotop.samples.prompts import prompt_histories
from grpotop.samples.reading.dump import Dump
from grpotop.samples.reading.rows import Scoring

# All our own choice. Together they bound the memory, and the time that `check` takes.
_TEXT_STEPS, _RANGE_TEXT_STEPS, _NEWEST_TEXT_STEPS = 100, 30, 3
_TEXT_CHARACTERS = 80_000
_GLANCE_BYTES, _BOUNDED_BYTES = 512 << 10, 3 << 20
_MOST_LABELS = 30_000
_FIRST_NEWS_SECONDS, _NEWS_SECONDS = 0.3, 1.0
# Between rounds it rests this many times as long as it took to look for dumps, or to sum them up.
_LOOKING_REST, _SUMMING_REST = 200, 20


@dataclass(frozen=True)
class _Read:
    """What was made of one step's dump as it then was."""

    dump: Dump
    digest: Digest | None
    most_bytes: int | None
    has_text: bool
    trouble: str | None = None


class Study:
    """The monitor's thread sets `run`, `request`, `other_runs` and `is_wanted`."""

    def __init__(self, run: Run, request: StudyRequest, other_runs: Collection[Path]) -> None:
        self.run, self.request, self.other_runs = run, request, other_runs
        self.path, self.is_wanted = run.path, True
        self.result: SampleSummary | None = None
        self._finder, self._slices = DumpFinder(), Slices()
        self._begun: StudyRequest | None = None
        self._next_round = 0.0
        self._scoring = Scoring()
        self._reads: dict[int, _Read] = {}
        self._labels: dict[int, str] = {}
        self._shares: dict[str, dict[int, tuple[Dump, float]]] = {}
        self._trends: dict[tuple[int, int] | None, tuple[list[Digest], Trends]] = {}
        self._summed: object = None
        self._summing_seconds = 0.0

    def poll(self) -> bool:
        if not self.is_wanted:
            return False
        if self.request != self._begun or (not self._slices.is_busy and time.monotonic() >= self._next_round):
            self._begun = self.request
            self._slices.begin(self._round(self.run, self.request))
        return self._slices.advance()

    def _round(self, run: Run, request: StudyRequest) -> Work[None]:
        started, self._summing_seconds = time.thread_time(), 0.0
        try:
            dumps = self._finder.find(run, self.other_runs)
        except (OSError, UnreadableError) as error:
            self.result, dumps = SampleSummary(trouble=cause(error)), {}
        dumps = {step: dump for step, dump in dumps.items() if not caveat(run, step, dump)}
        looking_seconds = time.thread_time() - started
        if dumps:
            self._forget_stale(dumps, scoring_of(run), request)
            yield from self._read_all(dumps, request)
        elif not self.result or self.result.steps:
            self.result = SampleSummary()
        self._next_round = time.monotonic() + max(
            _LOOKING_REST * looking_seconds, _SUMMING_REST * self._summing_seconds
        )

    def _forget_stale(self, dumps: dict[int, Dump], scoring: Scoring, request: StudyRequest) -> None:
        if scoring != self._scoring:
            self._scoring, self._reads = scoring, {}
        self._reads = {step: read for step, read in self._reads.items() if dumps.get(step) == read.dump}
        self._shares = {
            pattern: {
                step: one for step, one in self._shares.get(pattern, {}).items() if dumps.get(step) == one[0]
            }
            for pattern in request.patterns
        }

    def _read_all(self, dumps: dict[int, Dump], request: StudyRequest) -> Work[None]:
        jobs, next_news = list(self._jobs(dumps, request)), time.monotonic() + _FIRST_NEWS_SECONDS
        for done, job in enumerate(jobs, 1):
            yield from job
            if time.monotonic() > next_news and done < len(jobs) and not request.is_bounded:
                before = time.monotonic()
                yield from self._sum_up(dumps, request, done / len(jobs))
                next_news = time.monotonic() + max(_NEWS_SECONDS, 3 * (time.monotonic() - before))
        if jobs or self._summed != (request, dumps):
            before = time.monotonic()
            yield from self._sum_up(dumps, request, 1.0)
            self._summed, self._summing_seconds = (request, dumps), time.monotonic() - before

    def _jobs(self, dumps: dict[int, Dump], request: StudyRequest) -> Iterator[Work[None]]:
        """First a glance at a spread of steps, then the patterns, and then every step in full."""
        steps = list(dumps)
        with_text = {*_spread(steps, _TEXT_STEPS), *steps[-_NEWEST_TEXT_STEPS:]}
        if request.steps:
            with_text.update(
                _spread(
                    [step for step in steps if request.steps[0] <= step <= request.steps[1]],
                    _RANGE_TEXT_STEPS,
                )
            )
        for step, read in self._reads.items():
            if read.digest and read.digest.texts and step not in with_text:
                self._reads[step] = replace(
                    read, digest=replace(read.digest, texts=(), texts_cut=0), has_text=False
                )
        if not request.counts_only:
            most_bytes = _BOUNDED_BYTES if request.is_bounded else _GLANCE_BYTES
            for step in _coarse_to_fine(sorted(with_text)):
                if step not in self._reads or not self._reads[step].has_text:
                    yield self._digest(step, dumps[step], most_bytes, with_text=True)
        for pattern in filter(_is_valid, request.patterns):
            for step in _coarse_to_fine(steps):
                if step not in self._shares[pattern]:
                    yield self._count(pattern, step, dumps[step])
        for step in () if request.is_bounded or request.counts_only else _coarse_to_fine(steps):
            if step not in self._reads or self._reads[step].most_bytes:
                yield self._digest(step, dumps[step], None, with_text=step in with_text)

    def _digest(self, step: int, dump: Dump, most_bytes: int | None, *, with_text: bool) -> Work[None]:
        before = self._reads.get(step)
        if before and not before.most_bytes:
            if before.has_text or not with_text:
                return  # The glance took in all of it.
            most_bytes = None
        builder = DigestBuilder(_TEXT_CHARACTERS if with_text else 0, self._labels, _MOST_LABELS)
        is_whole, is_full = True, False
        try:
            for samples, size in samples_in(dump, self._scoring):
                if is_full and samples:
                    is_whole = False
                    break
                for start in range(0, len(samples), 16):
                    builder.add(samples[start : start + 16])
                    yield
                is_full = size > (most_bytes or size)
        except (OSError, UnreadableError) as error:
            self._reads[step] = _Read(dump, None, None, True, f"step {step}: {cause(error)}")
        else:
            self._reads[step] = _Read(
                dump, builder.digest(is_whole=is_whole), None if is_whole else most_bytes, with_text
            )

    def _count(self, pattern: str, step: int, dump: Dump) -> Work[None]:
        matches = total = 0
        try:
            for texts in dump.completions():
                matches, total = matches + compiled(pattern).count(texts), total + len(texts)
                yield
        except (OSError, UnreadableError):
            total = 0
        self._shares[pattern][step] = dump, matches / total if total else np.nan

    def _sum_up(self, dumps: dict[int, Dump], request: StudyRequest, done: float) -> Work[None]:
        reads = dict(sorted(self._reads.items()))
        digests = {step: read.digest for step, read in reads.items() if read.digest and read.digest.count}
        repeats = {
            step
            for before, step in zip(dumps, list(dumps)[1:], strict=False)
            if before in digests and step in digests and may_be_repeat(self.run, step, dumps[step])
            if digests[before].fingerprint == digests[step].fingerprint
        }
        digests = {step: digest for step, digest in digests.items() if step not in repeats}
        steps = tuple(step for step in dumps if step not in repeats)
        troubles = [read.trouble for read in reads.values() if read.trouble]
        summary = SampleSummary(
            steps=steps,
            done=done,
            trends=(yield from self._trends_of(digests, None)),
            trends_in_range=(yield from self._trends_of(digests, request.steps)) if request.steps else None,
            samples_read=sum(digest.count for digest in digests.values()),
            texts_kept=sum(len(digest.texts) for digest in digests.values()),
            texts_cut=sum(digest.texts_cut for digest in digests.values()),
            is_partial=len(reads) < len(dumps) or not all(digest.is_whole for digest in digests.values()),
            counts={pattern: self._pattern_count(pattern, steps) for pattern in request.patterns},
            trouble=troubles[0] + (f", and {len(troubles) - 1} more" if troubles[1:] else "")
            if troubles
            else None,
        )
        yield
        if request.with_prompts:
            summary = replace(summary, prompts=prompt_histories(digests, self._labels))
            yield
        self.result = with_curves(summary, digests)

    def _trends_of(self, digests: dict[int, Digest], span: tuple[int, int] | None) -> Work[Trends]:
        first, last = span or (0, max(digests, default=0))
        chosen = {step: digest for step, digest in digests.items() if digest.texts and first <= step <= last}
        if span not in self._trends or self._trends[span][0] != list(chosen.values()):
            found = yield from trends({step: digest.texts for step, digest in chosen.items()})
            self._trends = {key: one for key, one in self._trends.items() if key is None}
            self._trends[span] = list(chosen.values()), found
        return self._trends[span][1]

    def _pattern_count(self, pattern: str, steps: Sequence[int]) -> PatternCount:
        try:
            compiled(pattern)
        except UsageError as error:
            return PatternCount(EMPTY, 1.0, str(error))
        shares = {step: self._shares[pattern][step][1] for step in steps if step in self._shares[pattern]}
        return PatternCount(Series.of(shares).finite(), len(shares) / max(1, len(steps)))


def _is_valid(pattern: str) -> bool:
    try:
        return bool(compiled(pattern))
    except UsageError:
        return False


def _spread(steps: Sequence[int], most: int) -> Sequence[int]:
    """The stride is a power of two, so that most of them stay the same as a run grows."""
    return steps[:: 1 << ((len(steps) - 1) // most).bit_length()] if steps else ()


def _coarse_to_fine(steps: Sequence[int]) -> Iterable[int]:
    """Both ends, then the middle, then the quarters, and so on."""
    order = sorted(range(1, len(steps) - 1), key=lambda index: -(index & -index))
    return [steps[index] for index in dict.fromkeys([0, len(steps) - 1, *order])] if steps else ()

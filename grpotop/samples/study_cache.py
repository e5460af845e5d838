"""Caches a study's results for each step, so that only new and rewritten dumps are read."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from grpotop.errors import UnreadableError, UsageError
from grpotop.files import cause
from grpotop.follow.slices import Work
from grpotop.model.sample import PatternCount
from grpotop.model.series import EMPTY, Series
from grpotop.samples.digest import Digest, DigestBuilder
from grpotop.samples.patterns import compiled
from grpotop.samples.reading.dump import Dump
from grpotop.samples.reading.rows import Scoring
from grpotop.samples.run_dumps import samples_in

# The values of the thresholds below are our own choice.

# These two limits bound the memory of a study.
_TEXT_CHARACTERS_PER_STEP = 80_000
_MOST_PROMPT_LABELS = 30_000
# Reading yields after this many samples, so that it never holds a worker for long.
_SAMPLES_BETWEEN_PAUSES = 16


@dataclass(frozen=True)
class _StepRead:
    """The result of reading one version of a step's dump."""

    dump: Dump
    digest: Digest | None
    """None if it could not be read."""
    is_complete: bool
    """Whether the whole dump was read. Also True after a failure, so that the same dump is not retried."""
    has_text: bool
    """Whether text was kept. Also True after a failure, so that the same dump is not retried."""
    trouble: str | None = None


class DigestCache:
    """The digest of each step that has been read."""

    def __init__(self) -> None:
        self.prompt_labels: dict[int, str] = {}
        """The label of each prompt, by the key of its group."""
        self._reads: dict[int, _StepRead] = {}
        self._scoring = Scoring()

    def __len__(self) -> int:
        return len(self._reads)

    def forget_stale(self, dumps: Mapping[int, Dump], scoring: Scoring) -> None:
        """Forget the steps whose dumps have changed, or all of them if the scoring has."""
        if scoring != self._scoring:
            self._scoring = scoring
            self._reads = {}
        self._reads = {step: read for step, read in self._reads.items() if dumps.get(step) == read.dump}

    def drop_texts_except(self, steps: Collection[int]) -> None:
        for step, read in self._reads.items():
            if step not in steps and read.digest and read.digest.texts:
                digest = replace(read.digest, texts=(), texts_cut=0)
                self._reads[step] = replace(read, digest=digest, has_text=False)

    def has_text(self, step: int) -> bool:
        return step in self._reads and self._reads[step].has_text

    def is_complete(self, step: int) -> bool:
        return step in self._reads and self._reads[step].is_complete

    def read(self, step: int, dump: Dump, *, most_bytes: int | None, with_text: bool) -> Work[None]:
        """Digest a step's dump and cache the result, unless the cache already has what is asked for.

        Reading stops after about `most_bytes`, or at the end if that is None. `with_text` keeps some
        completions as well as the statistics.
        """
        if self.is_complete(step):
            if self.has_text(step) or not with_text:
                return
            # Only the text is missing. Read everything again, so that partial statistics do not replace full
            # ones.
            most_bytes = None
        text_characters = _TEXT_CHARACTERS_PER_STEP if with_text else 0
        builder = DigestBuilder(text_characters, self.prompt_labels, _MOST_PROMPT_LABELS)
        try:
            is_whole = yield from self._feed(builder, dump, most_bytes)
        except (OSError, UnreadableError) as error:
            trouble = f"step {step}: {cause(error)}"
            self._reads[step] = _StepRead(dump, None, is_complete=True, has_text=True, trouble=trouble)
        else:
            digest = builder.digest(is_whole=is_whole)
            self._reads[step] = _StepRead(dump, digest, is_complete=is_whole, has_text=with_text)

    def digests(self) -> dict[int, Digest]:
        """Return the digests that have samples, by ascending step."""
        reads = sorted(self._reads.items())
        return {step: read.digest for step, read in reads if read.digest and read.digest.count}

    def trouble(self) -> str | None:
        """Describe the error of the first unreadable step and count the other such steps, or return None."""
        troubles = [read.trouble for _, read in sorted(self._reads.items()) if read.trouble]
        if not troubles:
            return None
        if len(troubles) == 1:
            return troubles[0]
        return f"{troubles[0]}, and {len(troubles) - 1} more"

    def _feed(self, builder: DigestBuilder, dump: Dump, most_bytes: int | None) -> Work[bool]:
        """Add a dump's samples to `builder` up to about `most_bytes`, and return whether all were added."""
        has_read_enough = False
        for samples, bytes_read in samples_in(dump, self._scoring):
            # Stopping one batch late shows whether any sample was really left unread.
            if has_read_enough and samples:
                return False
            for start in range(0, len(samples), _SAMPLES_BETWEEN_PAUSES):
                builder.add(samples[start : start + _SAMPLES_BETWEEN_PAUSES])
                yield
            has_read_enough = most_bytes is not None and bytes_read > most_bytes
        return True


@dataclass(frozen=True)
class _StepCount:
    dump: Dump
    share: float
    """NaN if the dump had no completions, or could not be read."""


class PatternCounter:
    """The share of each step's completions that match one pattern."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._counts: dict[int, _StepCount] = {}
        self._pattern_error = _pattern_error_of(pattern)

    def forget_stale(self, dumps: Mapping[int, Dump]) -> None:
        self._counts = {step: count for step, count in self._counts.items() if dumps.get(step) == count.dump}

    def needs(self, step: int) -> bool:
        """Tell whether a step still has to be counted. No step does if the pattern is invalid."""
        return self._pattern_error is None and step not in self._counts

    def count(self, step: int, dump: Dump) -> Work[None]:
        """Read a step's completions, and cache the share of them that match the pattern."""
        pattern = compiled(self._pattern)
        matches = 0
        total = 0
        try:
            for completions in dump.completions():
                matches += pattern.count(completions)
                total += len(completions)
                yield
        except (OSError, UnreadableError):
            total = 0
        self._counts[step] = _StepCount(dump, matches / total if total else math.nan)

    def result(self, steps: Sequence[int]) -> PatternCount:
        """Return the shares at those of `steps` that have been counted so far."""
        if self._pattern_error:
            return PatternCount(EMPTY, done=1.0, trouble=self._pattern_error)
        shares = {step: self._counts[step].share for step in steps if step in self._counts}
        return PatternCount(Series.of(shares).finite(), done=len(shares) / max(1, len(steps)))


def _pattern_error_of(pattern: str) -> str | None:
    """Return the error message for an invalid pattern, or None for a valid one."""
    try:
        compiled(pattern)
    except UsageError as error:
        return str(error)
    return None

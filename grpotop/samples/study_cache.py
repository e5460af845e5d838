"""Caches the digest of each step, so that only new and rewritten dumps are read."""

from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.files import cause
from grpotop.follow.slices import Work
from grpotop.samples.digest import Digest, DigestBuilder
from grpotop.samples.reading.dump import Dump
from grpotop.samples.reading.rows import Scoring
from grpotop.samples.run_dumps import batches_in

# The values of the thresholds below are our own choice.

# These two limits bound the memory of a study.
_TEXT_CHARACTERS_PER_STEP = 80_000
_MOST_PROMPT_LABELS = 30_000


class _StepRead(Struct, frozen=True):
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
            digest = yield from builder.digest(is_whole=is_whole)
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
        for batches, bytes_read in batches_in(dump, self._scoring):
            # Stopping one batch late shows whether any sample was really left unread.
            if has_read_enough and batches:
                return False
            for batch in batches:
                yield from builder.add(batch)
            has_read_enough = most_bytes is not None and bytes_read > most_bytes
        return True

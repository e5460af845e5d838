"""What a tracker stores of a job's printed output, and of how the job ended."""

from msgspec.structs import replace

from grpotop.model.ending import Excerpt
from grpotop.model.log import Log

# A tracker records a failure just after its traceback, so this much output is enough. Our own choice.
_KEPT_BYTES = 128 << 10


class TrackedOutput:
    """Keeps the end of a job's output, which is searched for an ending if the job has failed."""

    def __init__(self) -> None:
        self.failure = ""
        """A sentence that says what the tracker recorded, or nothing while the job has not failed."""
        self._text = bytearray()

    def add(self, text: bytes) -> None:
        self._text += text
        del self._text[:-_KEPT_BYTES]

    def added_to(self, log: Log) -> Log:
        if not self.failure:
            return log
        return replace(log, failure=self.failure, last_words=(Excerpt(bytes(self._text), offset=0, line=1),))

"""Files that are one JSON object. They can only be rewritten, so each change has them read whole."""

import re
from abc import abstractmethod

from grpotop.errors import NotALogError
from grpotop.formats.base import Log, Reader
from grpotop.formats.batch import Row
from grpotop.formats.limits import MAX_DOCUMENT_BYTES
from grpotop.formats.rows import BOM, parse_json

_OPENING = re.compile(rb'\s*\{\s*"')
_TEXT_AFTER_END = re.compile(rb"\n\}\s*\S")


def is_document(head: bytes) -> bool:
    """Unlike JSON Lines, or a console log that opens with its settings."""
    head = head.removeprefix(BOM)
    first_line, _, rest = head.lstrip().partition(b"\n")
    is_a_line_of_many = first_line.rstrip().endswith(b"}") and rest.strip()
    return bool(_OPENING.match(head)) and not is_a_line_of_many and not _TEXT_AFTER_END.search(head)


class DocumentReader(Reader):
    longest_record = MAX_DOCUMENT_BYTES

    def __init__(self) -> None:
        super().__init__()
        self._logs: tuple[Log, ...] | None = None

    @abstractmethod
    def logs_in(self, document: Row) -> tuple[Log, ...]: ...

    @property
    def whole(self) -> bool:
        return self._logs is not None

    def feed(self, data: bytes) -> int:
        document = parse_json(data.removeprefix(BOM)) if data[-64:].rstrip().endswith(b"}") else None
        if not isinstance(document, dict):
            return 0
        self._logs = self.logs_in(document)
        return len(data)

    def finish(self, tail: bytes) -> int:
        if not self.whole:
            raise NotALogError("its JSON is cut short or damaged")
        return 0

    def logs(self) -> tuple[Log, ...]:
        return self._logs or super().logs()

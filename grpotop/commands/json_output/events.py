"""The JSON that `watch` prints."""

import orjson

from grpotop.analysis.events import RunEvent
from grpotop.commands.json_output.values import (
    utf8,
)
from grpotop.formatting import printable


def event_json_line(event: RunEvent) -> bytes:
    """Encode an event of `watch` as one line, with its newline."""
    fields = {
        "event": event.kind.value,
        "run": printable(event.run.name),
        "path": utf8(event.run.path),
        "step": event.run.progress.step,
        "message": printable(event.message),
        "severity": event.severity.label if event.severity else None,
        "kind": event.subject,
        "pid": event.pid,
        "slurm_id": event.run.slurm.id if event.run.slurm else None,
    }
    return orjson.dumps(fields) + b"\n"

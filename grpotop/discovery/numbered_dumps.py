"""Files and folders whose names differ only in a step."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from grpotop.errors import UnreadableError
from grpotop.files import open_regular, read_at
from grpotop.formats.base import HEAD_BYTES
from grpotop.formats.dumps import STEP_IN_NAME, NumberedDumps, is_dump, name_shape, steps_in_names
from grpotop.interpret.vocabulary import is_evaluation_word
from grpotop.trainers.recognition import PARQUET_FILES


def numbered_dumps(folder: Path, names: Iterable[str]) -> tuple[NumberedDumps | None, set[str]]:
    """The series of dumps among a folder's entries, and the names in any. Only the first is opened."""
    shapes: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if name.endswith((".jsonl", ".parquet")) or ("." not in name and STEP_IN_NAME.search(name)):
            shapes[name_shape(name)].append(name)
    found, taken = None, set()
    for series in shapes.values():
        steps = steps_in_names(series) if len(series) > 1 else []
        if len(steps) > 1 and _dump_in(folder / series[0]):
            taken.update(series)
            newest = _dump_file(folder / series[steps.index(max(steps))])
            if newest and not is_evaluation_word(series[0]):
                found = NumberedDumps(tuple(steps), newest)
    return found, taken


def _dump_file(path: Path) -> Path | None:
    """Itself, or the first in a step's folder."""
    return (
        path
        if path.suffix
        else min((one for depth in ("", "*/*/") for one in path.glob(f"{depth}*.jsonl")), default=None)
    )


def _dump_in(path: Path) -> bool:
    if path.suffix == ".parquet":
        return any(path.match(Path(pattern).name) for pattern in PARQUET_FILES)
    return bool((file := _dump_file(path)) and holds_dump(file))


def holds_dump(path: Path) -> bool:
    try:
        with open_regular(path) as file:
            return is_dump(read_at(file, 0, HEAD_BYTES))
    except (OSError, UnreadableError):
        return False

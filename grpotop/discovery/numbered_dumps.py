"""Recognises dumps of samples among files and folders whose names differ only in a step."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from grpotop.collecting import grouped_by
from grpotop.errors import UnreadableError
from grpotop.files import last_line, open_regular, read_at
from grpotop.formats.base import HEAD_BYTES
from grpotop.formats.dumps import NumberedDumps, is_dump, names_evaluation_dumps, step_field_of
from grpotop.interpret.sample_steps import NumberInNames, StepField, choose_step_number, name_shape
from grpotop.trainers.recognition import PARQUET_FILES

_DUMP_SUFFIXES = (".jsonl", ".parquet")
_DUMP_GLOBS_IN_STEP_FOLDER = ("*.jsonl", "*/*/*.jsonl")
# The step may be the last field of a very long line, so up to this much of the first line is read.
# The value is our own choice.
_LONGEST_FIRST_LINE_BYTES = 16 << 20


def numbered_dumps(folder: Path, names: Iterable[str]) -> tuple[NumberedDumps | None, set[str]]:
    """Find the training dumps among a folder's entries, such as `1.jsonl`, `2.jsonl` and so on.

    Return those dumps or None, and also the names of all dumps, including evaluation dumps. Entries whose
    names differ only in their numbers form a family, and only the first of each family is opened.
    """
    training_dumps = None
    dump_names: set[str] = set()
    candidates = [name for name in names if name.endswith(_DUMP_SUFFIXES) or "." not in name]
    for family in grouped_by(name_shape, candidates):
        if len(family) < 2:
            continue
        number = choose_step_number(family)
        if number is None or not _is_step_dump(folder / family[0], number):
            continue
        dump_names.update(family)
        steps = number.values
        newest = _file_of_step(folder / family[steps.index(max(steps))])
        if newest and not names_evaluation_dumps(family[0]):
            training_dumps = NumberedDumps(steps, newest)
    return training_dumps, dump_names


def holds_dump(path: Path) -> bool:
    """Tell whether a file is JSON Lines of scored samples."""
    try:
        with open_regular(path) as file:
            return is_dump(read_at(file, 0, HEAD_BYTES))
    except (OSError, UnreadableError):
        return False


def read_step_field(path: Path) -> StepField | None:
    """Choose the field that holds the step in a JSON Lines dump, from its first and last lines."""
    with open_regular(path) as file:
        head = read_at(file, 0, HEAD_BYTES)
        last = last_line(file)
        field = step_field_of(head, last)
        if b"\n" in head or (field and field.is_sure):
            return field
        # The first line is longer than `head`, and its step may be in the part that was cut off.
        whole_first_line = read_at(file, 0, _LONGEST_FIRST_LINE_BYTES).partition(b"\n")[0]
        return step_field_of(whole_first_line, last)


def _is_step_dump(first: Path, number: NumberInNames) -> bool:
    """Tell whether the first of a family of numbered files or folders holds one step's samples."""
    if first.suffix == ".parquet":
        return any(first.match(Path(pattern).name) for pattern in PARQUET_FILES)
    if first.suffix:
        return holds_dump(first)
    if number.is_surely_step:
        file = _file_of_step(first)
        return file is not None and holds_dump(file)
    # Folders such as `round_1` and `batch_32` could also be separate runs, so they need stronger evidence.
    return number.is_labelled_as_step and _are_dumps_of_one_step(sorted(first.glob("*")))


def _are_dumps_of_one_step(paths: Sequence[Path]) -> bool:
    """Tell whether all of `paths` are dumps, and the first does not span several steps."""
    if not paths or not all(map(holds_dump, paths)):
        return False
    try:
        field = read_step_field(paths[0])
    except (OSError, UnreadableError):
        return False
    return field is None or not field.spans_steps


def _file_of_step(path: Path) -> Path | None:
    """Return `path` if it has a suffix. Otherwise treat it as a step's folder, and return its first dump."""
    if path.suffix:
        return path
    files: list[Path] = []
    for pattern in _DUMP_GLOBS_IN_STEP_FOLDER:
        files += path.glob(pattern)
    return min(files, default=None)

"""Splits a series of files of JSON Lines into a dump for each step."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from grpotop.discovery.numbered_dumps import holds_dump, read_step_field
from grpotop.files import stamp_of
from grpotop.interpret.sample_steps import NumberInNames, StepField, choose_step_number
from grpotop.model.run import Run
from grpotop.samples.finding.step_ranges import StepRanges, without_replaced
from grpotop.samples.finding.trainer_files import is_file_of_logged_batches, whole_file
from grpotop.samples.reading.dump import Dump, DumpKind, Part, open_buffered


class JsonSeries:
    """Finds the steps in one run's files of JSON Lines, and remembers what it has learnt of each file."""

    def __init__(self) -> None:
        self._ranges: dict[Path, StepRanges] = defaultdict(StepRanges)
        self._known_dumps: set[Path] = set()

    def holds_samples(self, path: Path) -> bool:
        """Tell whether a file is a dump. One that is not is asked again, as it may have been empty."""
        if path not in self._known_dumps and holds_dump(path):
            self._known_dumps.add(path)
        return path in self._known_dumps

    def dumps(self, folder: Path, paths: Sequence[Path], run: Run) -> dict[int, Dump]:
        """Make each step's dump, from files under `folder` whose paths differ only in their numbers."""
        field = read_step_field(paths[0])
        number = choose_step_number([str(path.relative_to(folder)) for path in paths])
        if field and _is_surer_than_names(field, number):
            return self._split_by_field(paths, field, run)
        if number:
            return _split_by_name(paths, number, field)
        return {}

    def _split_by_field(self, paths: Sequence[Path], field: StepField, run: Run) -> dict[int, Dump]:
        parts: dict[int, list[Part]] = defaultdict(list)
        for path in paths:
            index = self._ranges[path]
            with open_buffered(path) as file:
                ranges = index.update(file, field.key)
                modified_at = stamp_of(file).modified_at
            for lines in without_replaced(ranges, run.restarts):
                parts[lines.step].append(Part(path, lines.start, lines.end, index.version, modified_at))

        if field.is_column and is_file_of_logged_batches(paths[0], run):
            # A step that comes in several stretches was logged by several launches, and the last one counts.
            return {step: Dump(DumpKind.LOGGED_BATCHES, (parts[step][-1],), field.key) for step in parts}
        return _as_dumps(parts, field.key)


def _is_surer_than_names(field: StepField, number: NumberInNames | None) -> bool:
    """Tell whether the step is to be taken from a field of each line, and not from the names of the files."""
    if number is None:
        return True
    if not field.is_sure:
        return not number.is_likely_step  # An `episode` in `step_3.jsonl` counts something within that step.
    if field.spans_steps:
        return True
    is_lone_file = len(number.values) == 1
    return is_lone_file and field.first_step != number.values[0]


def _split_by_name(paths: Sequence[Path], number: NumberInNames, field: StepField | None) -> dict[int, Dump]:
    parts: dict[int, list[Part]] = defaultdict(list)
    for step, path in zip(number.values, paths, strict=True):
        part = whole_file(path)
        if part:
            parts[step].append(part)

    step_key = None
    if field and (field.is_sure or field.first_step == number.values[0]):
        step_key = field.key  # Each line repeats the step.
    return _as_dumps(parts, step_key)


def _as_dumps(parts: Mapping[int, list[Part]], step_key: str | None) -> dict[int, Dump]:
    return {step: Dump(DumpKind.JSON_LINES, tuple(parts[step]), step_key) for step in parts}

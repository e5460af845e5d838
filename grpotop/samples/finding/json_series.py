"""Splits a family of JSON Lines files into one dump for each step."""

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


class JsonDumpFinder:
    """Finds the steps in one run's JSON Lines files, and caches what it learns about each file."""

    def __init__(self) -> None:
        self._ranges: dict[Path, StepRanges] = defaultdict(StepRanges)
        self._known_dumps: set[Path] = set()

    def holds_samples(self, path: Path) -> bool:
        """Tell whether a file is a dump. Only a yes is cached, since the file may still be empty."""
        if path not in self._known_dumps and holds_dump(path):
            self._known_dumps.add(path)
        return path in self._known_dumps

    def dumps(self, folder: Path, paths: Sequence[Path], run: Run) -> dict[int, Dump]:
        """Build each step's dump, from files under `folder` whose paths differ only in their numbers.

        The step comes either from a field in each line or from the file's name. If neither gives it, the
        result is empty.
        """
        field = read_step_field(paths[0])
        number = choose_step_number([str(path.relative_to(folder)) for path in paths])
        if field and _should_use_field(field, number):
            return self._split_by_field(paths, field, run)
        if number:
            return _split_by_name(paths, number, field)
        return {}

    def _split_by_field(self, paths: Sequence[Path], field: StepField, run: Run) -> dict[int, Dump]:
        """Build each step's dump from the byte ranges whose lines have that step in `field`."""
        parts: dict[int, list[Part]] = defaultdict(list)
        for path in paths:
            index = self._ranges[path]
            with open_buffered(path) as file:
                ranges = index.update(file, field.key)
                modified_at = stamp_of(file).modified_at
            for lines in without_replaced(ranges, run.restarts):
                parts[lines.step].append(Part(path, lines.start, lines.end, index.version, modified_at))

        if field.is_column and is_file_of_logged_batches(paths[0], run):
            # A step with several ranges was logged by several launches, so use the last range.
            return {step: Dump(DumpKind.LOGGED_BATCHES, (parts[step][-1],), field.key) for step in parts}
        return _as_dumps(parts, field.key)


def _should_use_field(field: StepField, number: NumberInNames | None) -> bool:
    """Decide whether to take the step from a field of each line rather than from the files' names."""
    if number is None:
        return True
    if not field.is_sure:
        # For example, an `episode` field in `step_3.jsonl` counts something within step 3.
        return not number.is_likely_step
    if field.spans_steps:
        return True
    is_lone_file = len(number.values) == 1
    return is_lone_file and field.first_step != number.values[0]


def _split_by_name(paths: Sequence[Path], number: NumberInNames, field: StepField | None) -> dict[int, Dump]:
    """Build each step's dump from the whole files that have the step in their paths."""
    parts: dict[int, list[Part]] = defaultdict(list)
    for step, path in zip(number.values, paths, strict=True):
        part = whole_file(path)
        if part:
            parts[step].append(part)

    step_key = None
    if field and (field.is_sure or field.first_step == number.values[0]):
        step_key = field.key  # This field repeats the step, so it must not be read as a reward.
    return _as_dumps(parts, step_key)


def _as_dumps(parts: Mapping[int, list[Part]], step_key: str | None) -> dict[int, Dump]:
    return {step: Dump(DumpKind.JSON_LINES, tuple(parts[step]), step_key) for step in parts}

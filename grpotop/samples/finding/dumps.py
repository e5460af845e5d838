"""Finds each step's dump of samples, across all the launches of a run."""

from collections.abc import Collection, Iterable
from pathlib import Path

from grpotop.discovery.launch_files import earlier_folders, last_log_write, last_modified_at, left_over_steps
from grpotop.formats.dumps import SAMPLES
from grpotop.interpret.launches import Write
from grpotop.model.run import Run
from grpotop.samples.finding.json_series import JsonDumpFinder
from grpotop.samples.finding.places import (
    DumpPlace,
    Ownership,
    home_place,
    possible_places,
    training_file_families,
)
from grpotop.samples.finding.trainer_files import WandbTables, parquet_dumps
from grpotop.samples.reading.dump import Dump


class DumpFinder:
    """Finds the dumps of one run. It caches what it learns about each file, so a second search is cheap."""

    def __init__(self) -> None:
        self._json_finder = JsonDumpFinder()
        self._wandb_tables = WandbTables()

    def find(self, run: Run, other_runs: Collection[Path]) -> dict[int, Dump]:
        """Find a run's dumps, by ascending step. Those that an abandoned launch left behind are left out.

        `other_runs` are the paths of the runs that may lie in or beside this one.
        """
        dumps = self._in_earlier_folders(run, other_runs)
        home = home_place(run, other_runs)
        dumps.update(self._of_one_launch(run, home, possible_places(run, other_runs), other_runs))
        if not dumps:
            dumps = _without_left_overs(self._wandb_tables.dumps(run), run)
        return dict(sorted(dumps.items()))

    def _in_earlier_folders(self, run: Run, other_runs: Collection[Path]) -> dict[int, Dump]:
        """Find the dumps in earlier launches' own folders, up to the step at which each was replaced."""
        dumps = {}
        for folder in earlier_folders(run):
            home = DumpPlace(folder.path)
            for step, dump in self._of_one_launch(run, home, [home], other_runs).items():
                if step < folder.abandoned_from:
                    dumps[step] = dump
        return dumps

    def _of_one_launch(
        self, run: Run, home: DumpPlace, places: Iterable[DumpPlace], other_runs: Collection[Path]
    ) -> dict[int, Dump]:
        """Find one launch's dumps: parquet files in `home`, or else JSON Lines in one of `places`."""
        dumps = {}
        # A parquet file's name does not identify its run, so parquet is accepted only in the run's own
        # folder.
        if home.ownership is Ownership.CERTAIN:
            dumps = parquet_dumps(home.folder, run)
        if not dumps:
            dumps = self._json_lines(run, places, other_runs)
        return _without_left_overs(dumps, run)

    def _json_lines(
        self, run: Run, places: Iterable[DumpPlace], other_runs: Collection[Path]
    ) -> dict[int, Dump]:
        """Return the dumps of the first family of JSON Lines files that holds this run's samples."""
        if _is_a_lone_dump(run):
            return self._json_finder.dumps(run.path.parent, [run.path], run)
        for place in places:
            for paths in training_file_families(place, run, other_runs):
                if not self._json_finder.holds_samples(paths[0]):
                    continue
                dumps = self._json_finder.dumps(place.folder, paths, run)
                if not dumps:
                    continue
                is_guess = place.ownership is Ownership.IF_IN_STEP_WITH_LOG
                if not is_guess or _is_in_step_with_log(max(dumps), paths, run):
                    return dumps
        return {}


def _is_a_lone_dump(run: Run) -> bool:
    """Tell whether a run is nothing but one file of samples."""
    return any(source.path == run.path and source.format == SAMPLES.name for source in run.sources)


def _is_in_step_with_log(last_step: int, paths: Iterable[Path], run: Run) -> bool:
    """Tell whether the last dump is close to the run's last logged row, in both step and time."""
    last_dump = Write(last_step, last_modified_at(paths))
    return last_dump.keeps_pace_with(last_log_write(run))


def _without_left_overs(dumps: dict[int, Dump], run: Run) -> dict[int, Dump]:
    left_over = left_over_steps(run, {step: dump.written_at for step, dump in dumps.items()})
    return {step: dump for step, dump in dumps.items() if step not in left_over}

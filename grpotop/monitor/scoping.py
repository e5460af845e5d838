"""Finds out what each given path is, without waiting long for a mount that does not answer."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from grpotop.discovery.scope import Scope, current_folder, resolved
from grpotop.errors import UsageError
from grpotop.monitor.threads import Supervisor

_PATIENCE_SECONDS = 1.5


def scope_of(paths: Sequence[str], roots: Sequence[Path], threads: Supervisor) -> Scope:
    """The given paths. Without any: the current folder, the configured roots and the user's jobs.

    One that gives no answer is searched as a folder, and the search will say if it hangs.
    """
    wanted = list(paths) or [str(folder) for folder in (current_folder(), *roots)]
    answers = SimpleQueue[tuple[str, tuple[Path, bool] | UsageError]]()

    def ask(names: Sequence[str]) -> None:
        for name in names:
            try:
                answers.put((name, resolved(name)))
            except UsageError as error:
                answers.put((name, error if paths else (Path(os.path.abspath(name)), True)))

    found: dict[str, tuple[Path, bool]] = {}
    for is_retry in (False, True):  # The second time, none waits behind another.
        left = [name for name in dict.fromkeys(wanted) if name not in found]
        for names in [[name] for name in left] if is_retry else [left]:
            threads.start("scope", partial(ask, names))
        while any(name not in found for name in reversed(left)):
            try:
                name, answer = answers.get(timeout=_PATIENCE_SECONDS)
            except Empty:
                break
            if isinstance(answer, UsageError):
                raise answer
            found[name] = answer
    is_folder = dict(found.get(name) or (Path(os.path.abspath(name)), True) for name in wanted)
    return Scope(
        folders=tuple(path for path in is_folder if is_folder[path]),
        files=tuple(path for path in is_folder if not is_folder[path]),
        includes_jobs=not paths,
    )

"""Finds out what each given path is, on other threads, since its mount may never answer."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from grpotop.discovery.scope import Root, Scope, current_folder
from grpotop.errors import UsageError
from grpotop.monitor.threads import Supervisor

# The launch goes on once no path has answered for this long. It is our own choice.
_PATIENCE_SECONDS = 1.5


def scope_of(paths: Sequence[str], configured_roots: Sequence[Path], threads: Supervisor) -> Scope:
    """Build the scope of `paths`. With none, it is the current folder, the configured roots and the jobs."""
    names = list(paths) or [str(folder) for folder in (current_folder(), *configured_roots)]
    resolver = _Resolver(threads)
    resolver.resolve([names])
    # A path that hangs has held up those behind it, so each that is left gets a thread of its own.
    resolver.resolve([name] for name in names if name not in resolver.answers)

    roots = []
    for name in names:
        answer = resolver.answers.get(name)
        if isinstance(answer, Root):
            roots.append(answer)
        elif answer and paths:  # A configured root may be missing, but a path that was named may not.
            raise answer
        else:
            roots.append(Root.assume_folder(name))
    return Scope.of(roots, includes_jobs=not paths)


class _Resolver:
    """Resolves names on other threads, which only add to `answers` and set the deadline."""

    def __init__(self, threads: Supervisor) -> None:
        self.answers: dict[str, Root | UsageError] = {}
        self._threads = threads
        self._deadline = 0.0

    def resolve(self, batches: Iterable[Sequence[str]]) -> None:
        """Start a thread for each batch of names, and wait for as long as answers keep coming."""
        started = [self._threads.start("scope", partial(self._resolve_in_turn, names)) for names in batches]
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in started:
            while thread.is_alive() and time.monotonic() < self._deadline:
                thread.join(self._deadline - time.monotonic())

    def _resolve_in_turn(self, names: Sequence[str]) -> None:
        for name in names:
            try:
                self.answers[name] = Root.resolve(name)
            except UsageError as error:
                self.answers[name] = error
            self._deadline = time.monotonic() + _PATIENCE_SECONDS

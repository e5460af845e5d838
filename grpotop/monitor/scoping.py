"""Resolves the paths that the user gave. This is done on other threads, since a mount may hang."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from grpotop.discovery.scope import Root, Scope, current_folder
from grpotop.errors import UsageError
from grpotop.monitor.threads import Supervisor

# Start-up stops waiting once no path has been resolved for this long.
# The value is our own choice.
_PATIENCE_SECONDS = 1.5


def scope_of(paths: Sequence[str], configured_roots: Sequence[Path], threads: Supervisor) -> Scope:
    """Build the scope of the search from `paths`, and raise `UsageError` if one cannot be resolved.

    With no paths, the scope is the current folder, the configured roots and the files of the user's jobs. A
    path that hangs is assumed to be a folder.
    """
    names = list(paths) or [str(folder) for folder in (current_folder(), *configured_roots)]
    resolver = _Resolver(threads)
    resolver.resolve([names])
    # A path that hangs blocks the rest of its batch, so each unresolved path is retried on its own thread.
    resolver.resolve([name] for name in names if name not in resolver.results)

    roots = []
    for name in names:
        result = resolver.results.get(name)
        if isinstance(result, Root):
            roots.append(result)
        elif isinstance(result, UsageError) and paths:
            # A missing path is an error only if the user named it. A configured root may be missing.
            raise result
        else:
            roots.append(Root.assume_folder(name))
    return Scope.of(roots, includes_jobs=not paths)


class _Resolver:
    """Resolves paths on other threads. Those threads only add to `results` and extend the deadline."""

    def __init__(self, threads: Supervisor) -> None:
        self.results: dict[str, Root | UsageError] = {}
        self._threads = threads
        self._deadline = 0.0

    def resolve(self, batches: Iterable[Sequence[str]]) -> None:
        """Start a thread for each batch of paths, and wait until all end or results stop arriving."""
        started = [self._threads.start("scope", partial(self._resolve_batch, names)) for names in batches]
        self._deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in started:
            while thread.is_alive() and time.monotonic() < self._deadline:
                thread.join(self._deadline - time.monotonic())

    def _resolve_batch(self, names: Sequence[str]) -> None:
        for name in names:
            try:
                self.results[name] = Root.resolve(name)
            except UsageError as error:
                self.results[name] = error
            self._deadline = time.monotonic() + _PATIENCE_SECONDS

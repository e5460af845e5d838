"""From a command's paths to a loader, and to the errors that stop a command early."""

import sys
from collections.abc import Sequence
from functools import partial

from grpotop.config import Config, load_config
from grpotop.errors import UsageError
from grpotop.formatting import printable
from grpotop.model import Run
from grpotop.runs.loader import Loader
from grpotop.runs.scope import Scope


def new_loader(paths: Sequence[str], config: Config, *, live: bool, with_health: bool) -> Loader:
    diagnose = None
    if with_health:
        from grpotop.analysis.health import examine

        diagnose = partial(examine, muted=config.mute)
    return Loader(
        Scope.of(paths, config.roots),
        poll_seconds=config.poll_seconds if live else None,
        custom_roles=config.roles,
        diagnose=diagnose,
    )


def load_runs(paths: Sequence[str], *, with_health: bool = False) -> tuple[Run, ...]:
    loader = new_loader(paths, load_config(), live=False, with_health=with_health)
    try:
        loader.load()
    finally:
        loader.stop()
    require_runs(loader)
    return loader.snapshot.runs


def require_logs(loader: Loader) -> None:
    """Stop at a file that was named and is no log, unless other paths give runs."""
    verdicts = {file: verdict for file in loader.scope.files if (verdict := loader.verdict(file))}
    if verdicts and len(verdicts) == len(loader.snapshot.searched):
        raise UsageError("; ".join(f"{file}: {verdict}" for file, verdict in verdicts.items()))


def require_runs(loader: Loader) -> None:
    require_logs(loader)
    snapshot = loader.snapshot
    if not snapshot.runs:
        causes = "".join(f"; {notice}" for notice in snapshot.notices[:3])
        raise UsageError(f"no runs found in {', '.join(map(str, snapshot.searched))}{causes}")
    for notice in snapshot.notices[:10]:
        print(f"grpotop: {printable(notice)}", file=sys.stderr)

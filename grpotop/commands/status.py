"""`grpotop status`"""

from collections.abc import Sequence

from grpotop.analysis.summary import most_relevant, reward_text, step_text
from grpotop.commands.loading import load_runs
from grpotop.formatting import duration, printable
from grpotop.model import Role


def status(paths: Sequence[str], *, ascii_only: bool) -> int:
    run = most_relevant(load_runs(paths, with_health=True))
    words = [run.name, run.progress.state.value, step_text(run)]
    if Role.REWARD in run.roles.names:
        words.append(f"reward {reward_text(run)}")
    if (eta_seconds := run.progress.eta_seconds) is not None:
        words.append(f"ETA {duration(eta_seconds)}")
    words += [
        f"{worst.severity.label}: {worst.kind.value.replace('_', ' ')}" for worst in run.health.alarms[:1]
    ]
    line = printable("  ".join(words)).replace("#", "##")  # To tmux, a single # begins a style or a command.
    print(line.encode("ascii", "replace").decode() if ascii_only else line)
    return 0

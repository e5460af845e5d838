"""The notices that are shown when there are no runs, or a run has no metrics."""

from grpotop.analysis.summary import evidence_text, outcome_text
from grpotop.model.run import Run
from grpotop.model.snapshot import Snapshot
from grpotop.trainers.hugging_face import NO_ROWS_ADVICE
from grpotop.widgets.panels.notice import NoticePanel

_MAX_NOTICES = 5
# The maximum number of characters of error output. The notice fills the view, so it can show much more than
# the header.
_LONGEST_EVIDENCE = 600


def no_runs(snapshot: Snapshot) -> NoticePanel:
    """Make the notice that lists the searched paths and any problems with them."""
    places = "\n".join(f"  {path}" for path in snapshot.searched)
    notices = "".join(f"\n! {notice}" for notice in snapshot.problems(most=_MAX_NOTICES))
    return NoticePanel(
        "No runs yet" if snapshot.settled else "Searching",
        f"Searched for checkpoints, trackers' files and logs in:\n{places}\n{notices}\n"
        "Still watching: a run appears here as soon as it writes one of these, or starts in a tmux pane.\n"
        "A pane is read only while its trainer runs. To look at a job afterwards, add 2>&1 | tee train.log "
        "to it.\n\nTo look elsewhere: grpotop PATH\nTo see what it can do: grpotop demo",
    )


def no_rows(run: Run) -> NoticePanel:
    """Make the notice that explains why a run has no metrics."""
    if run.ending:
        evidence = evidence_text(run.ending, _LONGEST_EVIDENCE)
        return NoticePanel("Nothing was logged", f"It {outcome_text(run)}.\n\n{evidence}")
    if run.slurm and run.slurm.is_queued:
        text = f"Slurm has yet to start job {run.slurm.id}. Its run appears here when it does."
        return NoticePanel("Queued", text)
    if run.is_unseen:
        return NoticePanel("Nothing logged yet", "\n\n".join(run.read_problems))
    if any(console.is_pane for console in run.consoles):
        text = (
            "Reading its tmux pane. Charts appear when it prints its first metrics, and 9 shows its output."
        )
        return NoticePanel("Nothing logged yet", text)
    return NoticePanel("Nothing logged yet", f"Watching {run.path}\n\n{NO_ROWS_ADVICE}")

from dataclasses import replace

from grpotop.model import Progress, Snapshot, State
from grpotop.tui.alerts import Alerts
from tests.support import run_of


def test_a_stall_or_a_death_is_news_once_and_not_at_start_up():
    alerts, run = Alerts(), run_of({"loss": [1]})
    states = (State.STALLED, State.LIVE, State.STALLED, State.STALLED, State.DIED, State.DIED)
    snapshots = (Snapshot((replace(run, progress=Progress(state, 5, 9)),), settled=True) for state in states)
    told = [[text for _, text in alerts.news(snapshot)] for snapshot in snapshots]
    assert told == [[], [], ["Stalled at step 5/9"], [], ["Died at step 5/9"], []]

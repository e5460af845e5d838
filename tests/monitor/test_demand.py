"""Work on demand. With a round only once an hour, nothing but the demand itself can bring an answer."""

import threading

from grpotop.follow import console_pager
from grpotop.model.diagnosis import RootCause
from grpotop.model.sample import SampleRequest, StudyRequest
from grpotop.model.snapshot import ConsoleRequest
from grpotop.monitor import Demand
from grpotop.monitor.collector import Collector
from tests.support import wait_for, watching, write

NO_ROUNDS = {"poll_seconds": 3600}


def console_text(monitor):
    page = monitor.snapshot.console
    return page and page.rows[0].text


def test_one_demand_brings_samples_a_study_checkpoints_and_the_console(samples, tmp_path):
    console = ConsoleRequest(write(tmp_path / "log", b"hello\n"))
    with watching(samples / "steps", **NO_ROUNDS) as monitor:
        study = StudyRequest(patterns=("step",), counts_only=True)
        monitor.ask(Demand(monitor.snapshot.runs, study, samples=SampleRequest((7,)), console=console))
        wait_for(lambda: console_text(monitor) == "hello")
        wait_for(lambda: [page.step for page in monitor.snapshot.samples] == [7])
        wait_for(lambda: monitor.snapshot.runs[0].checkpoints is not None)
        assert wait_for(lambda: "samples/match:step" in monitor.snapshot.runs[0].metrics)


def test_samples_that_are_no_longer_wanted_are_let_go(samples):
    with watching(samples / "steps", **NO_ROUNDS) as monitor:
        monitor.ask(Demand(monitor.snapshot.runs, samples=SampleRequest((None,))))
        wait_for(lambda: monitor.snapshot.samples)
        monitor.ask(Demand(monitor.snapshot.runs))
        assert wait_for(lambda: monitor.snapshot.samples == ())


def test_a_request_that_comes_during_a_poll_is_answered(tmp_path, monkeypatch):
    def hold_first_poll(path, real=console_pager.open_unpacked):
        is_polling.set()
        may_go_on.wait(20)
        return real(path)

    is_polling, may_go_on = threading.Event(), threading.Event()
    first, second = (ConsoleRequest(write(tmp_path / name, name.encode())) for name in ("first", "second"))
    monkeypatch.setattr(console_pager, "open_unpacked", hold_first_poll)
    with watching(tmp_path, **NO_ROUNDS) as monitor:
        monitor.ask(Demand(console=first))
        wait_for(is_polling.is_set)
        monitor.ask(Demand(console=second))
        wait_for(lambda: monitor._collector.demand_server._console_pager.request == second)
        may_go_on.set()
        assert wait_for(lambda: console_text(monitor) == "second", seconds=5)


def test_a_demand_that_comes_in_the_middle_of_a_turn_is_served(tmp_path, monkeypatch):
    def ask_in_mid_turn(collector, real=Collector.process_results):
        monitor.ask(Demand(console=second))
        return real(collector)

    first, second = (ConsoleRequest(write(tmp_path / name, name.encode())) for name in ("first", "second"))
    with watching(tmp_path, **NO_ROUNDS) as monitor:
        monitor.ask(Demand(console=first))
        wait_for(lambda: console_text(monitor) == "first")
        monkeypatch.setattr(Collector, "process_results", ask_in_mid_turn)
        monitor._wake.set()
        assert wait_for(lambda: console_text(monitor) == "second", seconds=5)


def test_a_diagnosis_off_screen_is_checked_against_the_runs_samples(samples):
    def hacked_run():
        return next(run for run in monitor.snapshot.runs if run.path == samples / "steps")

    with watching(samples / "steps", samples / "icrm", **NO_ROUNDS) as monitor:
        assert RootCause.REWARD_HACKED not in [one.cause for one in hacked_run().health.diagnoses]
        monitor.ask(Demand(tuple(run for run in monitor.snapshot.runs if run.path != samples / "steps")))
        assert wait_for(lambda: hacked_run().health.diagnoses[0].cause is RootCause.REWARD_HACKED)

"""Every check, over real runs whose faults are known."""

import pytest

from grpotop.analysis.health import examine
from grpotop.model.finding import Severity
from tests.corpus.labelled import FOLDER, LABELS, labelled_run


def test_every_series_has_a_label():
    series = {f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("*/*.csv")}
    assert series == set(LABELS)


@pytest.mark.parametrize("name", LABELS)
def test_a_run_gets_the_findings_of_its_label(name):
    label = LABELS[name]
    why = label["why"]
    required = label.get("must", {})
    health = examine(labelled_run(name))
    worst_by_kind = {finding.kind.value: finding for finding in reversed(health.findings)}
    assert (health.errors, health.unassessed) == ({}, None)

    for kind, expected in required.items():
        assert kind in worst_by_kind, why
        finding = worst_by_kind[kind]
        assert finding.severity.label == expected["severity"], why
        assert finding.start_step == pytest.approx(expected["from_step"], abs=3, rel=0.02), why

    assert set(label.get("must_not", [])).isdisjoint(worst_by_kind), why
    alarms = {finding.kind.value for finding in health.findings if finding.severity > Severity.NOTE}
    assert alarms <= {*required, *label.get("may", [])}, why
    assert set(label.get("missed", [])).isdisjoint(worst_by_kind), "It is found now, so move it to `must`."


@pytest.mark.parametrize("name", LABELS)
def test_a_run_gets_the_one_cause_of_its_label(name):
    label = LABELS[name]
    expected = [label["cause"]] if "cause" in label else []
    assert [diagnosis.name for diagnosis in examine(labelled_run(name)).diagnoses] == expected, label["why"]

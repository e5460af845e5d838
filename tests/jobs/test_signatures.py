"""Every row of the table of signatures is tried on its own example."""

import pytest

from grpotop.jobs.endings.matching import signature_of
from grpotop.jobs.endings.signature import ClueKind, Fatality, Signature
from grpotop.jobs.endings.signatures import SIGNATURES
from grpotop.jobs.endings.wording import WORDING
from grpotop.model.ending import Cause
from tests.jobs.test_endings import run_ending_in, torchrun

each_signature = pytest.mark.parametrize("signature", SIGNATURES, ids=lambda signature: signature.example)


@each_signature
def test_an_example_gets_its_own_signature(signature):
    found = signature_of(signature.example)
    assert found is not None, "No pattern matches the example."
    assert found is signature, f"An earlier signature takes it: that of {found.example!r}."


@each_signature
def test_an_example_at_the_end_of_a_log_gives_its_cause(tmp_path, signature):
    text = f"\n{signature.example}\n"
    if signature.fatality is Fatality.NONE:
        assert run_ending_in(tmp_path, text).ending is None
        text += torchrun(1)
    ending = run_ending_in(tmp_path, text).ending
    if signature.kind is ClueKind.WRAPPER and signature.fatality is Fatality.NONE:
        assert ending.cause is Cause.UNKNOWN  # Outside a traceback, it says no more than the launcher does.
    else:
        assert (ending.cause, ending.evidence) == (signature.cause, signature.example)


def test_every_cause_has_its_words():
    assert set(WORDING) == set(Cause)


@pytest.mark.parametrize(("patterns", "message"), [({}, "needs `contains`"), ({"contains": "Xid"}, "comma")])
def test_a_mistake_in_a_signature_gets_a_message(patterns, message):
    with pytest.raises(ValueError, match=message):
        Signature(example="Xid 79", kind=ClueKind.ERROR, cause=Cause.NODE_FAILURE, **patterns)

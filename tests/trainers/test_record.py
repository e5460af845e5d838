"""A mistake in a trainer's record gets a message that names it."""

import pytest

from grpotop.model.terms import Role
from grpotop.trainers.record import CheckpointFiles, RecordError, SampleFiles, Trainer

SOUND = {"name": "mine", "markers": ("mine/score",), "roles": {Role.REWARD: ("mine/score",)}}
MISTAKES = {
    "markers takes tuples": {"markers": "mine/score"},
    "roles takes tuples": {"roles": {Role.REWARD: "mine/score"}},
    "completion takes tuples": {"samples": SampleFiles(completion="answer")},
    "the marker global_step is a step": {"markers": ("global_step",)},
    "checkpoints.name needs parentheses": {"checkpoints": CheckpointFiles(name=r"save_\d+")},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(RecordError, match=f"mine: {message}"):
        Trainer(**SOUND | MISTAKES[message])

"""A log's trainer is detected first, and then only its record applies."""

import pytest

from grpotop.interpret.roles import assign_roles
from grpotop.interpret.trainer import detect_trainer
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.trainers import TRAINERS
from grpotop.trainers.unknown import UNKNOWN_TRAINER
from tests import writers
from tests.support import points, read

MARKERS = [(trainer, names) for trainer in TRAINERS for names in trainer.marker_sets]


def as_logged(pattern):
    return pattern.replace("*", "x")


def roles_of(*metrics):
    return assign_roles({name: Series.of({1: 0.25, 2: 0.5}) for name in metrics})


@pytest.mark.parametrize(("trainer", "names"), MARKERS, ids=lambda value: getattr(value, "name", None))
def test_each_marker_shows_its_own_trainer(trainer, names):
    found = detect_trainer(map(as_logged, names))
    assert found is trainer, f"{names} is also a marker of {found.name}. Choose another, or set `built_on`."


@pytest.mark.parametrize("trainer", TRAINERS, ids=lambda trainer: trainer.name)
def test_a_log_with_all_of_a_trainers_metrics_is_that_trainers(trainer):
    lists = [*trainer.marker_sets, *trainer.roles.values()]
    found = detect_trainer(as_logged(name) for names in lists for name in names)
    assert found is trainer, f"Its metrics include a marker of {found.name}. If it is a fork, set `built_on`."


def test_a_log_with_no_marker_has_no_trainer():
    assert detect_trainer(["reward", "loss"]) is UNKNOWN_TRAINER


def test_another_trainers_name_gets_no_role():
    roles = roles_of("critic/score/mean", "actor/pg_loss", "env/all/by_group/frac_mixed")
    assert roles.trainer == "verl"
    assert Role.MIXED not in roles.names


@pytest.mark.parametrize("name", ["valid_reward", "dev_reward", "reward_eval"])
def test_an_evaluation_is_known_by_any_of_its_words(name):
    roles = roles_of("reward", name)
    assert (roles.names[Role.REWARD], roles.names[Role.EVAL_REWARD]) == ("reward", name)
    assert roles.evaluations == {name}


def test_verls_wrapper_is_taken_off_its_rows():
    log = read(writers.json_lines({"step": step, "data": {"critic/score/mean": 0.5}} for step in (1, 2)))
    assert points(log.metrics["critic/score/mean"]) == [(1, 0.5), (2, 0.5)]


def test_a_field_that_is_only_named_like_verls_wrapper_overwrites_nothing():
    log = read(writers.json_lines({"step": step, "reward": 0.9, "data": {"reward": 0.1}} for step in (1, 2)))
    assert points(log.metrics["reward"]) == [(1, 0.9), (2, 0.9)]
    assert points(log.metrics["data/reward"]) == [(1, 0.1), (2, 0.1)]


@pytest.mark.parametrize("prefix", ["rewards/train/", "global/train/rewards/"])
def test_tunix(prefix):
    roles = roles_of(*(prefix + name for name in ("sum", "mean", "score/mean", "check_answer")))
    assert (roles.trainer, roles.names[Role.REWARD]) == ("Tunix", f"{prefix}sum")
    assert roles.components == {"check_answer": f"{prefix}check_answer"}


def test_roll_is_not_taken_for_verl():
    roles = roles_of(
        "critic/score/mean", "critic/rewards/mean", "actor_train/grad_norm", "critic/entropy/mean"
    )
    assert (roles.trainer, roles.names[Role.ENTROPY]) == ("ROLL", "critic/entropy/mean")


def test_names_that_scripts_often_use_get_their_roles():
    names = roles_of("reward", "logps/kl", "raw_grad_norm", "clip_fraction").names
    assert [names[role] for role in (Role.KL, Role.GRAD_NORM, Role.CLIP)] == [
        "logps/kl",
        "raw_grad_norm",
        "clip_fraction",
    ]

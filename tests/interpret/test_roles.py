import pytest

from grpotop.interpret import roles as role_table
from grpotop.model.terms import Role
from tests.support import load_one, run_of

CORE = (Role.REWARD, Role.LENGTH, Role.TRUNCATION, Role.CLIP)


def assign_roles(names, custom=(), value=0.5):
    lengths = {name: 200 for name in names if "len" in name.lower() and "clip" not in name}
    return role_table.assign_roles(
        run_of({name: [lengths.get(name, value)] for name in names}).metrics, custom
    )


@pytest.mark.parametrize(
    ("trainer", "core", "decoys"),
    [
        ("TRL", "reward completions/mean_length completions/clipped_ratio clip_ratio", "completion_length"),
        ("ms-swift", "reward completion_length response_clip_ratio clip_ratio", "memory(GiB)"),
        (
            "verl",
            "critic/score/mean response_length/mean response_length/clip_ratio actor/pg_clipfrac",
            "prompt_length/clip_ratio actor/pg_clipfrac_lower actor/ppo_kl",
        ),
        ("verl", "critic_score_mean response_length_mean response_length_clip_ratio actor_pg_clipfrac", ""),
        (
            "EasyR1",
            "reward/overall response_length/mean response_length/clip_ratio actor/pg_clipfrac_higher",
            "",
        ),
        ("OpenRLHF", "reward response_length response_clip_ratio ppo_clip_ratio", ""),
        (
            "slime",
            "rollout/raw_reward rollout/response_len/mean rollout/truncated train/pg_clipfrac",
            "rollout/rewards",
        ),
    ],
)
def test_the_overviews_roles(trainer, core, decoys):
    roles = assign_roles((*decoys.split(), *core.split()))
    assert (roles.trainer, [roles.names[role] for role in CORE]) == (trainer, core.split())
    assert Role.KL not in roles.names


def test_components_of_every_generation(samples):
    assert len(load_one(samples / "triton-kernels").roles.components) == 9
    assert (
        load_one(samples / "negotiation").roles.components["utility_reward_func"]
        == "rewards/utility_reward_func"
    )


def test_preference_scores_are_not_components():
    assert assign_roles(("loss", "rewards/chosen", "rewards/margins", "rewards/accuracies")).components == {}


def test_eval_rows_serve_where_there_are_no_others():
    roles = assign_roles(("eval_reward", "eval_rewards/a_reward", "eval_completion_length"))
    assert (roles.names[Role.REWARD], roles.names[Role.LENGTH]) == ("eval_reward", "eval_completion_length")
    assert roles.components == {"a_reward": "eval_rewards/a_reward"}


def test_configured_names_come_first():
    roles = assign_roles(("reward", "my/score", "part/a"), (("reward", "my/score"), ("component", "part/*")))
    assert (roles.names[Role.REWARD], roles.components) == ("my/score", {"a": "part/a"})


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("reward_avg", Role.REWARD),
        ("train/meanReward", Role.REWARD),
        ("avg_response_len", Role.LENGTH),
        ("Avg Len", Role.LENGTH),
        ("entropy_avg", Role.ENTROPY),
        ("kl_loss", Role.KL),
        ("KL_ref", Role.KL),
        ("pg_clip_frac", Role.CLIP),
        ("completion_clip_rate", Role.TRUNCATION),
        ("val_acc", Role.EVAL_REWARD),
        ("format_reward", Role.REWARD),
        *(
            (name, None)
            for name in ("reward_time", "best_reward", "prompt_len", "kl_coef", "rewarded", "value_loss")
        ),
        *((name, None) for name in ("clip_frac", "clip_ratio", "approx_kl", "kl_div", "mean_token_accuracy")),
    ],
)
def test_guesses_go_by_whole_words_and_need_evidence(name, role):
    roles = assign_roles((name,))
    assert (roles.role_of(name), roles.trainer, name in roles.guessed) == (role, None, role is not None)


def test_a_guess_must_fit_the_values():
    assert assign_roles(("truncated_rate", "entropy_avg"), value=300).names == {}


def test_another_metric_can_be_the_evidence():
    roles = assign_roles(("clip_frac", "cliprange", "kl_div", "beta"))
    assert (roles.names[Role.CLIP], roles.names[Role.KL]) == ("clip_frac", "kl_div")


def test_a_configured_role_beats_a_guess():
    roles = assign_roles(("reward_avg", "mine"), (("reward", "mine"),))
    assert (roles.names[Role.REWARD], roles.guessed) == ("mine", frozenset())


def test_an_eval_sets_score_is_found_in_any_order():
    names = ("rollout/raw_reward", "eval/aime/response_len/mean", "eval/aime-truncated_ratio", "eval/aime")
    assert {assign_roles(order).names[Role.EVAL_REWARD] for order in (names, names[::-1])} == {"eval/aime"}


def test_names_under_a_wrapper_keep_their_roles():
    roles = run_of({"metrics/rollout/rewards": [0], "metrics/rollout/raw_reward": [1]}).roles
    assert (roles.trainer, roles.names[Role.REWARD]) == ("slime", "metrics/rollout/raw_reward")


@pytest.mark.parametrize("name", ["lr", "learning_rate", "opt/lr", "opt/learning_rate", "optimizer/lr"])
def test_the_learning_rate_is_found_where_the_trainers_record_has_none(name):
    roles = assign_roles(("train/mean_gen_tokens_per_sample", name), value=1e-6)
    assert (roles.trainer, roles.names.get(Role.LEARNING_RATE)) == ("NeMo-RL", name)


def test_open_instructs_val_is_training():
    roles = assign_roles(("scores", "val/sequence_lengths", "objective/kl2_avg"))
    assert (roles.trainer, set(roles.names)) == ("open-instruct", {Role.REWARD, Role.LENGTH, Role.KL})


@pytest.mark.parametrize("name", ["evaluation/reward", "dev/reward", "valid/reward"])
def test_a_held_out_reward_is_no_component(name):
    roles = assign_roles(["reward", name])
    assert (list(roles.validation.values()), roles.components) == ([name], {})


def test_the_names_of_trls_self_distillation():
    names = ("reward_mean", "flat_group_fraction", "rewards/accuracy_reward")
    roles = run_of(
        {"completions/mean_length": [9], **{f"self_distillation/{name}": [1] for name in names}}
    ).roles
    assert (roles.names[Role.REWARD], roles.names[Role.ZERO_STD], list(roles.components)) == (
        "self_distillation/reward_mean",
        "self_distillation/flat_group_fraction",
        ["accuracy_reward"],
    )

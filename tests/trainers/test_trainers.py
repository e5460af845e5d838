import ast
import re
from pathlib import Path

import pytest

import grpotop
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.model.terms import Role
from grpotop.trainers import TRAINERS
from grpotop.trainers.settings import allowed_settings


def source_trees():
    package = Path(grpotop.__file__).parent
    paths = [
        path for folder in (package, package / "tui", package / "widgets") for path in folder.rglob("*.py")
    ]
    return {path: ast.parse(path.read_text("utf-8")) for path in set(paths)}


def strings_in(tree):
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (
        node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings
    )
    return [text.decode("latin-1") if isinstance(text, bytes) else str(text) for text in constants]


def test_no_trainer_is_spelled_outside_its_record():
    """Plain words such as "reward" are left out, as the screen uses them too."""
    fields = [
        name
        for trainer in TRAINERS
        for names in (*trainer.marker_sets, *trainer.roles.values(), trainer.settings, trainer.step_keys)
        for name in names
    ]
    particular = {name for name in fields if re.search("[/_.]", name)} - {role.name.lower() for role in Role}
    particular -= {"max_steps"}  # Also a key of our own JSON.
    particular -= {"run_name"}  # Also a column of Trackio's tables.
    particular -= {"model_type"}  # Also a key of SwanLab's records.
    particular -= {"grad_norm", "reward_std", "num_tokens", "train/loss"}  # The vocabulary has these for all.
    names = re.compile("|".join(rf"\b{re.escape(trainer.name)}\b" for trainer in TRAINERS), re.IGNORECASE)
    found = [
        (path.name, text)
        for path, tree in source_trees().items()
        if path.parent.name != "trainers"
        for text in strings_in(tree)
        if text in particular or names.search(text)
    ]
    assert found == []


def test_no_two_classes_share_a_name():
    names = [
        node.name for tree in source_trees().values() for node in tree.body if isinstance(node, ast.ClassDef)
    ]
    assert sorted(names) == sorted(set(names))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        *(
            (name, True)
            for name in ("eval_reward", "val-core/gsm8k/acc/mean@1", "val/reward_score", "test/env/x")
        ),
        *((name, False) for name in ("reward", "value_loss", "valid_format", "rewards/test_reward")),
    ],
)
def test_what_is_an_evaluation(metric, expected):
    assert is_evaluation(metric) is expected


def test_a_folder_is_kept_whole_and_an_address_is_masked():
    folder = "runs/max_token=512/seed1"
    assert allowed_settings({"output_dir": folder}) == {"output_dir": folder}
    assert allowed_settings({"output_dir": "s3://me:pw@host/a"}) == {"output_dir": "s3://me:***@host/a"}


def test_every_number_is_kept_unless_its_name_calls_it_a_secret():
    numbers = {"dropout": 0.1, "lora": {"rank": 8, "betas": [0.9, 0.99]}, "pin_memory": True, "max_token": 9}
    secrets = {"api_key": 1234, "db": {"password": 1234, "pin": 1234}, "credentials": {"user": 1234}}
    others = {"judge_url": "http://host", "_wandb": {"t": 3}, "unset": float("nan"), "huge": 2**70}
    assert allowed_settings({**numbers, **secrets, **others}) == {
        "dropout": 0.1,
        "lora.rank": 8,
        "lora.betas": (0.9, 0.99),
        "pin_memory": True,
        "max_token": 9,
    }


def test_a_configuration_that_holds_itself_is_read_to_an_end():
    config = {"dropout": 0.1}
    config.update(a=config, b=config)
    assert allowed_settings(config)["dropout"] == 0.1

"""What users stored with each release opens whole."""

import json
from pathlib import Path

import pytest

from grpotop.config import Config, config_path, load_config
from grpotop.model.finding import Kind
from grpotop.model.run import State
from grpotop.model.saved_state import SavedState
from grpotop.state_file import change_state, load_state, state_path
from tests import writers
from tests.support import load_one, write

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize(("release", "settings"), [("0.1.0", ()), ("0.2.0", ("my.option", "lora_dropout"))])
def test_the_configuration(private_home, release, settings):
    write(config_path(), (DATA / release / "config.toml").read_bytes())
    assert load_config() == Config(
        roots=(private_home / "runs", Path("/scratch/experiments")),
        theme="dark",
        settings=settings,
        mute=frozenset({Kind.SATURATED_COMPONENT}),
        roles=(
            ("reward", "my/score"),
            ("length", "gen_len"),
            ("length", "tokens/mean"),
            ("component", "my/parts/*"),
        ),
    )


@pytest.mark.parametrize(
    ("release", "pins"), [("0.1.0", ("kl", "rewards/format_reward/mean")), ("0.2.0", ("reward", "kl"))]
)
def test_the_saved_state_also_after_a_change(release, pins):
    write(state_path(), (DATA / release / "state.json").read_bytes())
    assert load_state() == SavedState("light", pins)
    assert change_state(lambda state: state.with_pin("loss", pinned=True)) is None
    assert load_state() == SavedState("light", (*pins, "loss"))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_callbacks_log(tmp_path, release):
    data = (DATA / release / "grpotop.jsonl").read_bytes()
    run, (header, *rows) = (
        load_one(write(tmp_path / "grpotop.jsonl", data)),
        map(json.loads, data.splitlines()),
    )
    assert json.loads(json.dumps(run.settings)) == header["settings"]
    assert (run.progress.state, run.problems, run.progress.updated_at) == (
        State.FINISHED,
        (),
        rows[-1]["time"],
    )
    logged = {(name, row["step"]): value for row in rows for name, value in writers.without_step(row).items()}
    logged = {key: value for key, value in logged.items() if key[0] != "time" and value is not None}
    assert {(name, step): run.metrics[name].at(step) for name, step in logged} == pytest.approx(
        logged, nan_ok=True
    )

import pprint

from tests import writers
from tests.support import read


def test_a_pretty_printed_dict_is_a_row():
    text = "".join(f"{pprint.pformat(writers.without_step(row))}\n" for row in writers.grpo_rows(3))
    assert len(read(text.encode()).metrics["reward"]) == 3


def test_settings_dumps_pass_the_allow_list():
    config = {
        "actor_rollout_ref": {"rollout": {"n": 8, "text": "a {" + " word" * 30 + "}"}},
        "data": {"max_response_length": 512},
    }
    lines = pprint.pformat({**config, "wandb_key": "secret"}).splitlines()
    dump = "".join(f"(TaskRunner pid=7) {line}\n(Worker pid=8) loading\n" for line in lines)
    assert read(dump.encode()).settings == {"actor_rollout_ref.rollout.n": 8, "data.max_response_length": 512}
    dump = "----- arguments -----\n  lr ....... 1e-06\n  use_tis .... False\n  wandb_key ... x\n--- end ---\n"
    assert read(dump.encode()).settings == {"lr": 1e-6, "use_tis": False}


def test_a_settings_dump_outlasts_its_own_processs_stderr():
    config = {"actor_rollout_ref": {"rollout": {"n": 8, "pad": "x" * 70}}, "trainer": {"save_freq": 5}}
    tag = "(TaskRunner pid=7) "
    stderr = (
        f'{tag}a.py:4: UserWarning: {{\n{tag}  warnings.warn("a")\n{tag}  "key": {{}},\n{tag}\rMap: 0%|\n'
    )
    dump = "".join(f"{tag}{line}{stderr}" for line in pprint.pformat(config).splitlines()[1:])
    first = f"{tag}{pprint.pformat(config).splitlines()[0]}\n"
    assert read((first + dump).encode()).settings == {
        "actor_rollout_ref.rollout.n": 8,
        "trainer.save_freq": 5,
    }

import pytest

from grpotop.console_text import safe_line

SECRET = "Zq7xK2mPv9Lw4Rt8Yb3Nc6Hd"


@pytest.mark.parametrize(
    "line",
    [
        f"login with hf_{SECRET} failed",
        f"hf_{SECRET[:9]}\x1b[0m{SECRET[9:]}",
        f"Incorrect API key provided: sk-proj-{SECRET}.",
        f"wandb_v1_{SECRET}",
        f"headers={{'Authorization': 'Bearer {SECRET}'}}",
        f"Authorization: Basic {SECRET}",
        f"git clone https://me:{SECRET}@host/repo",
        f"redis://:p@{SECRET}@host:6379",
        f"+ export WANDB_API_KEY={SECRET}",
        f"+ wandb login {SECRET}",
        f"hub_token='{SECRET}', seed=1",
        f'{{"env_vars": {{"OPENAI_API_KEY": "{SECRET}"}}}}',
        f'{{\\"apiKey\\": \\"{SECRET}\\"}}',
        f"['--wandb-key', '{SECRET}']",
        f"train.py --hf_token {SECRET} --seed 1",
        f"  wandb_key ...................... {SECRET}",
        f"password: 'two {SECRET}'",
        f"AWS_SECRET_ACCESS_KEY={SECRET}",
        f"https://host/api?access_token={SECRET}&x=1",
        f"https://bucket.host/weights?X-Amz-Signature={SECRET}",
        f"git clone https://{SECRET}@host/repo",
        f"overrides: ['seed=1', '+reward.api_key={SECRET}']",
        f"Using the API key {SECRET} for the judge",
        f"api_keys=['{SECRET}', '{SECRET}']",
        f"<api_key>{SECRET}</api_key>",
        f"HF_TOKEN_READ={SECRET}",
        f"full_key: {SECRET}",
        f"MIIEvQIBADANBgkq{SECRET}{SECRET}",
    ],
)
def test_credentials_are_masked(line):
    assert (SECRET[9:] in safe_line(line), "***" in safe_line(line)) == (False, True)


@pytest.mark.parametrize(
    "line",
    [
        "os.environ['JUDGE_API_KEY'] = 'opensesame'",
        'os.environ.setdefault("JUDGE_API_KEY", "opensesame")',
        'key = os.getenv("JUDGE_API_KEY", "opensesame")',
        "api_key: str = 'opensesame'",
        "api_key: Optional[SecretStr] = SecretStr('opensesame')",
        "Judge(api_key=pydantic.SecretStr('opensesame'))",
        "token=b'opensesame'",
        "token=['opensesame']",
        "│ api_key │ opensesame │",
        "| judge.api_key   | opensesame |",
        "API_KEY_2\topensesame",
        "'secret' => 'opensesame'",
        "judge_key: opensesame",
        "+ export DB_PASS=opensesame",
        "curl -s -u me:opensesame https://host",
        "api_keys=['first', 'opensesame']",
    ],
)
def test_a_value_of_no_known_shape_is_masked_however_it_is_assigned(line):
    assert "opensesame" not in safe_line(line)


def test_a_bare_wandb_key_is_masked_and_a_commit_in_a_path_is_not():
    digits = "0123456789abcdef" * 2 + "01234567"
    assert (
        safe_line(f"logging in as {digits} for snapshots/{digits}")
        == f"logging in as *** for snapshots/{digits}"
    )


@pytest.mark.parametrize(
    "line",
    [
        "KeyError: 'answer'",
        "{'num_tokens': 4032, 'time_per_token': 0.02}",
        "hub_token=None, eos_token='<|im_end|>', max_new_tokens=512",
        "see https://host:8000/docs or mail me@host",
        "task-specific-reward-function",
        "    full_key: actor_rollout_ref.actor.fsdp2.foo",
        "    full_key: trainer.logger[0]",
        "{'prompt_key': 'prompt', 'reward_fn_key': 'data_source'}",
        "api_key: str | None = None",
        "eos token set for /models/Qwen2ForCausalLM7B",
        "Skipping monkey patch for Qwen25ForCausalLM",
    ],
)
def test_ordinary_lines_stay_as_they_are(line):
    assert safe_line(line) == line


def test_no_escape_sequence_is_left():
    assert safe_line("\x1b[1;31mred\x1b[0m \x1b]52;c;AAAA\x07\x1bc\x9b2J") == r"red \x1bc\x9b2J"

"""Secret keys in samples."""

import json

import pytest

from grpotop.cli import main
from grpotop.samples.reading.masking import masked_bytes, masked_text
from tests import writers
from tests.driver import driving
from tests.support import write

SECRET = "Zq7xK2mPv9Lw4Rt8Yb3Nc6HdZq7xK2mPv9Lw4Rt8"


COMMIT = "0123456789abcdef" * 2 + "01234567"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"HF_TOKEN=hf_{SECRET}\nHOME=/root", "HF_TOKEN=***\nHOME=/root"),
        (f"密钥是sk-proj-{SECRET}。", "密钥是***。"),
        (rf'{{"stdout": "a\nsk-{SECRET}"}}', r'{"stdout": "a\n***"}'),
        (f"\x1b[32msk-{SECRET}", "\x1b[32m***"),
        (f"WANDB_API_KEY={COMMIT}", "WANDB_API_KEY=***"),
        (f"aws_secret_access_key = {SECRET}", "aws_secret_access_key = ***"),
        (f"-H 'Authorization: Bearer {SECRET}'", "-H 'Authorization: Bearer ***'"),
        (f"postgres://me:{SECRET}@host/db", "postgres://me:***@host/db"),
        (
            f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n{SECRET}==\n-----END RSA PRIVATE KEY-----",
            "-----BEGIN RSA PRIVATE KEY-----\n***\n-----END RSA PRIVATE KEY-----",
        ),
        (
            f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{SECRET}\n"
            "-----END RSA PRIVATE KEY-----",
            "-----BEGIN RSA PRIVATE KEY-----***-----END RSA PRIVATE KEY-----",
        ),
    ],
)
def test_keys_of_a_known_shape_are_masked(text, expected):
    assert (masked_text(text), masked_bytes(text.encode())) == (expected, expected.encode())


@pytest.mark.parametrize(
    "text",
    [
        "key = 3\npassword = 'hunter2'\ntoken = lexer.next()",
        f"git checkout {COMMIT}",
        "model = hf_AutoModelForCausalLM()",
        "pip install sk-learn-with-all-of-its-extras",
        "<label class='sk-toggleable__label-arrow-container'>",
        "a task-specific-reward-function-v2",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_RIGHT_HERE",
        "postgres://user:password@localhost/db",
    ],
)
def test_what_a_model_wrote_stays_as_it_is(text):
    assert masked_text(text) == text


@pytest.fixture
def leaky_run(tmp_path):
    """From step 6 on, a tool prints a key. Prompts and ground truths always have it."""
    key = f"hf_{SECRET}"
    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(10)))
    for step in range(1, 11):
        call = {"function": {"name": "login", "arguments": json.dumps({"token": key})}}
        leak = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": f"TOKEN={key}"}]
        rows = [
            {"input": f"Q{index // 4} {key}", "output": leak if step > 5 else "no", "score": 1, "gts": key}
            for index in range(16)
        ]
        write(tmp_path / f"rollouts/{step}.jsonl", writers.json_lines(rows))
    return tmp_path


@pytest.mark.parametrize("options", [[], ["--json"], ["--trends"], ["--trends", "--json"]])
def test_no_command_prints_a_key(leaky_run, capfd, options):
    assert main(["samples", str(leaky_run), *options]) == 0
    printed = capfd.readouterr().out.lower()
    assert ("token" in printed or "login" in printed, SECRET[:12].lower() in printed) == (True, False)


async def test_no_key_reaches_the_screen_or_the_clipboard(leaky_run):
    async with driving(leaky_run) as app:
        await app.press("6")
        screen = await app.until("TOKEN=***")
        await app.press("c")
        assert "***" in app.app.clipboard
        assert SECRET[:12] not in screen + app.app.clipboard

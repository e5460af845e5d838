import pytest

from grpotop.parsing import setting_from_text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('["Qwen/Qwen2.5-7B"]', ["Qwen/Qwen2.5-7B"]),
        ('"Foo"', "Foo"),
        (r'[True, "Say \"True\""]', [True, 'Say "True"']),
    ],
)
def test_quoted_strings_in_a_setting_keep_their_case(text, value):
    assert setting_from_text(text) == value


@pytest.mark.parametrize(
    ("text", "value"), [("None", None), ("False", False), ("1E-06", 1e-6), ("[0.9, 0.95]", [0.9, 0.95])]
)
def test_a_setting_is_parsed_as_python_prints_it(text, value):
    assert setting_from_text(text) == value


@pytest.mark.parametrize("text", ["Qwen/Qwen2.5-7B", "inf", "NaN", "['A']", '"Unclosed', ""])
def test_any_other_setting_stays_text(text):
    assert setting_from_text(text) == text

"""Chat messages as turns."""

from tests import writers
from tests.samples.support import page_of
from tests.support import load_one, write


def test_reasoning_and_tool_calls_read_as_turns(tmp_path):
    call = {"type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
    completion = [
        {"role": "assistant", "reasoning_content": "I need a tool.", "content": "", "tool_calls": [call]},
        {"role": "tool", "name": "add", "content": "4"},
        {"role": "assistant", "content": "It is 4."},
    ]
    row = {"step": 1, "prompt": "system\nBe brief.\nuser\n2+2?", "completion": completion, "reward": 1}
    [sample] = page_of(load_one(write(tmp_path / "dump.jsonl", writers.json_lines([row])))).samples
    assert [turn.text for turn in sample.completion_turns] == ["I need a tool.", "add(a=2)", "4", "It is 4."]

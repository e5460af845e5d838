"""What became of each prompt."""

from grpotop.model.sample import Fate
from tests.samples.support import dumps, studied


def test_each_prompt_has_a_fate(tmp_path):
    def sample_of(step, index, prose):
        return {"reward": int([False, True, step > 10, step < 10][index // 4 % 4])}

    prompts = studied(dumps(tmp_path, sample_of), with_prompts=True).samples.prompts
    fates = {prompt.label: prompt.fate for prompt in prompts}
    expected = [Fate.ALWAYS_FAILED, Fate.ALWAYS_SOLVED, Fate.LEARNED, Fate.FORGOTTEN]
    assert [fates[f"Problem {number}"] for number in range(4)] == expected

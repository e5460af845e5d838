import time

import pytest

from tests.support import read


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("  5%|#| 1/20 [00:01<00:02, 1.0s/it", "a"),
        ("step:1 - a/b:tensor(", "1"),
        ("Step 1 loss=", "1"),
        ("Step 1\n  a: 1\n", " "),
        ("{'loss': 1, 'epoch': 1}", "{'epoch': 1}"),
        ("", "10:00:00 "),
    ],
)
def test_a_very_long_line_takes_no_quadratic_time(start, repeated):
    data = f"Loading\n{start}{repeated * (200_000 // len(repeated))}x\n".encode()
    began = time.process_time()
    read(data)
    assert time.process_time() - began < 5  # A quadratic pattern takes half a minute or more.

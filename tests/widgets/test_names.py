import pytest

from grpotop.widgets.names import shortened_apart


def test_names_that_fit_are_left_alone():
    assert shortened_apart(("seed1", "seed2"), 5) == {"seed1": "seed1", "seed2": "seed2"}


def test_the_names_of_a_sweep_keep_their_numbers():
    names = ("qwen_base_lr1e-6_seed1", "qwen_base_lr5e-6_seed2")
    assert list(shortened_apart(names, 14).values()) == ["q_b_l1e-6_s1", "q_b_l5e-6_s2"]


def test_names_that_cannot_be_told_apart_are_numbered():
    labels = shortened_apart(("aaaaaaaXaaaaaaa", "aaaaaaaYaaaaaaa"), 6)
    assert [label[-2:] for label in labels.values()] == ["~1", "~2"]


@pytest.mark.parametrize("width", [6, 9, 14, 20])
def test_no_two_names_are_shortened_to_one(sweep, width):
    names = (
        *(path.name for path in sweep.glob("grid/*")),
        "response_length/clip_ratio",
        "prompt_length/clip_ratio",
    )
    texts = shortened_apart(names, width).values()
    assert (len(set(texts)), max(map(len, texts)) <= width) == (len(names), True)

import math

from tests.support import read


def test_every_spelling_of_a_number():
    line = (
        "{'loss': '2.433e+04', 'a': nan, 'b': None, 'c': np.float64(-0.5), 'd': -inf, 'e': "
        "[\"it's\"], 'epoch': 1}"
    )
    values = {name: series.at(None) for name, series in read(line.encode()).metrics.items()}
    assert math.isnan(values.pop("a"))
    assert values == {"loss": 24330, "c": -0.5, "d": -math.inf, "epoch": 1}

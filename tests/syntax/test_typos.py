from hypothesis import given
from hypothesis import strategies as st

from symshape.syntax.typos import meant

LETTERS = "abc"


def slips(name):
    cuts = [(name[:at], name[at:]) for at in range(len(name) + 1)]
    put = {a + c + b[skip:] for a, b in cuts for c in ("", *LETTERS) for skip in (0, 1)}
    return (put | {a + b[:2][::-1] + b[2:] for a, b in cuts}) - {name}


@given(st.text(LETTERS, min_size=3, max_size=5), st.text(LETTERS, max_size=5))
def test_exactly_the_names_one_slip_away_are_suggested(typed, other):
    assert all(meant(typed, [name]) == name for name in slips(typed))
    assert (meant(typed, [other]) is not None) == (other in slips(typed))


def test_swapped_letters_are_the_likeliest_slip():
    assert meant("laod", ["laud", "load"]) == "load"
    assert meant("j", ["i"]) is meant("load", ["load", "loads"]) is None

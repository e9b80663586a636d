"""With the strides fixed, the faults of flattened loops are found by elimination."""

from itertools import product
from math import inf
from random import Random

from symshape.analysis.questions.fixed_strides import FixedStrides
from symshape.analysis.trace.sites import counter_name
from symshape_solver import Budget, Facts, all_of, compare, symbol

COUNTERS, SIZES = [counter_name(depth) for depth in range(1, 5)], ["M", "T"]


def test_each_point_is_an_answer_and_most_small_answers_are_found():
    facts = Facts(dict.fromkeys(COUNTERS, (0, inf)) | dict.fromkeys(SIZES, (1, inf)))
    found = possible = 0
    for seed in range(60):
        rng = Random(seed)
        a, b, c, d = (rng.randint(0, 2) for _ in range(4))

        def parts(i, j, k, m, rows, tile, a=a, b=b, c=c, d=d):
            index, other = i * rows + j * a + b, k * rows + m * tile * c
            return (index, "==", other), (i, "<", k), (j, "<", tile + d), (m, "<", rows)

        def holds(*values):
            (x, _, y), *limits = parts(*values)
            return x == y and all(low < high for low, _, high in limits)

        question = all_of(compare(*part) for part in parts(*map(symbol, COUNTERS + SIZES)))
        point = FixedStrides(facts, question, Budget(600_000)).anywhere()
        assert point is None or holds(*(point[name] for name in COUNTERS + SIZES))
        if any(holds(*at) for at in product(*[range(3)] * 4, *[range(1, 4)] * 2)):
            possible, found = possible + 1, found + (point is not None)
    assert possible >= 20 and found >= 0.9 * possible

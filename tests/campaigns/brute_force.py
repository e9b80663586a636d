"""Compare random queries with enumeration: `python -m tests.campaigns.brute_force --seed 0`.

Each query has a seed of its own, so `--only NUMBER` asks a failing one again.
"""

import argparse
import json
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from random import Random

from tests import random_queries

SHARES = {
    "prove": 90,
    "simplify": 50,
    "guards": 20,
    "overlap": 20,
    "layout": 12,
    "deps": 7,
    "triton": 1,  # needs Triton
    "prove with bits": 34,
    "simplify with bits": 8,
    "guards with bits": 5,
    "deps with bits": 2,
    "triton with bits": 1,
}
MAX_UNKNOWN = 0.1  # of each operation's queries
_ROUND = list(Counter(SHARES).elements())


def outcome(seed, number):
    op = _ROUND[number % len(_ROUND)]
    try:
        name, *with_bits = op.split()
        options = {"bits": True} if with_bits else {}
        _, result = getattr(random_queries, name)(Random(f"{seed} {number}"), **options)
    except AssertionError:
        print(f"query {number} is wrong\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        return op, "wrong"
    if result is None:
        return op, "contradiction"
    return op, "unknown" if '"unknown"' in json.dumps(result) else "decided"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200_000)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only", type=int)
    parser.add_argument("--bits", action="store_true", help="skip the queries without bits")
    options = parser.parse_args()
    numbers = range(options.count) if options.only is None else [options.only]
    if options.bits:
        numbers = [number for number in numbers if "bits" in _ROUND[number % len(_ROUND)]]
    with ProcessPoolExecutor(options.jobs) as pool:
        counts = Counter(pool.map(partial(outcome, options.seed), numbers, chunksize=len(_ROUND)))
    kinds = ("decided", "contradiction", "unknown", "wrong")
    print(f"| Operation | {' | '.join(kinds)} |\n|---|{'--:|' * len(kinds)}")
    for op in SHARES:
        print(f"| {op} | {' | '.join(f'{counts[op, kind]:,}' for kind in kinds)} |")
    asked = Counter(op for op, _ in counts.elements())
    if undecided := [op for op in asked if counts[op, "unknown"] > MAX_UNKNOWN * asked[op] + 1]:
        sys.exit(f"too many answers are unknown: {', '.join(undecided)}")
    sys.exit(any(counts[op, "wrong"] for op in SHARES))


if __name__ == "__main__":
    main()

"""Compare generated launches with Triton's compiler: `python -m tests.campaigns.triton_launches`.

Each launch has a seed of its own, so `--only SEED` shows a failing one again. The installed Triton
is the oracle; put another on `PYTHONPATH` to use that.
"""

import argparse
import re
import sys
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version

from tests.triton.oracle.comparison import Comparison, Disagreement, compare
from tests.triton.oracle.faults import CHECKS
from tests.triton.oracle.generator import generate
from tests.triton.oracle.process import choose_the_compiler

LEAST_SHARE_DECIDED = 0.85
TIMEOUT_MS = 2_000


def outcome(seed, as_query=False, **options):
    _, case = generate(seed, as_query)
    try:
        return compare(case, seed, as_query=as_query, **options)
    except Exception:
        failure = Disagreement("the oracle fails", traceback.format_exc(-4))
        return Comparison(disagreements=[failure])


class Tallies:
    def __init__(self):
        self.launches = Counter()
        self.verdicts = defaultdict(Counter)
        self.counts, self.reasons = Counter(), Counter()
        self.seeds = defaultdict(list)

    def add(self, seed, result):
        verdicts = set(result.verdicts.values())
        self.launches[next((v for v in ("refuted", "unknown") if v in verdicts), "proved")] += 1
        for name, verdict in result.verdicts.items():
            self.verdicts[name][verdict] += 1
        self.counts += result.counts
        self.reasons.update(re.sub(r"\S*kernel_\S+|\d+", "_", r) for r in result.reasons.values())
        for disagreement in result.disagreements:
            self.seeds[disagreement.kind].append(seed)

    @property
    def share_decided(self):
        total = sum(self.verdicts.values(), Counter())
        return 1 - total["unknown"] / total.total() if total else 0

    def __str__(self):
        def listed(counter):
            return ", ".join(f"{count} {name}" for name, count in sorted(counter.items()))

        lines = [
            f"{count:6} unknown: {why.splitlines()[0][:110]}"
            for why, count in self.reasons.most_common(10)
        ]
        lines.append(f"{self.launches.total()} launches: {listed(self.launches)}")
        lines += [f"  {name}: {listed(self.verdicts[name])}" for name in CHECKS]
        lines += [f"{count:8} {name}" for name, count in sorted(self.counts.items())]
        lines.append(f"{self.share_decided:.1%} of the checks are decided")
        lines += [f"{len(seeds)} {kind}, as at {seeds[:12]}" for kind, seeds in self.seeds.items()]
        lines.append(f"{sum(map(len, self.seeds.values()))} disagreements")
        return "\n".join(lines)


def described(seed, result, as_query):
    family, case = generate(seed, as_query)
    return "\n".join([f"seed {seed} ({family})", str(case), *map(str, result.disagreements), ""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--query", action="store_true", help="ask the `triton` query, not `check`")
    options = parser.parse_args()
    judge = partial(outcome, as_query=options.query, timeout_ms=TIMEOUT_MS)
    seeds = options.only or range(options.seed, options.seed + options.count)
    tallies = Tallies()
    with ProcessPoolExecutor(options.jobs, initializer=choose_the_compiler) as pool:
        for seed, result in zip(seeds, pool.map(judge, seeds), strict=True):
            tallies.add(seed, result)
            if options.only or result.disagreements:
                print(described(seed, result, options.query), flush=True)
            if options.only:
                print(result.verdicts, result.reasons, "", sep="\n")
    print(f"Triton {version('triton')}\n{tallies}")
    # A query cannot spell every launch, so only `check` is held to the share.
    is_held = not (options.only or options.query)
    too_few_decided = is_held and tallies.share_decided < LEAST_SHARE_DECIDED
    sys.exit(bool(tallies.seeds) or too_few_decided)


if __name__ == "__main__":
    main()

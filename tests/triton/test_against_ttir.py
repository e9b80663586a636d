"""A seeded sample of the campaign that compares generated launches with Triton's compiler."""

from tests.campaigns.triton_launches import LEAST_SHARE_DECIDED, Tallies, described, outcome

from .oracle.asserting import needs_triton
from .oracle.faults import CHECKS
from .oracle.process import with_the_compiler

pytestmark = needs_triton


def sample(seeds, as_query=False):
    tallies, wrong = Tallies(), []
    for seed in seeds:
        result = with_the_compiler(outcome, seed, as_query)
        tallies.add(seed, result)
        if result.disagreements:
            wrong.append(described(seed, result, as_query))
    assert not wrong, "\n".join([*wrong[:3], str(tallies)])
    return tallies


def test_check_agrees_with_ttir():
    seeds = range(300)
    tallies = sample(seeds)
    assert tallies.share_decided >= LEAST_SHARE_DECIDED, tallies
    for name in CHECKS:
        assert tallies.verdicts[name]["proved"], tallies
        assert tallies.verdicts[name]["refuted"], tallies
    refutations = sum(verdicts["refuted"] for verdicts in tallies.verdicts.values())
    assert tallies.counts["refutations replayed"] >= 0.9 * refutations, tallies
    assert tallies.counts["programs compared with the model"] >= len(seeds), tallies


def test_the_query_agrees_with_ttir():
    tallies = sample(range(300, 400), as_query=True)
    # A query cannot spell every launch, such as one whose wrappers are applied by a call.
    assert tallies.share_decided >= 0.5, tallies

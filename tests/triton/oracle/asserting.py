"""What a test calls to hold symshape to Triton's compiler."""

import importlib.util

import pytest

from .cases import small_case
from .comparison import compare
from .faults import CHECKS
from .process import with_the_compiler

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")


def agrees(body, *, refuted=None, unknown=(), **launch):
    """Fail unless `check` decides every check of `small_case(body, **launch)` as TTIR behaves.

    The model must also give the accesses of each program that is compared. `refuted`, if given,
    names exactly the checks that fail. `unknown` names those that may stay undecided, and then the
    model may give up too. Each is a sequence of names, or one string of them.
    """
    __tracebackhide__ = True
    if not importlib.util.find_spec("triton"):
        pytest.skip("needs Triton")
    case, unknown = small_case(body, **launch), _names(unknown)
    result = with_the_compiler(compare, case, small=6, boundary=4, modelled_programs=3)
    problems = [*map(str, result.disagreements)]
    problems += [f"{n} is unknown: {why}" for n, why in result.reasons.items() if n not in unknown]
    found = {name for name, verdict in result.verdicts.items() if verdict == "refuted"}
    if refuted is not None and found != _names(refuted):
        problems.append(f"the refuted checks are {sorted(found)}, not {sorted(_names(refuted))}")
    if result.counts["programs that the model cannot say"] and not unknown:
        problems.append("the model cannot give the accesses")
    if result.counts["refutations too long to replay"]:
        problems.append("a counterexample is too long to replay")
    # A slip in the test's own kernel would otherwise leave nothing to compare.
    never_compiles = result.counts["runs"] == result.counts["runs that do not compile"]
    if never_compiles and "well_formed" not in _names(refuted or ()) | unknown:
        problems.append("Triton compiles the kernel at none of the sizes")
    assert not problems, "\n".join([*problems, str(case)])
    return result.verdicts


def _names(given):
    names = set(given.split() if isinstance(given, str) else given)
    assert names <= set(CHECKS), f"the checks are {CHECKS}"
    return names

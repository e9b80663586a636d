"""Plain z3 on the conditions of a Triton launch: flat addresses, with no lemmas or digits.

symshape's front end writes the conditions and merges each view's axes, and that is not timed. As in
symshape, one proof may cover each value of a computed constexpr, and a check stops at its first
fault. Each question has a brief first turn, so that a hard one can't starve the rest.
"""

from itertools import product
from time import process_time

import z3

from symshape.analysis.safety.views import Addresses
from symshape.queries.context import Context
from symshape.queries.triton import decider_of
from symshape_solver import (
    MAX_TIMEOUT_MS,
    Budget,
    all_of,
    compare,
    divide,
    questions_script,
    within,
)

CAP_SECONDS = 20.0
FIRST_TURN_SECONDS = 0.25


def in_bounds(model):
    analyser = model.analyser
    for access, placed in model.accesses:
        site, view, offset = placed.site, model.views[access.pointer], model.offset(placed)
        addresses = Addresses(analyser, view.sizes, view.strides)
        # The first that has no answer is a proof.
        yield (
            0,
            [
                all_of((*analyser.path(site), ~all_of(inside)))
                for inside in (addresses.by_remainders(offset), *_by_strides(addresses, offset))
            ],
        )


def _by_strides(addresses, offset):
    inside = []
    for size, stride in addresses.axes:
        digit, offset = divide(offset, stride)
        inside += compare(digit, ">=", 0), compare(digit, "<", size)
    return [[*inside, compare(offset, "==", 0)]] if len(addresses.axes) > 1 else []


def race_free(model):
    analyser = model.analyser
    accesses = [(placed.site, access) for access, placed in model.accesses]
    for (a, first), (b, second) in product(accesses, repeat=2):
        if a.target is b.target and {first.effect, second.effect} not in ({"load"}, {"atomic"}):
            for shared, loop in enumerate(a.loops[: len(model.launch.grid)]):
                later = [analyser.second(part, shared) for part in analyser.path(b)]
                same = compare(a.indices[0], "==", analyser.second(b.indices[0], shared))
                apart = compare(loop.counter, "<", analyser.second(loop.counter, shared))
                yield shared, [all_of((*analyser.path(a), *later, same, apart))]


def no_overflow(model):
    for use in model.record.uses:
        if use.hazard.kind == "int32" and (placed := model.analyser.placed.get(use)):
            fits = all_of(within(placed.index, (-(2**31), 2**31 - 1)))
            yield 0, [all_of((*model.analyser.path(placed.site), ~fits))]


class Peer:
    def __init__(self):
        self.seconds, self.answers = 0.0, {}

    def ask(self, analyser, question, shared, turn):
        facts, posed = analyser.posed(question, shared)
        script = questions_script(facts.ranges, facts.conditions, [("", posed)])
        script = script.partition("(check-sat)")[0]
        left = min(turn, CAP_SECONDS - self.seconds)
        if self.answers.get(script, z3.unknown) == z3.unknown and left > 0:
            start = process_time()
            solver = z3.SimpleSolver()
            solver.set("timeout", max(1, int(left * 1000)))
            solver.from_string(script)
            self.answers[script] = solver.check()
            self.seconds += process_time() - start
        return self.answers.get(script, z3.unknown)

    def of_model(self, model, check, turn):
        verdict = "proved"
        for shared, ways in check(model):
            for way in reversed(ways):
                if (result := self.ask(model.analyser, way, shared, turn)) == z3.unsat:
                    break
            if result == z3.sat:
                return "refuted"
            verdict = verdict if result == z3.unsat else "unknown"
        return verdict

    def of_launch(self, decider, check, turn):
        verdict = "proved"
        for models in decider.configs:
            general = (self.of_model(model, check, turn) for model in models.general)
            if models.general and all(found == "proved" for found in general):
                continue
            for model in models.cases:
                found = self.of_model(model, check, turn)
                if found == "refuted" or self.seconds >= CAP_SECONDS:
                    return found if found == "refuted" else "unknown"
                verdict = verdict if found == "proved" else found
        return verdict


def answer(query):
    """The seconds spent in z3, and the verdicts."""
    decider, peer = decider_of(query, Context(query, Budget(MAX_TIMEOUT_MS))), Peer()
    verdicts = dict.fromkeys((in_bounds, race_free, no_overflow), "unknown")
    for turn, check in product((FIRST_TURN_SECONDS, CAP_SECONDS), list(verdicts)):
        if verdicts[check] == "unknown":
            verdicts[check] = peer.of_launch(decider, check, turn)
    return peer.seconds, list(verdicts.values())

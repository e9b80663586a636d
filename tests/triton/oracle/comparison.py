"""Compare what `check` says of a case with what its TTIR does.

A proof must hold at each size that is run, a counterexample must replay, and the model must make
the same accesses. The other proofs rest on `no_overflow` and `well_formed`, so a size at which one
of those fails is left out, unless that one was proved too.
"""

import importlib
import importlib.util
import traceback
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from random import Random
from typing import NamedTuple

from symshape import InvalidError, UndecidedError, UnsupportedError

from .faults import DOES_NOT_COMPILE, is_in_bounds, observe
from .filling import GaveUp, filled
from .points import sample_points
from .reports import claims_of_check, claims_of_query, gave_up
from .tensors import Tensor
from .values import wrap

_FOUNDATIONS = ("no_overflow", "well_formed")
_REPLAY_SEEDS = 6


class Disagreement(NamedTuple):
    kind: str
    detail: str

    def __str__(self):
        return f"{self.kind}: {self.detail}"


@dataclass
class Comparison:
    """`reasons` says why checks are unknown, and `counts` how much was really compared."""

    verdicts: dict[str, str] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    disagreements: list[Disagreement] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)


def compare(
    case, seed=0, small=3, boundary=2, modelled_programs=1, as_query=False, timeout_ms=20_000
):
    """Triton's interpreter must be off. `modelled_programs` are compared at each size."""
    # Triton is imported late, so that a process can first choose its compiler.
    from .compiling import Compiler, annotated_ir

    random = Random(seed)
    with case.kernel() as kernel, annotated_ir():
        comparer = _Comparer(case, kernel, Compiler(kernel), random)
        for name, example in comparer.ask(as_query, timeout_ms).items():
            comparer.replay(name, example)
        for at in sample_points(case.sizes, random, small, boundary):
            comparer.run(at, 0 if as_query else modelled_programs)
    return comparer.result


@cache
def _model():
    name = f"{__package__}.model"
    return importlib.util.find_spec(name) and importlib.import_module(name).modelled_accesses


class _Comparer:
    def __init__(self, case, kernel, compiler, random):
        self._case, self._kernel, self._compiler, self._random = case, kernel, compiler, random
        self.result = Comparison()

    @cached_property
    def _symbolic(self):
        return self._case.symbolic()

    def _disagree(self, kind, detail):
        if all(kind != known.kind for known in self.result.disagreements):
            self.result.disagreements.append(Disagreement(kind, detail))

    def ask(self, as_query, timeout_ms):
        """Note the verdicts, and give the counterexamples."""
        try:
            if as_query:
                claims = claims_of_query(self._case, timeout_ms)
            else:
                claims = claims_of_check(self._kernel, *self._symbolic, timeout_ms)
        except Exception as error:
            if isinstance(error, InvalidError) and self._never_compiles():
                self.result.verdicts = {"well_formed": "refuted"}
                return {}
            self._disagree(f"symshape raises {type(error).__name__}", traceback.format_exc(-4))
            claims = gave_up(error)
        self.result.verdicts = {name: claim.verdict for name, claim in claims.items()}
        self.result.reasons = {
            n: str(c.reason) for n, c in claims.items() if c.verdict == "unknown"
        }
        return {n: claim.witness for n, claim in claims.items() if claim.verdict == "refuted"}

    def _never_compiles(self):
        """Then it is bad input, and an error is the right answer."""
        points = sample_points(self._case.sizes, Random(0), 6, 4)
        return all(launch.error for at in points for launch in self._launches(at))

    def _launches(self, at):
        """There are none at a size where no data can keep the promises."""
        grid, args, kwargs = self._case.concrete(at)
        tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
        if not all(tensor.can_keep_its_promises() for tensor in tensors):
            return []
        return self._compiler.launches(grid, args, kwargs)

    def _unproved_foundations(self, trace):
        """Give those that fail in this run, and that the report does not vouch for."""
        failing = trace.faults.keys() | trace.arguable.keys() & {"no_overflow"}
        return {n for n in _FOUNDATIONS if n in failing and self.result.verdicts.get(n) != "proved"}

    def run(self, at, modelled_programs):
        for launch in self._launches(at):
            seed = self._random.randrange(2**16)
            try:
                contents = filled(_tensors(launch), at, {}, seed)
            except GaveUp:
                continue
            if contents is None:
                continue
            trace = observe(launch, seed=seed, contents=contents)
            if trace.breaks_promise:
                continue
            self.result.counts["runs"] += 1
            self.result.counts["runs that do not compile"] += launch.error is not None
            excuses = self._unproved_foundations(trace)
            for name, verdict in self.result.verdicts.items():
                if verdict != "proved" or excuses:
                    continue
                self.result.counts["proofs put to a run"] += 1
                if fault := trace.faults.get(name):
                    kind = f"false proof of {name}"
                    kind += ", which does not compile" if DOES_NOT_COMPILE in fault else ""
                    self._disagree(kind, f"at {at | launch.config}, {fault}")
            if _model() and not excuses and not trace.faults.keys() & _FOUNDATIONS:
                whole = [program for program in trace.programs if program not in trace.partial]
                # The last program is the one that masks usually cut short.
                self._random.shuffle(whole)
                if whole and self._random.random() < 0.5:
                    whole.sort(key=max(whole).__ne__)
                for program in whole[:modelled_programs]:
                    self._compare_accesses(at, launch, trace, program)

    def _compare_accesses(self, at, launch, trace, program):
        memory = trace.memory
        accessed = ((access, memory.tensors[access.argument]) for access in trace.accesses)
        if any(tensor.has_promises and not is_in_bounds(a, tensor) for a, tensor in accessed):
            return  # What lies outside a tensor keeps none of the promises that the model uses.
        contents = {name: partial(memory.initial, name) for name in memory.tensors}
        try:
            modelled = _model()(self._kernel, *self._symbolic, at, program, contents, launch.config)
        except (UnsupportedError, UndecidedError):
            modelled = None
        except Exception as error:
            self._disagree(f"the model raises {type(error).__name__}", traceback.format_exc(-4))
            return
        if modelled is None:
            self.result.counts["programs that the model cannot say"] += 1
            return
        self.result.counts["programs compared with the model"] += 1
        real = {access[:4] for access in trace.accesses if access.program == program}
        real, modelled = ({(*at[:3], wrap(at[3], 64)) for at in made} for made in (real, modelled))
        if real != modelled:
            self._disagree(
                "different accesses",
                f"at {at | launch.config}, program {program}: only TTIR makes "
                f"{sorted(real - modelled)[:6]}, and only the model {sorted(modelled - real)[:6]}",
            )

    def replay(self, name, example):
        outcome = self._replayed(name, example)
        if outcome in ("replayed", "too long to replay", "resting on a failed foundation"):
            self.result.counts[f"refutations {outcome}"] += 1
        else:
            self._disagree(f"false refutation of {name}", f"{outcome}: {example.message}")

    def _replayed(self, name, example):
        sizes = self._case.sizes
        at = {size: example.at.get(size, low) for size, (low, _) in sizes.items()}
        if not all(low <= at[size] <= high for size, (low, high) in sizes.items()):
            return "the sizes are out of range"
        programs = [(*program, 0, 0, 0)[:3] for program in dict.fromkeys(example.programs)]
        counters = [value for loops in example.iterations for value in loops.values()]
        outcome = "no such launch happens"
        for launch in self._launches(at):
            if not _has_config(launch, example.config):
                continue
            is_of_the_launch = name == "well_formed" and observe(launch, []).faults
            if is_of_the_launch:
                return "replayed"
            if not all(0 <= i < n for p in programs for i, n in zip(p, launch.grid, strict=True)):
                outcome = "the program is not in the grid"
                continue
            try:
                contents = filled(_tensors(launch), at, example.contents, 0)
            except GaveUp:
                return "too long to replay"
            if contents is None or not _keeps_promises(launch, example.contents):
                return "the contents break a promise"
            outcome = "it does not happen"
            # Data that the counterexample leaves open may hide the fault, as equal values do.
            for seed in range(_REPLAY_SEEDS):
                options = {"contents": contents, "counters": counters, "max_steps": 20_000}
                options["undefined"] = example.undefined
                trace = observe(launch, programs or None, seed=seed, **options)
                if _shows(trace, name, example):
                    return "replayed"
                if self._unproved_foundations(trace) - {name}:
                    outcome = "resting on a failed foundation"
                elif trace.partial:
                    return "too long to replay"
        return outcome


def _has_config(launch, config):
    """A heuristic may overwrite what the autotuner chose, and either value identifies the run."""
    return all(
        value in (launch.config.get(name), launch.bound.get(name, value))
        for name, value in config.items()
    )


def _tensors(launch):
    return {name: value for name, _, value in launch.parameters if isinstance(value, Tensor)}


def _keeps_promises(launch, contents):
    for name, _, tensor in launch.parameters:
        tensor = getattr(tensor, "base", tensor)
        if name not in contents or "float" in tensor.dtype or tensor.has_joint_promises:
            continue
        held = [x for offset, x in sorted(contents[name].items()) if tensor.has_element_at(offset)]
        low, high = tensor.promised_range
        if (
            not all(low <= x <= high for x in held)
            or (tensor.unique and len(set(held)) < len(held))
            or (tensor.sorted and held != sorted(held))
        ):
            return False
    return True


def _shows(trace, name, example):
    if trace.breaks_promise or name not in trace.faults | trace.arguable:
        return False
    if name != "in_bounds":
        return True
    # The very element that the counterexample names must be the one out of bounds.
    return any(
        (access.argument, access.offset) == (example.pointer, example.offset)
        and not is_in_bounds(access, trace.memory.tensors[access.argument])
        for access in trace.accesses
    )

"""`for` and `while`. The body is read once, for any iteration, unless that would lose something."""

import ast
from collections.abc import Callable
from functools import partial

from symshape_solver import ONE, TRUE, ZERO, Condition, Poly, all_of, compare, constant, maximum

from ...errors import InvalidError
from . import integers
from .branches import run_time_truth
from .carried import Carried, assigned_in
from .dtypes import IntType
from .expressions import AstEvaluator
from .operators import expect_integers, held, resolved
from .reading import Reading, Unmodelled
from .values import (
    Integer,
    Ints,
    Iterations,
    Specialisable,
    Unknown,
    Value,
    described,
    hazards_of,
    leaves,
)
from .variables import Range

_ALWAYS_UNROLLED = 4  # iterations of a static loop
_MAX_UNROLLED = 64  # of any other


def run_for(machine: AstEvaluator, node: ast.For) -> None:
    if not machine.frame.is_jitted:
        return _in_python(machine, node)
    loop = machine.value(node.iter)
    machine.at(node)
    if not isinstance(loop, Iterations) or not isinstance(node.target, ast.Name):
        raise machine.unmodelled(node)
    run = _static if loop.is_static else _at_run_time
    return run(machine, node, node.target.id, loop)


def _in_python(machine: AstEvaluator, node: ast.For) -> None:
    for item in machine.iterated(node.iter):
        if not machine.has_returned:
            machine.bind(node.target, item)
            _body(machine, node)


def _body(machine: AstEvaluator, node: ast.For | ast.While) -> None:
    machine.frame.loops += 1
    try:
        machine.block(node.body)
    finally:
        machine.frame.loops -= 1


def _iterate(
    machine: AstEvaluator, node: ast.For, name: str, value: Callable[[Poly], Value], variable: Poly
) -> None:
    machine.frame.names[name] = value(variable)
    _body(machine, node)


def _constant_range(span: Range) -> range | None:
    limits = span.start, span.stop, span.step
    return None if any(limit.terms for limit in limits) else range(*(n.constant for n in limits))


def _static(machine: AstEvaluator, node: ast.For, name: str, loop: Iterations) -> None:
    """Triton unrolls it, so its variable is a constexpr and the types of others may change."""
    r = machine.r
    limits = [resolved(r, limit) for limit in (loop.start, loop.stop, loop.step)]
    numbers = [limit.number for limit in limits if isinstance(limit, Integer)]
    if len(numbers) < len(limits):
        raise InvalidError("the limits of a `static_range` must be constexprs")
    start, stop, step = numbers
    r.require(compare(step, "!=", 0), "a loop's step is 0")
    span = Range(name, start, stop, step, is_downward=r.decide(compare(step, "<", 0)))
    if not r.decide(all_of(span.holds(start))):  # then Triton does not compile its body
        return
    values, carried = _constant_range(span), None
    if values is None or values[_ALWAYS_UNROLLED:]:
        names, kept, losses = machine.frame.names, (r.loops, r.loop_entered, r.compiled), r.losses
        try:
            iterate = partial(_iterate, machine, node, name, Integer)
            carried = Carried(machine, node, span, iterate, is_static=True)
        except Unmodelled:
            machine.frame.names, (r.loops, r.loop_entered, r.compiled) = names, kept
        is_exact = carried and r.losses == losses and not carried.loses_something
        if carried and is_exact and not _needs_unrolling(machine, node, name):
            carried.run()
            return
    known = [r.concrete(number) for number in numbers]
    if None not in known:
        for value in range(*(number or 0 for number in known)):
            machine.step()
            machine.frame.names[name] = Integer.of(value)
            machine.block(node.body)
    elif carried:
        carried.run()
    else:
        raise machine.unmodelled(node)


def _at_run_time(machine: AstEvaluator, node: ast.For, name: str, loop: Iterations) -> None:
    r = machine.r
    unknown = next((leaf for leaf in leaves(loop) if isinstance(leaf, Unknown)), None)
    if unknown is not None:
        r.omit(unknown.cause, "no_overflow", "well_formed")
        span = Range(name, ZERO, r.opaque(unknown.cause))
        iterate = partial(_iterate, machine, node, name, lambda _: Unknown(unknown.cause))
        Carried(machine, node, span, iterate).run()
        return
    span, element = _span(r, name, loop)
    if span.is_downward and not _has_constexpr_step(node.iter):
        raise machine.unmodelled(node, "a negative step that may not be a constexpr")

    def variable(number: Poly) -> Value:
        machine.at(node)
        # Triton counts a loop that goes down from its stop upwards.
        mirrored = span.start + span.stop - number
        last = mirrored - span.step if span.is_downward else number + span.step
        r.use(integers.exact(r, integers.result(r, last, element, (), ())).hazards)
        return Ints(number, element)

    iterate, values = partial(_iterate, machine, node, name, variable), _constant_range(span)
    carried = Carried(machine, node, span, iterate)
    is_short = values is not None and not values[_MAX_UNROLLED:]
    wants_unrolling = carried.loses_something or _has_powers(node, name)
    if not (is_short and wants_unrolling and carried.changes_only_tensors):
        carried.run()
        return
    before, names = machine.frame.names, carried.put_together(carried.first)
    for value in values or ():
        machine.frame.names = before | names
        iterate(constant(value))
        names = {name: machine.frame.names[name] for name in names}
    machine.frame.names = before | names | carried.locals


def _has_constexpr_step(loop: ast.expr) -> bool:
    """An item or an attribute may be a bare int, with which Triton does not count down."""
    if not isinstance(loop, ast.Call) or any(isinstance(each, ast.Starred) for each in loop.args):
        return False
    steps = loop.args[2:3] + [keyword.value for keyword in loop.keywords if keyword.arg == "step"]
    nodes = (node for step in steps for node in ast.walk(step))
    return not any(isinstance(node, ast.Attribute | ast.Subscript | ast.Call) for node in nodes)


def _span(r: Reading, name: str, loop: Iterations) -> tuple[Range, IntType]:
    """Only a constexpr step can go down. Triton takes any other to be positive."""
    given = loop.step
    if isinstance(given, Specialisable):
        goes_up = r.variables.evident(compare(given.constexpr.number, ">", 0))
        given = given.tensor if goes_up else resolved(r, given)
    is_downward = isinstance(given, Integer) and r.decide(compare(given.number, "<", 0))
    if isinstance(given, Integer):
        r.require(given.truth, "a loop's step is 0")
        given = Integer(-given.number) if is_downward else given
    limits = [_limit(r, limit) for limit in (loop.start, loop.stop, given)]
    r.use(hazards_of(*limits))
    element = limits[0].element
    for limit in limits[1:]:
        element = integers.promote(r, element, limit.element)
    start, stop, step = (limit.number for limit in limits)
    if element.bits < 32 or not element.signed:
        # Triton compares them as signed, so they must mean the same either way.
        signed = IntType(element.bits)
        parts = (compare(limit, ">=", 0) for limit in (start, stop, step))
        same = (*parts, integers.fits(start + step, signed), integers.fits(stop + step, signed))
        if not all(r.settled(part) is TRUE for part in same):
            raise r.unmodelled(f"a loop whose limits are {element.name}")
    if not is_downward and r.settled(compare(step, ">", 0)) is not TRUE:
        if not r.variables.rules_out(*r.path, compare(start, "<", stop), compare(step, "<=", 0)):
            raise r.unmodelled("a loop whose step may not be positive")
        step = maximum((step, ONE))
    return Range(name, start, stop, -step if is_downward else step, None, is_downward), element


def _limit(r: Reading, value: Value) -> Ints:
    expect_integers(r, value)
    limit = held(r, value)
    if not isinstance(limit, Ints):
        raise InvalidError(f"a loop's limit must be an integer, not {described(value)}")
    if limit.shape:
        raise InvalidError("a loop's limits must be scalars")
    return integers.exact(r, limit)


def run_while(machine: AstEvaluator, node: ast.While) -> None:
    """Its test holds in each iteration. Unless that counts down, their number is unknown."""
    r = machine.r
    if not machine.frame.is_jitted:
        while not machine.has_returned and machine.is_true(machine.value(node.test)):
            _body(machine, node)
        return

    def holds() -> Condition:
        return run_time_truth(r, machine.value(node.test))

    def iterate(_: Poly) -> None:
        r.assume(holds())
        r.loop_entered = len(r.path)
        _body(machine, node)

    machine.at(node)
    trips = r.opaque(r.cause("the `while` loop"))
    carried = Carried(machine, node, Range("iteration", ZERO, trips), iterate)
    if (counted := carried.trips_while(holds)) is not None:
        carried.span = Range("iteration", ZERO, counted)
    carried.run()
    holds()  # the last time, when it fails


def _needs_unrolling(machine: AstEvaluator, loop: ast.For, variable: str) -> bool:
    """A static loop leaves its names behind, and we follow those only by unrolling it."""
    assert machine.frame.function is not None
    own = {variable, *assigned_in(loop)} - machine.frame.names.keys()
    names = (n for n in ast.walk(machine.frame.function.node) if isinstance(n, ast.Name))
    uses = [n for n in names if n.id in own and n.lineno > (loop.end_lineno or 0)]
    uses.sort(key=lambda use: (use.lineno, isinstance(use.ctx, ast.Store)))
    first_uses = {use.id: use for use in reversed(uses)}
    is_read = any(isinstance(use.ctx, ast.Load) for use in first_uses.values())
    return is_read or _has_powers(loop, variable)


def _has_powers(loop: ast.For, variable: str) -> bool:
    """Find the likes of `1 << k`, which is followed best where `k` is a number."""
    return any(
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.LShift | ast.RShift | ast.Pow)
        and any(isinstance(part, ast.Name) and part.id == variable for part in ast.walk(node.right))
        for node in ast.walk(loop)
    )

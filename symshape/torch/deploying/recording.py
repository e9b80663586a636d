"""What a pass took from its example, and the sizes that this leaves out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import sympy

import symshape_solver as solver
from symshape_solver import Budget, Condition, Point, all_of

from ...guards.repair import plainer, show_range
from ...symbolic.results import show_point
from ...syntax.arrange import arrange
from ...syntax.printer import to_python
from .. import origins
from ..error import ExportError, first_line
from ..expressions import is_condition, value_at
from ..programs.domain import Domain

_MAX_ENUMERATED = 5_000


class Assumption(NamedTuple):
    expr: Any  # as PyTorch has it, if it does
    condition: Condition
    asker: str | None


@dataclass
class Recording:
    """What a pass took from its example, beyond what the domain proves."""

    domain: Domain
    example: Point
    assumptions: dict[Any, Assumption] = field(default_factory=dict)

    @property
    def region(self) -> Condition:
        """The region is where the result of the pass is right."""
        return all_of(each.condition for each in self.assumptions.values())

    @cached_property
    def values(self) -> dict[Any, Any]:
        return self.domain.values(self.example)

    def decide(self, expr: Any, hints: Mapping[Any, Any]) -> Any:
        """Give the example's value. `hints` are for symbols that are no size of an input."""
        value = expr.xreplace(self.values).xreplace(hints)
        if is_condition(expr):
            self.assume(expr if value else sympy.Not(expr))
        else:
            self.assume(sympy.Eq(expr, value))
        return value

    def assume(self, expr: Any) -> None:
        if expr in self.assumptions:
            return
        condition = self.domain.condition(expr)
        if not self.domain.proves(condition) and not self._holds_at_each_point(expr, condition):
            self.assumptions[expr] = Assumption(expr, condition, _running_operator())

    def _holds_at_each_point(self, expr: Any, condition: Condition) -> bool:
        """What is not modelled, such as a float that rounds, PyTorch can still evaluate."""
        if self.domain.is_modelled(condition) or not self.domain.is_of_inputs(expr):
            return False
        points = self.domain.points_that_vary(expr, self.example, _MAX_ENUMERATED)
        return points is not None and all(value_at(expr, self.domain.values(p)) for p in points)

    def broken_at(self, point: Point) -> list[Assumption]:
        def holds(each: Assumption) -> bool:
            if self.domain.is_modelled(each.condition):
                return each.condition.evaluate(point)
            return bool(value_at(each.expr, self.domain.values(point)))

        return [each for each in self.assumptions.values() if not holds(each)]


def _running_operator() -> str | None:
    """Find the outermost node that one of PyTorch's interpreters is running."""
    found = None
    for frame in origins.stack():
        if frame.f_code.co_name == "run_node":
            node: Any = frame.f_locals.get("n")
            if getattr(node, "op", None) == "call_function":
                found = f"`{getattr(node.target, '__name__', '').partition('.')[0]}`"
    return found


def left_out(domain: Domain, covered: Condition) -> tuple[str, Point | None]:
    """Look for the smallest accepted sizes that are not covered."""
    facts = domain.facts_for(covered)
    status, _, point = solver.satisfy(facts, ~covered, Budget())
    point = point and solver.lowered_point(facts, ~covered, point, Budget())
    return status, point and Point(domain.sizes_at(point))


def refusal(
    verb: str, found: Recording, point: Point | None, cause: Exception | None = None
) -> ExportError:
    """`point` is a size that is not served, or None if that was neither proved nor refuted."""
    domain = found.domain
    broken = found.broken_at(point) if point is not None else []
    first = next(iter(broken or found.assumptions.values()))
    guard = str(first.expr)
    if domain.is_modelled(first.condition):
        guard = to_python(arrange(plainer(domain.facts, first.condition, Budget())))
    ranges = ", ".join(show_range(label, *span) for label, span in domain.inputs.ranges.items())
    asker = first.asker or "the program"
    outcome = "and neither proved nor refuted for the other sizes"
    if point is not None and broken:
        outcome = f"false at {show_point(domain.sizes_at(point))}"
    lines = [
        f"cannot {verb} for all of {ranges}",
        "",
        f"PyTorch's own guard: {asker} was traced for `{guard}`",
        f"  true at {show_point(domain.sizes_at(found.example))}, {outcome}",
    ]
    if cause is not None:
        lines.append(f"  where tracing fails: {first_line(cause)}")
    lines += ["", "Export the model for a range in which that holds, and the rest apart."]
    failing_at = domain.sizes_at(point) if point is not None and broken else None
    return ExportError("\n".join(lines), guard=guard, failing_at=failing_at)

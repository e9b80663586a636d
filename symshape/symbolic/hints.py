"""The example values that branches follow."""

from collections.abc import Mapping

from symshape_solver import TRUE, Condition, LimitError, Point, Poly, Relation, defined


class Hints:
    def __init__(self, values: Mapping[str, int]) -> None:
        self.values = dict(values)
        self._point = Point(values)

    def add(self, name: str, value: int) -> None:
        self.values[name] = self._point[name] = value

    def value(self, poly: Poly) -> int | None:
        """Return None if a symbol has no hint, or if it is undefined or too large at the hints."""
        self._point.trim(len(self.values))
        try:
            value = poly.evaluate(self._point)
            needs = defined(poly)
            return value if needs is TRUE or needs.evaluate(self._point) else None
        except (KeyError, LimitError):
            return None

    def truth(self, condition: Condition) -> bool | None:
        """`n > 5 or k > 3` is true at n=30, whether or not k has a hint."""
        return None if self._truth(defined(condition)) is False else self._truth(condition)

    def _truth(self, condition: Condition) -> bool | None:
        if isinstance(condition, Relation):
            return None if self.value(condition.poly) is None else condition.evaluate(self._point)
        decisive = condition.op == "or"
        truths = [self._truth(part) for part in condition.parts]
        return decisive if decisive in truths else None if None in truths else not decisive

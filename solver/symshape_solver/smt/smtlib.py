"""Conditions as SMT-LIB, for z3 and for users."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ..bounds.intervals import Interval
from ..terms.atoms import Choice, Compound, Maximum, Quotient, own_definition
from ..terms.bit_atoms import BitAnd, BitAtom, Exponential, NextPower
from ..terms.conditions import Condition, Relation
from ..terms.poly import INTERNAL, Atom, Monomial, Poly

# The language's own words, and the functions of every theory that `(set-logic ALL)` brings in.
# cvc5 lets no symbol shadow one, even in `|quotes|`.
_RESERVED = frozenset(
    """_ abs and as assert bv2nat check const distinct div divisible echo exists exit false forall
    implies iff int2bv is_int ite lambda let match mod not or par pop push rem reset select store
    to_int to_real true xor BINARY Bool DECIMAL HEXADECIMAL Int NUMERAL Real STRING
    div_total mod_total iand piand eqrange include simplify bag tuple emp pto sep wand
    exp sqrt sin cos tan csc sec cot arcsin arccos arctan arccsc arcsec arccot
    fp RNA RNE RTN RTP RTZ roundNearestTiesToAway roundNearestTiesToEven roundTowardNegative
    roundTowardPositive roundTowardZero
    concat bv2int int_to_bv sbv_to_int ubv_to_int bvadd bvand bvashr bvcomp bvite bvlshr bvmul
    bvnand bvneg bvnego bvnor bvnot bvor bvredand bvredor bvsaddo bvsdiv bvsdivo bvsge bvsgt bvshl
    bvsle bvslt bvsltbv bvsmod bvsmulo bvsrem bvssubo bvsub bvuaddo bvudiv bvuge bvugt bvule bvult
    bvultbv bvumulo bvurem bvusubo bvxnor bvxor""".split()
)

# SMT-LIB's integers have no bits, so these say exactly what the atoms mean, by recursion.
_FUNCTIONS: dict[type[BitAtom], tuple[str, str]] = {
    Exponential: ("pow2!", "((k Int)) Int (ite (<= k 0) 1 (* 2 (pow2! (- k 1))))"),
    NextPower: (
        "next_power_of_2!",
        "((n Int)) Int (ite (<= n 0) 0 (ite (= n 1) 1 (* 2 (next_power_of_2! (div (+ n 1) 2)))))",
    ),
    BitAnd: (
        "and!",
        "((x Int) (y Int)) Int (ite (or (= x 0) (= y (- 1))) x (ite (or (= y 0) (= x (- 1))) y"
        " (+ (* 2 (and! (div x 2) (div y 2))) (ite (= 1 (mod x 2) (mod y 2)) 1 0))))",
    ),
}


class Script:
    """Builds a script line by line, defining each compound atom once, before its first use.

    A `linear` script forgets what products and symbolic quotients mean: each is a new unknown.
    `opaque_bits` does the same for powers of two and `&`, but for their laws. Any other is exact.
    """

    _sort, _add, _multiply, _at_least = "Int", "+", "*", ">="

    def __init__(
        self,
        ranges: Mapping[str, Interval],
        *,
        linear: bool = False,
        opaque_bits: bool = False,
        logic: bool = False,
    ) -> None:
        self.ranges, self._linear, self._opaque_bits = ranges, linear, opaque_bits
        self._functions: set[str] = set()
        self._defined: dict[Atom | Monomial, str] = {}
        self.lines = ["(set-logic ALL)"] if logic else []
        self.names = self._names(ranges)
        for name, (low, high) in ranges.items():
            spelled = self.names[name]
            self.lines.append(f"(declare-const {spelled} {self._sort})")
            if isinstance(low, int):
                self.lines.append(f"(assert ({self._at_least} {spelled} {self._number(low)}))")
            if isinstance(high, int):
                self.lines.append(f"(assert ({self._at_least} {self._number(high)} {spelled}))")

    def _names(self, ranges: Mapping[str, Interval]) -> dict[str, str]:
        return _safe_names(ranges)

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"

    def comment(self, text: str) -> None:
        self.lines.append("; " + ascii(text)[1:-1])

    def require(self, conditions: Iterable[Condition]) -> None:
        for condition in conditions:
            self.lines.append(f"(assert {self.condition(condition)})")

    def condition(self, condition: Condition) -> str:
        if not isinstance(condition, Relation):
            if not condition.parts:
                return "true" if condition.op == "and" else "false"
            return _apply(condition.op, [self.condition(part) for part in condition.parts])
        op, (terms, constant) = condition
        operator = {">=": self._at_least, "==": "=", "!=": "distinct"}[op]
        return f"({operator} {self._poly(Poly(terms, 0))} {self._number(-constant)})"

    def _poly(self, poly: Poly) -> str:
        terms = [
            self._monomial(m)
            if c == 1
            else f"({self._multiply} {self._number(c)} {self._monomial(m)})"
            for m, c in poly.terms
        ]
        if poly.constant or not terms:
            terms.append(self._number(poly.constant))
        return _apply(self._add, terms)

    def _monomial(self, monomial: Monomial) -> str:
        if self._linear and len(monomial) > 1:
            return self._defined.get(monomial) or self._define(monomial, None)
        return _apply(self._multiply, [self._atom(atom) for atom in monomial])

    def _atom(self, atom: Atom) -> str:
        if not isinstance(atom, Compound):
            return self.names[atom]
        if atom not in self._defined:
            meaning = self._meaning(atom)
            self._define(atom, meaning)
            if meaning is None and isinstance(atom, BitAtom):
                self.require((own_definition(atom),))
        return self._defined[atom]

    def _meaning(self, atom: Compound) -> str | None:
        if isinstance(atom, Choice):
            test = self.condition(atom.condition)
            return f"(ite {test} {self._poly(atom.then)} {self._poly(atom.otherwise)})"
        if isinstance(atom, Maximum):
            best, *others = map(self._poly, atom.operands)
            for option in others:
                best = f"(let ((a! {best}) (b! {option})) (ite ({self._at_least} a! b!) a! b!))"
            return best
        if isinstance(atom, BitAtom):
            return None if self._opaque_bits else self._call(atom)
        assert isinstance(atom, Quotient)
        if self._linear and atom.divisor.terms:
            return None
        x, y = self._poly(atom.numerator), self._poly(atom.divisor)
        if not atom.divisor.terms and atom.divisor.constant > 0:
            return f"(div {x} {y})"
        # SMT-LIB's division is Euclidean, and unspecified at zero.
        return f"(ite (> {y} 0) (div {x} {y}) (ite (< {y} 0) (div (- {x}) (- {y})) 0))"

    def _call(self, atom: BitAtom) -> str:
        function, definition = _FUNCTIONS[type(atom)]
        if function not in self._functions:
            self._functions.add(function)
            self.lines.append(f"(define-fun-rec {function} {definition})")
        text, *others = map(self._poly, atom.operands)
        for other in others:
            text = f"({function} {text} {other})"
        return text if others else f"({function} {text})"

    def _number(self, value: int) -> str:
        return str(value) if value >= 0 else f"(- {-value})"

    def _define(self, key: Atom | Monomial, meaning: str | None) -> str:
        name = self._defined[key] = f"t!{len(self._defined)}"
        self.lines.append(
            f"(define-fun {name} () {self._sort} {meaning})"
            if meaning
            else f"(declare-const {name} {self._sort})"
        )
        return name


def questions_script(
    ranges: Mapping[str, Interval],
    facts: Iterable[Condition],
    questions: Sequence[tuple[str, Condition]],
) -> str:
    """One `(check-sat)` for each titled condition: can it hold together with the facts?"""
    script = Script(ranges, logic=True)
    script.require(facts)
    # Definitions must come before the first `push`, or they would be popped with it.
    spelled = [(title, script.condition(condition)) for title, condition in questions]
    for title, condition in spelled:
        script.comment(title)
        check = [f"(assert {condition})", "(check-sat)"]
        script.lines += check if len(spelled) == 1 else ["(push 1)", *check, "(pop 1)"]
    return str(script)


def _safe_names(names: Iterable[str]) -> dict[str, str]:
    """Plain names stay. Others become plain and get a `!` and a number, as no plain name has."""
    return {
        name: name
        if name.isascii() and name.isidentifier() and name not in _RESERVED
        else f"s_{re.sub(r'[^A-Za-z0-9]+', '_', name.removeprefix(INTERNAL)).strip('_')}!{at}"
        for at, name in enumerate(names)
    }


def _apply(operator: str, operands: list[str]) -> str:
    return operands[0] if len(operands) == 1 else f"({operator} {' '.join(operands)})"

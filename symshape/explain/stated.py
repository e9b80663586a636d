"""Apply what the user states, in the message's own names, to each claim."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from symshape_solver import EVERYTHING, Facts

from ..errors import InvalidError
from ..guards.naming import unused
from ..syntax.arrange import arrange
from ..syntax.tree import Tree
from .claims import PastedClaim, PastedSymbol, Size
from .names import as_code, identifier, with_symbols

_LISTED = 12  # names in an error


class StatedNames:
    """Give a symbol to each name that the user has typed, such as `L['x'].size()[0]`."""

    def __init__(self) -> None:
        self._symbols: dict[str, str] = {}  # each name as code, and its symbol
        self.codes: dict[str, str] = {}  # the reverse
        self.places: dict[str, str] = {}  # where each symbol first occurs in the query
        self.declared: set[str] = set()

    def declare(self, name: str) -> str:
        symbol = self._symbol(as_code(name), "symbols")
        if symbol in self.declared:
            raise InvalidError(f"symbols: `{name}` is declared twice")
        self.declared.add(symbol)
        return symbol

    def rewritten(self, assumption: str, place: str) -> str:
        starless = re.sub(r"(^|[-+(,<>=]|\b(?:and|or|not)) ?\*(?=args\[)", r"\1 ", assumption)
        return with_symbols(starless, lambda code: self._symbol(code, place), has_own_names=True)

    def _symbol(self, code: str, place: str) -> str:
        if code not in self._symbols:
            symbol = self._symbols[code] = unused(identifier(code), self.codes)
            self.codes[symbol], self.places[symbol] = code, place
        return self._symbols[code]


class Stated(NamedTuple):
    """The `facts` are about the symbols that `names` gave."""

    names: StatedNames
    facts: Facts

    def check_names(self, claims: Iterable[PastedClaim], known: Mapping[str, PastedSymbol]) -> None:
        """A misspelt name would leave the verdicts as they were, with no sign of that."""
        for symbol, code in self.names.codes.items():
            if code not in known:
                close = get_close_matches(code, known, 1, cutoff=0.8)
                listed = ", ".join([*known][:_LISTED]) + (", ..." if len(known) > _LISTED else "")
                advice = f"did you mean `{close[0]}`?" if close else f"it has {listed or 'none'}"
                raise InvalidError(
                    f"{self.names.places[symbol]}: `{code[:80]}` is not a name in the message; "
                    + advice
                )
        declared = {self.names.codes[symbol] for symbol in self.names.declared}
        for claim in claims:
            by_root: dict[str, str] = {}
            for code, size in claim.sizes.items():
                if code in declared and (other := by_root.setdefault(size.root, code)) != code:
                    raise InvalidError(f"symbols: `{other}` and `{code}` are one size")

    def applied_to(self, claim: PastedClaim, known: Mapping[str, PastedSymbol]) -> PastedClaim:
        """The user's ranges take the place of the text's, and their assumptions are added.

        An assumption may bring in a symbol of another claim, which is among the `known`.
        """
        codes = self.names.codes
        names, conditions = self.facts.connected(s for s in codes if codes[s] in claim.sizes)
        symbols, values = dict(claim.symbols), {}
        for name in names:
            code = codes[name]
            if (size := claim.sizes.get(code)) is None:
                size = Size(unused(name, symbols))
                symbols[size.root] = known.get(code) or PastedSymbol(EVERYTHING, "assumed")
            if name in self.names.declared:
                span = size.root_span(self.facts.ranges[name])
                symbols[size.root] = PastedSymbol(span, "as declared", symbols[size.root].code)
            values[name] = size.tree
        assumed = (_substituted(arrange(condition), values) for condition in conditions)
        return replace(claim, symbols=symbols, assumptions=[*claim.assumptions, *assumed])


def known_names(claims: Iterable[PastedClaim]) -> dict[str, PastedSymbol]:
    """Map each name in these claims to its range, as the first claim that has it gives that."""
    known: dict[str, PastedSymbol] = {}
    for claim in claims:
        for code, size in claim.sizes.items():
            symbol = claim.symbols[size.root]
            known.setdefault(code, symbol._replace(span=size.span(symbol.span)))
    return known


def _substituted(tree: Tree, values: Mapping[str, Tree]) -> Tree:
    if tree.op == "name":
        return values[tree.value]
    return Tree(tree.op, *(_substituted(arg, values) for arg in tree.args)) if tree.args else tree

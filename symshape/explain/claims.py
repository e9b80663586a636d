"""Read a message's claim as a tree, with a range for each symbol and the reason for that range."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from symshape_solver import EVERYTHING, Budget, Interval

from ..errors import InvalidError, ParseError, SymshapeError, UnsupportedError
from ..guards.naming import unused
from ..layout import predicates
from ..syntax import normalise
from ..syntax.parser import KEYWORDS, parsed
from ..syntax.printer import show
from ..syntax.tree import COMPARISONS, Tree, boolean, chain, negated
from .cleaning import Log
from .messages import MARKERS, LogState, Message, MessageKind, messages
from .scanning import FUNCTION, KEYWORD, NUMBER, PATH

TRACED_MINIMUM = 2  # PyTorch traces sizes from here, and prints no lower end up to it

_INFINITY = "__infinity"
_WORD = re.compile(rf"IntInfinity\(\)|{KEYWORD}|{NUMBER}|(?P<function>{FUNCTION})|(?P<path>{PATH})")
_FUNCTIONS = {
    "torch.sym_max": "max",
    "torch.sym_min": "min",
    "torch.sym_int": "int",
    "torch.sym_float": "ToFloat",
    "torch.sym_not": "Not",
    "torch.sym_ite": "Where",
}
_DENSE = "IsNonOverlappingAndDenseIndicator("


class PastedSymbol(NamedTuple):
    span: Interval
    reason: str  # why it has this range
    code: str | None = None  # how the user's program would spell it
    hint: int | None = None
    maybe_smaller: bool = False  # 0 and 1 may be declared too, though the message leaves them out


@dataclass
class PastedClaim:
    kind: MessageKind
    line: int
    text: str
    tree: Tree | None = None
    symbols: dict[str, PastedSymbol] = field(default_factory=dict)
    assumptions: list[Tree] = field(default_factory=list)
    given: frozenset[str] = frozenset()  # what reading its text takes for granted
    error: SymshapeError | None = None  # why there is no tree


def claims(pasted: str, budget: Budget) -> Iterator[PastedClaim]:
    log = Log(pasted, MARKERS, budget)
    for message, state in messages(log):
        claim = PastedClaim(message.kind, log.line_at(message.offset), message.text)
        try:
            _ClaimReader(claim, message, state).read()
        except SymshapeError as error:
            claim.error = error
        if message.kind is not MessageKind.BARE or (
            claim.symbols and not isinstance(claim.error, ParseError)
        ):
            yield claim


class _ClaimReader:
    def __init__(self, claim: PastedClaim, message: Message, state: LogState) -> None:
        self._claim, self._message, self._state = claim, message, state
        self._names: dict[str, str] = {}  # each path as code, and its symbol
        self._dims = {_as_code(source): dim for source, dim in message.dims.items()}
        self._ranges = {_as_code(source): span for source, span in message.ranges.items()}

    def read(self) -> None:
        claim = self._claim
        if self._message.cut_short or not claim.text:
            raise ParseError("the expression breaks off; paste the whole message")
        tree = self._tree(claim.text)
        (normalise.integer if claim.kind is MessageKind.CONSTANT else normalise.claim)(tree)
        pending = list(self._state.asserted)
        while related := [text for text in pending if self._is_related(text)]:
            pending = [text for text in pending if text not in related]
            claim.assumptions += filter(None, map(self._assumption, related))
        claim.tree = _with_subtractions(tree)

    def _is_related(self, text: str) -> bool:
        return not self._claim.symbols.keys().isdisjoint(re.findall(r"\bu\d+\b", text))

    def _assumption(self, text: str) -> Tree | None:
        try:
            normalise.claim(tree := self._tree(text))
        except SymshapeError:
            return None
        return tree

    def _tree(self, text: str) -> Tree:
        text = _WORD.sub(
            self._word, text.replace("^", "**") if self._claim.kind is MessageKind.JAX else text
        )
        return _without_infinity(self._parsed(self._with_layouts_written_out(text)))

    def _parsed(self, text: str) -> Tree:
        tree, _, given = parsed(text, {*self._claim.symbols, _INFINITY})
        self._claim.given |= given
        return tree

    def _word(self, match: re.Match[str]) -> str:
        word = match.group()
        if word in ("IntInfinity()", "int_oo", "oo", "inf", "math.inf"):
            return _INFINITY
        if not match["path"] or word in KEYWORDS:
            return _FUNCTIONS.get(word, word)
        code = _as_code(word)
        if dim := self._dims.get(code):
            return self._dim(dim, code)
        if code not in self._names:
            name = self._names[code] = unused(_identifier(code), self._claim.symbols)
            self._claim.symbols[name] = self._symbol(code, name)
        return self._names[code]

    def _dim(self, dim: str, code: str) -> str:
        """Declare the symbol of a `Dim`, which may be derived, as `2*k + 1` is."""
        match = re.fullmatch(r"(?:(\d{1,18})\*)?([^\W\d]\w*)([-+]\d{1,18})?", dim)
        if match is None or not int(match[1] or 1):
            raise InvalidError(f"`{dim}` is not a Dim")
        scale, root, shift = int(match[1] or 1), match[2], int(match[3] or 0)
        symbol = _declared(self._ranges[dim], code if dim == root else None)
        low, high = symbol.span
        span = max(0, -((shift - low) // scale)), high if high == inf else (high - shift) // scale
        name = f"{root}_" if root in KEYWORDS else root
        self._claim.symbols[name] = symbol._replace(span=span)
        return f"({scale}*{name} + {shift})" if dim != root else name

    def _symbol(self, code: str, name: str) -> PastedSymbol:
        state, kind = self._state, self._claim.kind
        spelling = None if code == name else code
        if re.fullmatch(r"zu?f\d+", code):
            raise UnsupportedError(f"{code} is a float; to branch on one, use torch.cond")
        variable = self._message.variables.get(code)
        if code in self._ranges:
            return _declared(self._ranges[code], spelling)
        size_like = code in self._message.size_like
        if code in state.ranges:
            low, high = state.ranges[code]
            source = state.sources.get(code)
            return PastedSymbol(
                (max(low, 0) if size_like else low, high),
                "from the pasted ranges",
                variable or (source and _as_code(source)),
                state.hints.get(code),
                code.startswith("s") and low == TRACED_MINIMUM,
            )
        if size_like:
            return PastedSymbol((0, inf), "size-like", variable)
        if kind is MessageKind.JAX:
            return PastedSymbol((1, inf), "assumed, as JAX does")
        if re.fullmatch(r"u\d+", code):
            return PastedSymbol(EVERYTHING, "assumed, since it comes from data", variable)
        if re.fullmatch(r"s\d+", code):
            reason = "assumed, as PyTorch does"
            return PastedSymbol((TRACED_MINIMUM, inf), reason, variable, maybe_smaller=True)
        if re.search(r"\.shape\[-", code):
            return PastedSymbol(
                (0, inf), "assumed, and taken to differ from the other dimensions", code
            )
        if kind is MessageKind.RUN_TIME and not re.search(r"\.(shape|stride|storage_offset)", code):
            return PastedSymbol(EVERYTHING, "assumed, since it is an integer input", spelling)
        return PastedSymbol((0, inf), "assumed", spelling)

    def _with_layouts_written_out(self, text: str) -> str:
        """The indicator takes all the sizes, and then all the strides."""
        while (start := text.rfind(_DENSE)) >= 0:
            arguments, end = _arguments(text, start + len(_DENSE))
            if len(arguments) % 2:
                raise InvalidError(f"`{_DENSE[:-1]}` takes as many strides as sizes")
            values = [normalise.integer(self._parsed(each))[0] for each in arguments]
            dense = predicates.dense(values[: len(values) // 2], values[len(values) // 2 :])
            for size in values[: len(values) // 2]:
                self._claim.assumptions.append(self._parsed(f"{show(size)} >= 0"))
            text = f"{text[:start]}(1 if {show(dense)} else 0){text[end:]}"
        return text


def _declared(span: Interval, code: str | None) -> PastedSymbol:
    if span[0] == -inf:
        reason = f"the message has no lower end, and PyTorch traces from {TRACED_MINIMUM}"
        return PastedSymbol((TRACED_MINIMUM, span[1]), reason, code, maybe_smaller=True)
    return PastedSymbol(span, "from the message", code)


def _as_code(path: str) -> str:
    """Give one spelling to `L['x'].size()[1]`, `x.size(1)` and `x.shape[1]`."""
    path = re.sub(r"^[LG]\['(\w+)'\]", r"\1", path.replace('"', "'"))
    path = re.sub(r"\.size\((?:\)\[(-?\d+)\]|(-?\d+)\))", lambda m: f".shape[{m[1] or m[2]}]", path)
    return re.sub(r"\.stride\(\)\[(-?\d+)\]", r".stride(\1)", path)


def _identifier(code: str) -> str:
    """`x.shape[1]` is `x_1`."""
    name = "_".join(re.findall(r"\w+", code.replace(".shape[", "[").replace("[-", "[minus")))
    return name if name.isidentifier() and name not in KEYWORDS else f"s_{name}"


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """Return the arguments of the call whose bracket is already open, and where it ends."""
    arguments, depth = [], 0
    for at in range(start, len(text)):
        depth += (text[at] == "(") - (text[at] == ")")
        if depth < 0 or (text[at] == "," and depth == 0):
            arguments.append(text[start:at])
            start = at + 1
        if depth < 0:
            break
    return [argument for argument in arguments if argument.strip()], start


def _with_subtractions(tree: Tree) -> Tree:
    """SymPy writes `a - b` as `a + (-1)*b`, and `n - 1` as `(-1) + n`."""
    args = [_with_subtractions(arg) for arg in tree.args]
    if tree.op == "*" and args[0].op == "int" and args[0].value < 0:
        factors = args[1:] if args[0].value == -1 else [negated(args[0]), *args[1:]]
        return negated(chain("*", factors))
    if tree.op == "+":
        args.sort(key=lambda arg: arg.op == "neg" or (arg.op == "int" and arg.value < 0))
    return Tree(tree.op, *args) if args else tree


def _without_infinity(tree: Tree) -> Tree:
    """A comparison with an open end is True or False."""
    if tree.op in COMPARISONS and any(signs := [_infinite(side) for side in tree.args]):
        return boolean(COMPARISONS[tree.op](*signs))
    if _infinite(tree):
        raise InvalidError("infinity may only be one side of a comparison")
    args = [_without_infinity(arg) for arg in tree.args]
    return Tree(tree.op, *args) if args else tree


def _infinite(tree: Tree) -> int:
    if tree.op == "neg":
        return -_infinite(tree.args[0])
    return int(tree.op == "name" and tree.value == _INFINITY)

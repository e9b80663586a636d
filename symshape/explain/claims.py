"""Read a message's claim as a tree, with a range for each symbol and the reason for that range."""

import re
from collections.abc import Iterator
from contextlib import suppress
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
from ..syntax.tree import COMPARISONS, Tree, boolean, chain, negated, number
from ..syntax.tree import name as named
from .cleaning import Log
from .messages import MARKERS, LogState, messages
from .names import INFINITY, as_code, identifier, in_program, with_symbols
from .readers.passage import Message, MessageKind
from .scanning import PATH

TRACED_MINIMUM = 2  # PyTorch traces sizes from here, and prints no lower end up to it

_DENSE = "IsNonOverlappingAndDenseIndicator("
# These checks failed on real inputs, of which nothing that PyTorch assumed while tracing need hold.
_FAILED = (MessageKind.RUN_TIME, MessageKind.RECOMPILE, MessageKind.GUARD_CHECK)
_WITH_OWN_NAMES = (MessageKind.RECOMPILE, MessageKind.GUARD_CHECK, MessageKind.JAX)
_OF_A_TENSOR = re.compile(r"\.(?:shape\[-?\d+\]|stride\(-?\d+\)|storage_offset\(\)|ndim)$|^len\(")


class PastedSymbol(NamedTuple):
    span: Interval
    reason: str  # why it has this range
    code: str | None = None  # how the user's program would spell it
    hint: int | None = None
    maybe_smaller: bool = False  # 0 and 1 may be declared too, though the message leaves them out


class Size(NamedTuple):
    """A name in a message stands for `scale*root + shift`, as a derived `Dim` does."""

    root: str
    scale: int = 1
    shift: int = 0

    @property
    def tree(self) -> Tree:
        tree = named(self.root)
        tree = Tree("*", number(self.scale), tree) if self.scale != 1 else tree
        return Tree("+", tree, number(self.shift)) if self.shift else tree

    def span(self, root_span: Interval) -> Interval:
        low, high = (e if e in EVERYTHING else self.scale * e + self.shift for e in root_span)
        return low, high

    def root_span(self, span: Interval) -> Interval:
        low, high = span
        return (
            low if low == -inf else -((self.shift - low) // self.scale),
            high if high == inf else (high - self.shift) // self.scale,
        )


@dataclass
class PastedClaim:
    message: Message
    line: int
    tree: Tree | None = None
    symbols: dict[str, PastedSymbol] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)  # by each name that the user may give
    assumptions: list[Tree] = field(default_factory=list)
    given: frozenset[str] = frozenset()  # what reading its text takes for granted
    error: SymshapeError | None = None  # why there is no tree

    @property
    def kind(self) -> MessageKind:
        return self.message.kind


class Pasted:
    """This is the text that the user has pasted."""

    def __init__(self, text: str, budget: Budget) -> None:
        self._text, self._budget = text, budget
        self._states: list[LogState] = []

    def claims(self) -> Iterator[PastedClaim]:
        """A line that only looks like a condition is a claim if another line is one."""
        log = Log(self._text, MARKERS, self._budget)
        doubtful: list[PastedClaim] | None = []
        for message, state in messages(log):
            self._states[1:] = [state]
            claim = PastedClaim(message, log.line_at(message.offset))
            try:
                _ClaimReader(claim, state).read()
            except SymshapeError as error:
                claim.error = error
            is_doubtful = not claim.symbols or isinstance(claim.error, ParseError)
            if doubtful is not None and message.kind is MessageKind.BARE and is_doubtful:
                doubtful.append(claim)
            else:
                yield from (*(doubtful or ()), claim)
                doubtful = None

    def ranges(self) -> PastedClaim:
        """Return an empty claim with each symbol that had a range by the first or last claim."""
        claim = PastedClaim(Message(MessageKind.LOGGED, 0, ""), 0)
        for state in self._states:
            reader = _ClaimReader(claim, state)
            for name in state.ranges:
                self._budget.step("reading")
                with suppress(UnsupportedError):
                    reader.symbol_for(name)
        return claim


class _ClaimReader:
    def __init__(self, claim: PastedClaim, state: LogState) -> None:
        self._claim, self._message, self._state = claim, claim.message, state
        self._names: dict[str, str] = {}  # each path as code, and its symbol
        self._dims = {as_code(source): dim for source, dim in self._message.dims.items()}
        dims, ranges = self._dims.values(), self._message.ranges
        self._ranges = {as_code(source): ranges[source] for source in ranges.keys() - dims}
        self._roots = [_as_symbol(root) for dim in dims for root in re.findall(r"[^\W\d]\w*", dim)]
        self._integers = _integer_inputs(self._message)

    def read(self) -> None:
        claim, message = self._claim, self._message
        if message.problem:
            with_symbols(message.text, self._name_only)
            raise ParseError(message.problem)
        tree = self._tree(message.text)
        (normalise.integer if message.is_value else normalise.claim)(tree)
        claim.assumptions += filter(None, map(self._assumption, message.facts))
        # The assertion that failed is itself among those in the log.
        pending = [] if claim.kind in _FAILED else list(self._state.asserted)
        while related := [text for text in pending if self._is_related(text)]:
            pending = [text for text in pending if text not in related]
            claim.assumptions += filter(None, map(self._assumption, related))
        claim.tree = _with_subtractions(tree)

    def _name_only(self, code: str) -> str:
        """The user may speak of a size in a line that cannot be read, but not of its prose."""
        if re.search(r"\.(?:shape\[|stride\()|^[su]\d+$", code):
            self.symbol_for(code)
        return code

    def _is_related(self, text: str) -> bool:
        return not self._claim.symbols.keys().isdisjoint(re.findall(r"\bu\d+\b", text))

    def _assumption(self, text: str) -> Tree | None:
        try:
            normalise.claim(tree := self._tree(text))
        except SymshapeError:
            return None
        return tree

    def _tree(self, text: str) -> Tree:
        kind = self._claim.kind
        text = text.replace("^", "**") if kind is MessageKind.JAX else text
        text = with_symbols(text, self.symbol_for, has_own_names=kind in _WITH_OWN_NAMES)
        return _without_infinity(self._parsed(self._with_layouts_written_out(text)))

    def _parsed(self, text: str) -> Tree:
        tree, _, given = parsed(text, {*self._claim.symbols, INFINITY})
        self._claim.given |= given
        return tree

    def symbol_for(self, code: str) -> str:
        if dim := self._dims.get(code):
            return self._dim(dim, code)
        if code not in self._names:
            claim = self._claim
            name = unused(identifier(code), {*claim.symbols, *self._roots})
            symbol = claim.symbols[name] = self._symbol(code, name)
            claim.sizes[code], self._names[code] = Size(name), name
            for other in filter(None, (name, symbol.code and as_code(symbol.code))):
                claim.sizes.setdefault(other, Size(name))
        return self._names[code]

    def _dim(self, dim: str, code: str) -> str:
        """Declare the symbol of a `Dim`, which may be derived, as `2*k + 1` is."""
        match = re.fullmatch(r"(?:(\d{1,18})\*)?([^\W\d]\w*)([-+]\d{1,18})?", dim)
        if match is None or not int(match[1] or 1):
            raise InvalidError(f"`{dim}` is not a Dim")
        scale, root, shift = int(match[1] or 1), match[2], int(match[3] or 0)
        symbol = _declared(self._message.ranges[dim], in_program(code) if dim == root else None)
        name = _as_symbol(root)
        size = Size(name, scale, shift)
        low, high = size.root_span(symbol.span)
        self._claim.symbols[name] = symbol._replace(span=(max(0, low), high))
        self._claim.sizes |= {root: Size(name), name: Size(name), code: size}
        return f"({scale}*{name} + {shift})" if dim != root else name

    def _symbol(self, code: str, name: str) -> PastedSymbol:
        state, kind = self._state, self._claim.kind
        variable = as_code(self._message.variables.get(code, "")) or None
        spelling = variable if code == name else in_program(code)
        if kind is MessageKind.JAX:
            return PastedSymbol((1, inf), "assumed, as JAX does")
        if code in self._ranges:
            return _declared(self._ranges[code], spelling)
        if code in self._integers:
            return PastedSymbol(EVERYTHING, "assumed, since it is an integer input", spelling)
        if re.fullmatch(r"zu?f\d+", code):
            raise UnsupportedError(f"{code} is a float; to branch on one, use torch.cond")
        size_like = code in self._message.size_like
        # Data has no range but the one that the assertions gave it, and one of those has failed.
        if code in state.ranges and not (kind in _FAILED and re.fullmatch(r"u\d+", code)):
            low, high = state.ranges[code]
            source = state.sources.get(code)
            return PastedSymbol(
                (max(low, 0) if size_like else low, high),
                "from the pasted ranges",
                variable or (source and in_program(as_code(source))),
                state.hints.get(code),
                code.startswith("s") and low == TRACED_MINIMUM,
            )
        if size_like:
            return PastedSymbol((0, inf), "size-like", variable)
        if re.fullmatch(r"u\d+", code):
            return PastedSymbol(EVERYTHING, "assumed, since it comes from data", variable)
        if re.fullmatch(r"s\d+", code) and kind is MessageKind.RUN_TIME:
            return PastedSymbol((0, inf), "assumed, since it is an input's size", variable)
        if re.fullmatch(r"s\d+", code) and kind not in _FAILED:
            reason = "assumed, as PyTorch does"
            return PastedSymbol((TRACED_MINIMUM, inf), reason, variable, maybe_smaller=True)
        if re.search(r"\.shape\[-", code):
            return PastedSymbol(
                (0, inf), "assumed, and taken to differ from the other dimensions", spelling
            )
        if kind in _FAILED and not _OF_A_TENSOR.search(code):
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


def _integer_inputs(message: Message) -> set[str]:
    """Find the program's own integers, which may be negative, or be called `s1`.

    Dynamo writes a tensor's size as `.size()[0]`, so its `self.shape[0]` is an item of a tuple.
    """
    if message.kind is MessageKind.BARE:
        return set()
    paths = re.findall(PATH, message.text)
    if message.kind not in (MessageKind.RECOMPILE, MessageKind.GUARD_CHECK):
        paths = [path for path in paths if path.startswith(("L[", "G["))]
    return {as_code(p) for p in paths if ".shape[" in p or not _OF_A_TENSOR.search(as_code(p))}


def _as_symbol(root: str) -> str:
    return f"{root}_" if root in KEYWORDS else root


def _declared(span: Interval, code: str | None) -> PastedSymbol:
    if span[0] == -inf:
        reason = f"the message has no lower end, and PyTorch traces from {TRACED_MINIMUM}"
        return PastedSymbol((TRACED_MINIMUM, span[1]), reason, code, maybe_smaller=True)
    return PastedSymbol(span, "from the message", code)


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
    return int(tree.op == "name" and tree.value == INFINITY)

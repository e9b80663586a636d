"""Read the errors of JAX's shape polymorphism.

JAX prints a size as a sum of products, `2*a^2*b - mod(a, 3) + 1`, and takes a constraint in that
form alone. So the constraints that we advise are made from its own text.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest

from ..scanning import split_at_top
from .passage import Message, MessageKind, Passage, Reader, loose

_JAX = MessageKind.JAX
_LENGTH = 20_000  # characters of a message
_SIZE = r"[-+*^,()\w]+"
_TYPE = r"[a-z]\w*\[([^\]]*)\]"
_SCOPE = re.compile(loose("with constraints:"))
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}

Shape = list[str]
Pair = tuple[str, str]


class _DifferentRanks(Exception):
    pass


def _spaced(text: str) -> str:
    return re.sub(r"(?<=[\w)])([-+])", r" \1 ", text).replace(",", ", ")


def _terms(size: str) -> list[str]:
    """Split a sum into terms that each start with their sign."""
    terms = split_at_top(size if size.startswith("-") else f"+{size}", "+-", keep=True)
    return [term for term in terms if term not in ("", "+0")]


def _negated(term: str) -> str:
    return ("+" if term[0] == "-" else "-") + term[1:]


def _as_constraint(left: str, operator: str, right: str) -> tuple[str, ...]:
    """JAX has only `>=`, `<=` and `==`, and rewrites by an equation whose left is one term."""
    if operator in ("<", ">"):
        step = -1 if operator == "<" else 1
        bound = str(int(right) + step) if re.fullmatch(r"-?\d{1,18}", right) else f"{right}{step:+}"
        operator, right = f"{operator}=", bound
    elif operator == "==":
        terms = [*_terms(left), *map(_negated, _terms(right))]
        variable = [term for term in terms if not term[1:].isdecimal()]
        if not variable:
            return ()
        # The longest term is inside no other, so the rewriting ends.
        head = max(variable, key=lambda term: len(re.sub(r"^.(\d+\*)?", "", term)))
        terms.remove(head)
        rest = sorted(map(_negated, terms) if head[0] == "+" else terms, key=lambda t: t[0])
        left, right = head[1:], "".join(rest).removeprefix("+") or "0"
    return () if operator == "!=" else (f"{_spaced(left)} {operator} {_spaced(right)}",)


def _comparison(passage: Passage) -> Iterator[Message]:
    match = re.match(r"'([^']+)'([<>=!]=|[<>])'([^']+)'isinconclusive", passage.squeezed(_LENGTH))
    if match is None:
        yield passage.unreadable(_JAX)
        return
    left, operator, right = match.groups()
    yield passage.message(
        _JAX,
        f"{_spaced(left)} {operator} {_spaced(right)}",
        facts=tuple(_scope(passage)),
        constraints=_as_constraint(left, operator, right),
        opposite_constraints=_as_constraint(left, _OPPOSITES[operator], right),
    )


def _scope(passage: Passage) -> Iterator[str]:
    """Yield the constraints that the user has stated, which are listed one on each line."""
    heading = passage.find(_SCOPE)
    at, text = heading.end() if heading else passage.end, passage.log.text
    while at < passage.end:
        passage.log.budget.step("reading")
        at += 2 * text.startswith(" ; ", at)
        fact, cut_short, at = passage.after(at).expression()
        fills_line = at == len(text) or text.startswith(("\n", " ; "), at)
        if cut_short or not fills_line or not re.search(r"[<>=]=", fact):
            return
        yield fact


def _constant(passage: Passage) -> Iterator[Message]:
    match = re.match(r"([^']+)'usedinacontextthatrequiresaconstant", passage.squeezed(_LENGTH))
    yield (
        passage.message(_JAX, _spaced(match[1]), is_value=True)
        if match
        else passage.unreadable(_JAX)
    )


def _equations(read: Callable[[str], Iterable[Pair]], passage: Passage) -> Iterator[Message]:
    """`read` lists the pairs of sizes that must be equal. It lists none if it cannot read them."""
    try:
        pairs = list(dict.fromkeys(read(passage.squeezed(_LENGTH))))
    except _DifferentRanks:
        yield passage.unreadable(_JAX, "the shapes differ in rank, whatever their sizes are")
        return
    pairs = [(left, right) for left, right in pairs if left != right]
    if not pairs or not all(re.fullmatch(_SIZE, size) for pair in pairs for size in pair):
        yield passage.unreadable(_JAX)
        return
    claim = " and ".join(f"{_spaced(left)} == {_spaced(right)}" for left, right in pairs)
    constraints = [_as_constraint(left, "==", right) for left, right in pairs]
    is_plain = all(constraints) and not re.search(r"(?<!\w)\(", claim)  # JAX parses no brackets.
    stated = tuple(each for (each,) in constraints) if is_plain else ()
    yield passage.message(_JAX, claim, constraints=stated)


def _sizes(text: str) -> Shape:
    return [size for size in split_at_top(text, ",") if size]


def _shapes(text: str) -> list[Shape]:
    """Read the tuples in `(a,3),(b,3).`, `[(a,),(b,)]` or `(a,)and(b,)`, or none if one is cut."""
    shapes, depth, start = [], 0, 0
    text = text.removeprefix("[") if text.startswith("[(") else text
    for at, character in enumerate(text):
        if not depth and character not in "([":
            if re.fullmatch(r",|a|an|and", text[start : at + 1]):
                continue
            break
        start = start if depth else at + 1
        depth += (character in "([") - (character in ")]")
        if not depth:
            shapes.append(_sizes(text[start:at]))
            start = at + 1
    is_cut = depth or text[start:] in (",", "and")
    return [] if is_cut else shapes


def _all_equal(sizes: Sequence[str]) -> Iterator[Pair]:
    return ((sizes[0], other) for other in sizes[1:])


def _same(shapes: Sequence[Shape], but_for: int | None = None) -> Iterator[Pair]:
    if len(set(map(len, shapes))) > 1:
        raise _DifferentRanks
    for axis, sizes in enumerate(zip(*shapes, strict=True)):
        yield from _all_equal(sizes) if axis != but_for else ()


def _broadcast(shapes: Sequence[Shape]) -> Iterator[Pair]:
    """Only a literal 1 broadcasts. JAX never does that for a symbol, even where it is 1."""
    for sizes in zip_longest(*map(reversed, shapes), fillvalue="1"):
        yield from _all_equal([size for size in sizes if size != "1"])


def _operands(text: str) -> Iterator[Pair]:
    return _broadcast(_shapes(text.removeprefix("shapes=")))


def _listed(text: str) -> Iterator[Pair]:
    return _same(_shapes(text))


def _concatenated(text: str) -> Iterator[Pair]:
    if match := re.match(r"(\d{1,9})forshapes", text):
        yield from _same(_shapes(text[match.end() :]), but_for=int(match[1]))


def _broadcast_to(text: str) -> Iterator[Pair]:
    if match := re.match(rf"inputtype={_TYPE}andrequestedtype={_TYPE}", text):
        given, wanted = map(_sizes, match.groups())
        if len(given) > len(wanted):
            raise _DifferentRanks
        yield from (pair for pair in zip(given[::-1], wanted[::-1], strict=False) if pair[0] != "1")


def _broadcast_in_dim(text: str) -> Iterator[Pair]:
    pattern = r"\((?>(.*?)\),targetbroadcastshape)\((.*?)\),broadcast_dimensions\(([\d,]*)\)"
    if match := re.match(pattern, text):
        given, wanted, axes = map(_sizes, match.groups())
        by_axis = {str(axis): size for axis, size in enumerate(wanted)}
        for size, axis in zip(given, axes, strict=False):
            yield from [(size, by_axis.get(axis, ""))] if size != "1" else ()


def _matmul(text: str) -> Iterator[Pair]:
    """JAX words it so only where the batch dimensions differ."""
    if match := re.match(rf"{_TYPE}and{_TYPE}", text):
        yield from _broadcast([_sizes(shape)[:-2] for shape in match.groups()])


def _einsum(text: str) -> Iterator[Pair]:
    pattern = r"lhs\.shape=\(([^=]*?)\)lhs_names=(\w+?)rhs\.shape=\(([^=]*?)\)rhs_names=(\w+)"
    if match := re.match(pattern, text):
        left, right = (dict(zip(match[at + 1], _sizes(match[at]), strict=False)) for at in (1, 3))
        for axis in left:
            yield from _broadcast([[left[axis]], [right.get(axis, "1")]])


def _remainder(text: str) -> Iterator[Pair]:
    if match := re.match(r"[^.]*\.Theremainder(.+?)shouldbe0", text):
        yield match[1], "0"
    elif "Theremainder" not in text and len(shapes := _shapes(text)) == 2:  # older versions
        whole, part = ("*".join(f"({size})" for size in shape) or "1" for shape in shapes)
        yield f"mod({whole},{part})", "0"


def _reshaped(text: str) -> Iterator[Pair]:
    if match := re.match(r"(?>.*?\)\(size)([^.;]+?)\)intoshape", text):
        size, rest = match[1], text[match.end() :]
        if product := re.search(r"axissizes\(([^.;]+?)\)doesnotevenlydivide", rest):
            yield f"mod({size},{product[1]})", "0"
        elif new := re.match(r"[^.;]*?(?=\(size)", rest):
            yield from ((size, s[0].removeprefix("size")) for s in _shapes(rest[new.end() :])[:1])


def _mapped(text: str) -> Iterator[Pair]:
    sizes = [re.match(r"([^:;]+?)(?::axis|,e\.g\.)", rest) for rest in text.split("hadsize")[1:]]
    return _all_equal([size[1] if size else "" for size in sizes])


def _scanned(text: str) -> Iterator[Pair]:
    sizes, is_whole, _ = text.partition(".")
    return _all_equal(_sizes(sizes) if is_whole else [])


def _types(text: str) -> Iterator[Pair]:
    for match in re.finditer(rf"hastype{_TYPE}butthecorresponding[^\[]*?hastype{_TYPE}", text):
        yield from _same([_sizes(shape) for shape in match.groups()])


def _squeezed(text: str) -> Iterator[Pair]:
    if match := re.match(r"\((.*?)\)anddimensions=\(([\d,]*)\)", text):
        by_axis = {str(axis): size for axis, size in enumerate(_sizes(match[1]))}
        yield from ((by_axis.get(axis, ""), "1") for axis in _sizes(match[2]))


def _split(passage: Passage) -> Iterator[Message]:
    rest, cut_short, _ = passage.expression()
    pairs = [] if cut_short else [("".join(rest.split()), "0")]
    return _equations(lambda _: pairs, passage)


def _misfit(passage: Passage) -> Iterator[Message]:
    yield passage.unreadable(_JAX, "the inputs of one call do not fit the exported shapes")


_EQUATIONS: dict[str, Callable[[str], Iterable[Pair]]] = {
    "Cannot divide evenly the sizes of shapes": _remainder,
    "cannot reshape array of shape": _reshaped,
    "got incompatible shapes for broadcasting:": _operands,
    "Incompatible shapes for broadcasting:": _operands,
    "Incompatible types for broadcasting:": _broadcast_to,
    "broadcast shape; got operand of shape": _broadcast_in_dim,
    "dimensions to have the same shape, got": _listed,
    "must have the same shapes, got": _listed,
    "must have the same shape. Got": _listed,
    "concatenating along dimension": _concatenated,
    "Incompatible types for matmul arguments:": _matmul,
    "Incompatible reduction dimensions:": _einsum,
    "vmap got inconsistent sizes": _mapped,
    "different leading axis sizes:": _scanned,
    "must have equal types": _types,
    "must have equal output types": _types,
    "size not equal to one, got shape=": _squeezed,
}
READERS: dict[str, Reader] = {
    "Symbolic dimension comparison": _comparison,
    "Symbolic dimension '": _constant,
    "equal division: rest is": _split,
    "Input shapes do not match the": _misfit,
    **{phrase: partial(_equations, read) for phrase, read in _EQUATIONS.items()},
}

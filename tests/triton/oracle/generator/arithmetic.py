"""Random integer expressions, which keep just enough track of types to compile."""

from typing import NamedTuple

from .parameters import constant, integer

_SIGNED = ("int8", "int16", "int32", "int32", "int64", "int64")
_UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
_LARGE = (2**15, 2**16, 2**30, 2**31 - 1, -(2**31), 2**31, 2**32 - 1, 2**32, 2**32 + 1)


class _Term(NamedTuple):
    text: str
    may_be_constexpr: bool = False


def expression(draft, tensors, depth):
    """Give a signed tensor that is made from the named ones, the sizes and literals."""
    return _tensor(draft, _term(draft, tensors, depth), tensors).text


def _tensor(draft, term, tensors):
    return _Term(f"({term.text} + {draft.pick(*tensors)})") if term.may_be_constexpr else term


def _leaf(draft, tensors):
    size = draft.pick(*draft.sizes)
    form = draft.pick("tensor", "tensor", "tensor", "argument", "constexpr", "literal", "assigned")
    if form == "tensor":
        return _Term(draft.pick(*tensors))
    if form == "argument":
        return _Term(integer(draft, draft.pick(size, size, f"{size} - 3")), True)
    if form == "constexpr":
        return _Term(constant(draft, draft.pick(f"{size} % 8 - 2", -3, 1, 5)), True)
    if form == "assigned":
        return _Term(draft.let("k", draft.pick(-7, -1, 2, 2**31 - 1, 2**32)))
    return _Term(f"({draft.pick(-5, -2, -1, 0, 1, 2, 3, 7)})", True)


def _term(draft, tensors, depth):
    if depth == 0:
        return _leaf(draft, tensors)
    a = _term(draft, tensors, depth - 1)
    form = draft.pick(
        *["ring"] * 3, "divide", "divide", "choose", "cast", "unsigned", "large", "bits"
    )
    if form == "divide":
        divisor = draft.pick(2, 3, 4, -1, -2, -3)
        return _Term(f"({a.text} {draft.pick('//', '%')} {divisor})", a.may_be_constexpr)
    if form == "ring":
        b = _term(draft, tensors, draft.random.randrange(depth))
        both = a.may_be_constexpr and b.may_be_constexpr
        return _Term(f"({a.text} {draft.pick('+', '+', '-', '-', '*')} {b.text})", both)
    a = _tensor(draft, a, tensors).text
    if form == "choose":
        b = _term(draft, tensors, draft.random.randrange(depth)).text
        test = f"{a} {draft.pick('<', '<=', '==', '!=', '>')} {b}"
        choices = f"tl.minimum({a}, {b})", f"tl.maximum({a}, {b})", f"tl.where({test}, {a}, 2)"
        return _Term(draft.pick(*choices, f"({test}).to(tl.int32)", f"tl.abs({a})"))
    if form == "cast":
        narrow = f"({a}.to(tl.{draft.pick(*_SIGNED)}) {draft.pick('+ 100', '* 3', '- 1', '+ 0')})"
        return _Term(f"{narrow}.to(tl.{draft.pick('int32', 'int64')})")
    if form == "unsigned":
        cast = f"{a}.to(tl.{draft.pick(*_UNSIGNED)})"
        steps = "({} - 1)", "({} + 200)", "({} // 3)", "({} % 5)", "({} >> 1)", "({} < 3)"
        step = draft.pick(*steps, "tl.minimum({}, 200)", f"({{}} + {draft.pick(*tensors)})")
        return _Term(f"{step.format(cast)}.to(tl.{draft.pick('int32', 'int64')})")
    if form == "large":
        literal = draft.pick(*_LARGE)
        if -(2**31) <= literal < 2**31:
            return _Term(f"({a} {draft.pick('+', '-', '*')} {literal})")
        # Assigned to a name, a literal of this size has a type of its own, and may be unsigned.
        name = draft.let("k", literal)
        return _Term(f"({a} {draft.pick('+', '-', '*')} {name}).to(tl.int64)")
    return _Term(f"({a} {draft.pick('& 3', '& -4', '>> 1', '<< 2', '<< 29', '| 1', '^ 1')})")

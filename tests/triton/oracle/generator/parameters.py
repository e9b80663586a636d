"""The ways in which a launch hands a kernel its integers and block sizes."""

from typing import NamedTuple


class Block(NamedTuple):
    """A block size as the kernel spells it and as the grid does, and the most that it can be."""

    inside: str
    outside: str
    most: int


def integer(draft, value):
    """Pass an integer of the host, and give the kernel's name for it."""
    name = draft.fresh("a")
    form = draft.pick(
        *["plain"] * 5, "annotated", "constexpr", "tuple", "unspecialised", "heuristic"
    )
    if form == "annotated":
        wide = draft.pick("tl.int64", '"tl.int64"', '"i64"')
        if draft.is_huge:
            return draft.parameter(name, value, draft.either(wide, "int", "tl.int32", "tl.uint32"))
        return draft.parameter(name, value, draft.pick(wide, "int", "tl.int32"))
    # Triton refuses a literal that does not fit the other operand, so huge ones stay arguments.
    if form == "constexpr" and not draft.is_huge:
        return constant(draft, value)
    if form == "tuple" and not draft.for_query:
        return draft.parameter(name, f"(3, {value})") + "[1]"
    if form == "unspecialised":
        draft.unspecialised.append(name)
    if form == "heuristic":
        draft.parameter(name, value)
        derived = draft.parameter(draft.fresh("a"))
        draft.heuristics[derived] = f'args["{name}"]' + draft.either("", " + 1", " - 1")
        return derived
    return draft.parameter(name, value)


def constant(draft, value):
    return draft.parameter(draft.fresh("C"), value, "tl.constexpr")


def flag(draft, size, rule):
    """Give a constexpr that holds `rule`, in which `{}` stands for the size."""
    if draft.chance(0.3):
        return constant(draft, rule.format(size))
    source = draft.parameter(draft.fresh("a"), size)
    name = draft.parameter(draft.fresh("FLAG"), annotation="tl.constexpr")
    draft.heuristics[name] = rule.format(f'args["{source}"]')
    return name


def block(draft, size="n"):
    """The wrappers may choose it from `size`. A slip makes the grid count on another length."""
    name, length = draft.fresh("BLOCK"), draft.pick(2, 4, 4, 8)
    forms = ["passed", "passed", "literal", "global", "default", "heuristic"]
    form = draft.pick(*forms, *(() if draft.autotune else ("autotune", "warps", "overwritten")))
    if form in ("passed", "literal", "global", "default"):
        actual = draft.either(length, length * 2, length * 2, length - 1, length + 2)
        if form == "global":
            draft.define(f"{name} = tl.constexpr({actual})")
        elif form == "default":
            draft.parameter(name, annotation="tl.constexpr", default=actual)
        elif form == "passed":
            draft.parameter(name, actual, "tl.constexpr")
        return Block(str(actual) if form == "literal" else name, str(length), length)
    if form == "warps":
        name = draft.parameter("num_warps", annotation="tl.constexpr", default=length)
        actual = draft.either(length, length * 2)
        draft.autotune = f"triton.autotune([triton.Config({{}}, num_warps={actual})], key=[])"
        return Block(name, str(length), length)
    draft.parameter(name, annotation="tl.constexpr", default=2 if draft.chance(0.3) else None)
    source = draft.parameter(draft.fresh("a"), size)
    if form != "autotune":
        draft.heuristics[name] = draft.pick(
            str(length),
            f'{length} if args["{source}"] > {draft.pick(4, 8, 16)} else 2',
            f'min({length}, triton.next_power_of_2(args["{source}"] + 1))',
        )
    if form != "heuristic":
        lengths = (2, length * 2) if form == "autotune" else (2,)
        _tune(draft, name, lengths, source)
    most = length * 2 if form == "autotune" else length
    return Block(name, draft.either(f'meta["{name}"]', "2"), most)


def _tune(draft, name, lengths, source, pruning=None):
    configs = ", ".join(f'triton.Config({{"{name}": {length}}})' for length in lengths)
    options, most = "", pruning or "size"
    if pruning or (len(lengths) > 1 and draft.chance(0.4)):
        draft.define(f"""
            def fitting(configs, named, **kwargs):
                size = {{**named, **kwargs}}["{source}"]
                kept = [c for c in configs if c.kwargs["{name}"] <= {most}]
                return kept or configs[:1]
            """)
        options = ', prune_configs_by={"early_config_prune": fitting}'
    draft.autotune = f'triton.autotune([{configs}], key=["{source}"]{options})'


def pruned_block(draft, size):
    """Give a block size that only pruning keeps within `size`, which is at least 2."""
    name = draft.parameter(draft.fresh("BLOCK"), annotation="tl.constexpr")
    source = draft.parameter(draft.fresh("a"), size)
    _tune(draft, name, (2, 4, 16), source, draft.either("size", "size + 1", "size * 2"))
    return name

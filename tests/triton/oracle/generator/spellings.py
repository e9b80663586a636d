"""Many ways to write one index, mask or store, each with the slips that look like it."""

from .parameters import constant, flag, integer


def program(draft, axis=0):
    """Give the program's number, as an int64 if the draft's sizes need that."""
    name = draft.let("p", draft.pick(f"tl.program_id({axis})", f"tl.program_id(axis={axis})"))
    if not draft.is_huge:
        if draft.chance(0.15):
            draft.line(f"{name} = {name}.to(tl.int64)")
        return name
    form = draft.pick("to", "to", "cast", "sum", "flag", "helper")
    kind = draft.either("int64", "int32", "uint32", "int16")
    if form == "flag":
        total = " * ".join(draft.sizes)
        rule = draft.either("{} >= 2**28", "{} > 2**31", "{} > 2**31 + 8", "{} >= 2**32")
        with draft.under(f"if {flag(draft, total, rule)}"):
            draft.line(f"{name} = {name}.to(tl.{kind})")
        return name
    if form == "helper":
        widen = draft.helper("v", f"return v.to(tl.{kind})")
        return draft.let("p", f"{widen}({name})")
    spellings = {
        "to": f"{name}.to(tl.{kind})",
        "cast": f"tl.cast({name}, tl.{kind})",
        "sum": f"{name} + tl.full((), 0, tl.{kind})",
    }
    return draft.let("p", spellings[form])


def disguised(draft, index):
    """Give the same value as `index`, a tensor that is not negative, by a detour."""
    if draft.chance(0.45):
        return index
    if draft.chance(0.4):
        return draft.let("i", f"{index} + {zero(draft)}")
    k = draft.pick(2, 3, 4)
    big = draft.pick(2**31 - 1, 2**31 - 8, 2**31 - 1000)
    detours = [
        ("{v} // {k} * {k} + {v} % {k}", "{v} // {k} * {k} + {v} % ({k} + 1)"),
        ("({v} + {k}) - {k}", "({v} + {big}) - {big}", "({v} + {k}) - {k} + ({v} == 7)"),
        ("tl.maximum({v}, 0)", "tl.maximum({v}, 1)", "tl.maximum({v} - 1, -1)"),
        ("tl.minimum({v}, {v} + 1)", "tl.minimum({v}, 6)", "tl.minimum({v}, {v} - 1)"),
        ("tl.where({v} >= 0, {v}, -1)", "tl.where({v} > 0, {v}, -1)"),
        ("tl.abs(-{v})", "tl.abs({v} - 1)"),
        ("({v} << 1) >> 1", "({v} >> 1) << 1", "({v} << 24) >> 24"),
        ("({v} & 3) + ({v} >> 2) * 4", "({v} & 7) + ({v} >> 2) * 4"),
        ("{v} + (-1 - 0 * {v}) // {k}", "{v} + (-1 - 0 * {v}) % {k}", "{v} + (-1) // {k}"),
        ("{v}.to(tl.int64)", "{v}.to(tl.int8)", "{v}.to(tl.uint8)", "{v}.to(tl.int16)"),
        ("({v}.to(tl.uint64) + 1 - 1).to(tl.int64)", "({v}.to(tl.uint64) - 1).to(tl.int64)"),
        ("{v}.to(tl.uint32).to(tl.int64)", "({v} - 1).to(tl.uint32).to(tl.int64)"),
        ("{v}.to(tl.int64) + 2**32 - 2**32", "{v} + 2**31 - 2**31 - 1", "{v} * 2**30 // 2**30"),
        ("tl.cdiv({v} * {k}, {k})", "tl.cdiv({v} * {k} + 1, {k})", "tl.cdiv({v}, {big}) * {v}"),
        ("~(~{v})", "-(~{v})"),
    ]
    written = draft.either(*draft.pick(*detours))
    if draft.chance(0.25):
        call = draft.helper("v", "return " + written.format(v="v", k=k, big=big))
        return draft.let("i", f"{call}({index})")
    return draft.let("i", written.format(v=index, k=k, big=big))


def zero(draft):
    """Give a zero that depends on where Triton follows Python's rules, and where C's."""
    size = draft.pick(*draft.sizes)
    form = draft.pick(*["rule"] * 6, "one", "function", "assigned", "comprehension", "type", "sum")
    if draft.chance(0.15):
        return _zero_from_outside(draft)
    if form == "one":
        # An argument of 1 is a constexpr, so there the division floors.
        name = integer(draft, f"{size} % 4 + {draft.either(2, 1)}")
        return f"min(({name} - 2) // 2, 0)"
    if form == "function":
        body = "before = k - 1", f"return before // 2 {draft.either('+ 1', '')}"
        half = draft.helper("k", *body, decorator="triton.constexpr_function")
        return f"{half}({constant(draft, draft.pick(0, f'{size} % 1'))})"
    if form == "assigned":
        # Only the annotation keeps an assigned value a constexpr.
        name, value = draft.fresh("z"), constant(draft, f"-({size} % 2)")
        draft.line(f"{name}{draft.either('', ': tl.constexpr')} = {value}")
        return f"{name} // 2"
    if form == "comprehension":
        name = draft.let("z", "0")
        item = draft.either(draft.fresh("k"), name)
        draft.let("z", f"[2 * {item} for {item} in (0, 1)]")
        return name
    if form == "type":
        name, lanes = draft.let("z", "0"), draft.let("z", "tl.arange(0, 2)")
        tests = "{0}.dtype != tl.int32", "{0}.dtype != {0}.type", "{0}.shape[0] == 2"
        with draft.under("if " + draft.either(*tests).format(lanes)):
            draft.line(f"{name} = 1")
        return name
    if form == "sum":
        total = draft.pick("tl.sum({}, 0) - 6", "tl.max({}, 0) - 3", "tl.min({}, 0)")
        return "(" + total.format(draft.either("tl.arange(0, 4)", "tl.arange(1, 5)")) + ")"
    rules = [
        ("(({c} > 4) + ({c} > 6)) // 3", "(({c} > 4) + ({c} > 6)) // 2"),
        ("(1 if {c} > 4 else 0) // 2", "(-1 if {c} > 4 else 0) // 2"),
        ("(({c} or 1) - max({c}, 1))", "(({c} % 3 or 1) - 1)"),
        ("({c} > 4 and 0)", "({c} > 4 and 2) // 2"),
        ("(0 if not {c} < 0 else 1)", "(0 if ~({c} < 0) == 1 else 1)", "(1 if ~({c} >= 0) else 0)"),
        ("min((-{c}) % 3, 0)", "max((-{c}) % 3 - 1, 0)"),
        ("(tl.minimum({c}, 9) * 2**20) // 2**30", "(tl.minimum({c}, 9) * 2**28) // 2**30 // 4"),
        ("({c} * 2**32 // 2**32 - {c})", "({c} - 1) // 2**32"),
        ("tl.where({c} < 0, 1, 0)", "tl.where({c} == 8, 1, 0)"),
    ]
    return draft.either(*draft.pick(*rules)).format(c=constant(draft, f"{size} % 16"))


def _zero_from_outside(draft):
    """It depends on the module's globals, or on what a tensor says of itself."""
    name, form = draft.fresh("OUTER"), draft.pick("global", "attribute", "dtype")
    if form == "global":
        draft.define(f"""
            {name} = tl.constexpr(0)
            def set_{name}():
                global {name}
                {name} = tl.constexpr({draft.either(0, 1)})
            set_{name}()
            """)
        return name
    if form == "attribute":
        probe = draft.tensor(draft.fresh("probe"), 2, 3)
        tests = "ndim == 1", "ndim == 2", "stride(0) == 3", "shape[1] > 2", "numel() == 6"
        draft.heuristics[name] = f'args["{probe}"].{draft.either(*tests)}'
        return f"(1 if {draft.parameter(name, annotation='tl.constexpr')} else 0)"
    dtype = own = draft.pick("bfloat16", "uint8")
    if draft.for_query and draft.chance(0.5):
        dtype, own = "float8_e4m3fn", "float8e4nv"
    probe = draft.tensor(draft.fresh("probe"), 1, dtype=repr(dtype))
    return f"(1 if {probe}.dtype.element_ty == tl.{draft.either('float16', own)} else 0)"


def below(draft, index, limit):
    """Give a mask that is true where `index < limit`."""
    masks = [
        ("{i} < {n}", "{i} <= {n}"),
        ("{i} < {n}", "{i} - 1 < {n}", "{i} != {n}"),
        ("{n} > {i}", "{n} >= {i}"),
        ("{i} <= {n} - 1", "{i} <= {n} + 1", "{i} // 2 <= ({n} - 1) // 2"),
        ("~({i} >= {n})", "~({i} > {n})"),
        ("({i} >= 0) & ({i} < {n})", "({i} >= 0) | ({i} < {n})"),
        ("{i} - {n} < 0", "{i}.to(tl.uint32) - {n} + 1 > 0"),
        ("tl.where({i} < {n}, 1, 0) != 0", "tl.where({i} < {n}, 1, 2) != 0"),
    ]
    return "(" + draft.either(*draft.pick(*masks)).format(i=index, n=limit) + ")"


def write(draft, pointer, mask=None, value="1.0"):
    masked = f", mask={mask}" if mask else ""
    form = draft.pick(*["store"] * 4, "update", "atomic", "helper")
    if form == "update":
        old = draft.let("v", f"tl.load({pointer}{masked}{', other=0.0' if mask else ''})")
        draft.line(f"tl.store({pointer}, {old} + {value}{masked})")
    elif form == "atomic":
        draft.line(f"tl.{draft.pick('atomic_add', 'atomic_xchg')}({pointer}, {value}{masked})")
    elif form == "helper":
        put = draft.helper("p, v, mask=None", "tl.store(p, v, mask=mask)")
        draft.line(f"{put}({pointer}, {value}{masked})")
    else:
        draft.line(f"tl.store({pointer}, {value}{masked})")


def hint(draft, index, block, limit):
    """Perhaps say something of `index`, the lanes of an aligned block, or of the size `limit`."""
    if draft.chance(0.4):
        return
    hints = [
        (
            "tl.multiple_of({i}, {b})",
            "tl.multiple_of({i}, 2 * {b})",
            "tl.multiple_of({i} + 1, {b})",
        ),
        ("tl.max_contiguous({i}, {b})", "tl.max_contiguous({i} % 3, {b})"),
        ("tl.max_contiguous({i} % 2, 2)", "tl.max_contiguous({i} * 2, 2)"),
        ("tl.max_constancy({i} // 2, 2)", "tl.max_constancy(({i} + 1) // 2, 2)"),
        ("tl.assume(tl.num_programs(0) > 0)", "tl.assume(tl.num_programs(0) > 1)"),
        ("tl.assume(tl.program_id(0) <= {n})", "tl.assume(tl.program_id(0) * 4 + 4 <= {n})"),
        ("{i} // (tl.program_id(0) + 1)", "tl.store(x + {i} // tl.program_id(0), 0.0, {i} < 1)"),
    ]
    draft.line(draft.either(*draft.pick(*hints)).format(i=index, b=block, n=limit))

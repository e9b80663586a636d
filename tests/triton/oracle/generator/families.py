"""The kinds of kernel. Each is safe as written, but for `arithmetic`, and offers places to slip."""

from .arithmetic import expression
from .language import block_pointers, counts, dead_lanes, descriptors, search
from .parameters import block, constant, flag, integer, pruned_block
from .promised import PROMISED
from .spellings import below, disguised, hint, program, write, zero

_LONG = (2**31 - 9, 2**31 - 1, 2**31, 2**31 + 5, 2**32 + 3)
_SIDE = (2**15, 46_341, 65_535)


def _tiles(draft, size, axis=0):
    """Cover `size` with blocks along one axis of the grid, and give the lanes and the block."""
    length = block(draft, size)
    draft.grid[axis:] = [f"cdiv({size}, {length.outside})"]
    start = f"{program(draft, axis)} * {length.inside}"
    return draft.let("i", f"{start} + tl.arange(0, {length.inside})"), length


def _long_vector(draft):
    """Blocks of 2 cover it within the limit on the grid, unless that is the slip."""
    draft.size("n", *(_LONG if draft.slips() else _LONG[:-1]))
    draft.tensor("x", "n")
    return integer(draft, "n")


def vector(draft):
    n = _long_vector(draft)
    index, length = _tiles(draft, "n")
    hint(draft, index, length.inside, n)
    index = disguised(draft, index)
    mask, value = below(draft, index, n), "1.0"
    if draft.chance(0.4):
        draft.tensor("y", draft.either("n", "n - n % 2"))
        value = draft.let("v", f"tl.load(y + {index}, mask={mask}, other=0.0)")
    address = draft.either(f"x + {index}", f"x + {index} // 2", f"x + ({n} - {index})")
    if draft.chance(0.25):
        address = f"x + ({n} - {draft.either(1, 0, 2)} - {index})"
    write(draft, address, mask, value)


def whole_blocks(draft):
    """A constexpr or a branch drops the mask where the block is whole."""
    n = _long_vector(draft)
    length = draft.pick(2, 4, 8)
    draft.grid = [f"cdiv(n, {length})"]
    start = draft.let("s", f"{program(draft)} * {length}")
    index = draft.let("i", f"{start} + tl.arange(0, {length})")
    hint(draft, index, length, n)
    index = disguised(draft, index)
    form = draft.pick("even", "ragged", "run time", "no mask")
    step = draft.either(length, length // 2)
    if form == "run time":
        test = f"{start} + {length} - {draft.either(0, 1)} <= {n}"
    elif form == "ragged":
        test = draft.either("not ", "~") + flag(draft, "n", f"{{}} % {step} != 0")
    else:
        test = flag(draft, "n", f"{{}} % {step} == 0")
    if form == "no mask":
        draft.line(f"tl.store(x + {index}, 1.0, mask=None if {test} else {index} < {n})")
        return
    with draft.under(f"if {test}"):
        write(draft, f"x + {index}")
    with draft.under("else"):
        write(draft, f"x + {index}", below(draft, index, n))


def scalars(draft):
    draft.size("n", 2**30, 2**31 - 3, least=1)
    dtype, annotation = "float32", None
    if draft.chance(0.2):
        dtype, annotation = draft.either("float32", "float16"), "tl.pointer_type(tl.float32)"
    draft.tensor("x", "n", dtype=repr(dtype), annotation=annotation)
    n, spare = integer(draft, "n"), draft.pick(0, 2)
    axis = draft.either(0, 1) if draft.is_huge else draft.pick(0, 1, 2)
    draft.grid = [*["1"] * axis, f"n + {spare}"]
    index = program(draft, axis)
    if not spare:
        write(draft, f"x + {disguised(draft, index)} + {zero(draft)}")
    elif draft.chance(0.5):
        with draft.under(f"if {index} {draft.either('>=', '>', '==')} {n}"):
            draft.line("return")
        write(draft, f"x + {disguised(draft, index)}")
    else:
        with draft.under(f"if {below(draft, index, n)}"):
            write(draft, f"x + {disguised(draft, index)}")


def branches(draft):
    """The two sides of a branch give an index, which is used after they meet."""
    draft.size("n", 2**30, 2**31 - 1, least=1)
    draft.tensor("x", "n")
    draft.grid = ["n"]
    n, index = integer(draft, "n"), draft.let("p", "tl.program_id(0).to(tl.int64)")
    is_odd, before = f"{index} % 2 == 1", f"{index} - {draft.either(1, 2, 0)}"
    after = f"tl.minimum({index} + 1, {n} - {draft.either(1, 0, 2)})"
    form = draft.pick("statement", "expression", "helper", "where")
    if form == "statement":
        partner = draft.let("i", after)
        with draft.under(f"if {is_odd}"):
            draft.line(f"{partner} = {before}")
    elif form == "helper":
        choose = draft.helper("c, a, b", "if c:", "    return a", "return b")
        partner = draft.let("i", f"{choose}({is_odd}, {before}, {after})")
    elif form == "where":
        partner = draft.let("i", f"tl.where({is_odd}, {before}, {after})")
    else:
        partner = draft.let("i", f"{before} if {is_odd} else {after}")
    write(draft, f"x + {disguised(draft, partner)}")


def _matrix(draft):
    draft.size("m", *_SIDE, 2**16 + 9)
    draft.size("n", *_SIDE)
    stride = draft.pick("n", "n", "n + 3")
    draft.tensor("x", "m", "n", strides=f"({stride}, 1)")
    return integer(draft, "n"), integer(draft, draft.either(stride, "n + 1", "n - 1"))


def rows(draft):
    n, stride = _matrix(draft)
    draft.grid = ["m"]
    row = disguised(draft, program(draft))
    if not draft.is_huge and draft.chance(0.3):
        draft.sizes["n"] = (1, draft.pick(8, 9, 16))
        length = constant(draft, draft.either("next_power_of_2(n)", "n"))
        columns = draft.let("j", f"tl.arange(0, {length})")
    else:
        columns, _ = _tiles(draft, "n", axis=1)
    address = draft.pick("x + {} * {} + {}", "x + ({} * {} + {})").format(row, stride, columns)
    write(draft, address, below(draft, columns, n))


def tiles(draft):
    n, stride = _matrix(draft)
    m = integer(draft, "m")
    (down, _), (across, _) = _tiles(draft, "m"), _tiles(draft, "n", axis=1)
    form = draft.pick("{}[:, None]|{}[None, :]", "{}[None, :]|{}[:, None]", "expand")
    if form == "expand":
        form = "tl.expand_dims({}, 1)|tl.expand_dims({}, 0)"
    row, column = form.format(down, disguised(draft, across)).split("|")
    inside = below(draft, row, draft.either(m, n)), below(draft, column, n)
    mask = draft.let("k", draft.either(" & ", " | ").join(inside))
    offsets = draft.let("o", f"{row} * {stride} + {column}")
    if draft.chance(0.2):
        offsets, mask = f"tl.trans({offsets})", f"tl.trans({mask})"
    write(draft, f"x + {offsets}", mask)


def strided_loop(draft):
    """Each program takes every so-manyth block."""
    n = _long_vector(draft)
    length, programs = block(draft).inside, draft.pick(1, 2, 3)
    draft.grid = [draft.either(str(programs), str(programs + 1))]
    count = draft.pick(str(programs), "tl.num_programs(0)", integer(draft, programs))
    first, step = draft.let("s", f"{program(draft)} * {length}"), f"{count} * {length}"
    form = draft.pick("range", "range", "tl.range", "while")
    header = f"while {first} < {n}" if form == "while" else f"for s in {form}({first}, {n}, {step})"
    with draft.under(header):
        start = first if form == "while" else "s"
        index = disguised(draft, draft.let("i", f"{start} + tl.arange(0, {length})"))
        write(draft, f"x + {index}", below(draft, index, n))
        if form == "while":
            draft.line(f"{first} += {step}")


def carried_loop(draft):
    """A pointer or an offset walks along a row."""
    n, stride = _matrix(draft)
    draft.grid = ["m"]
    length = block(draft).inside
    base, lanes = draft.pick(("x + ", ""), ("", "x + ")), f"tl.arange(0, {length})"
    walker = draft.let("w", f"{base[0]}{program(draft)} * {stride} + {lanes}")
    advance = f"{walker} += {draft.either(length, f'{length} + 1', f'2 * {length}')}"
    advances_first = draft.slips()
    with draft.under(f"for k in range(tl.cdiv({n}, {length}))"):
        if advances_first:
            draft.line(advance)
        write(draft, base[1] + walker, below(draft, lanes, f"({n} - k * {length})"))
        if not advances_first:
            draft.line(advance)


def counting_loop(draft):
    """A scalar loop runs up or down, and what it carries is used after it."""
    draft.size("n", 2**31 - 4, 2**31 - 1, 2**31 + 5, least=draft.pick(1, 2))
    draft.tensor("x", "n")
    n, step = integer(draft, "n"), draft.pick(1, 1, 2, 3)
    form = draft.pick("down", "down", "up", "carried", "static")
    if form == "static":
        with draft.under(f"for k in tl.static_range({draft.pick('3', '2, -1, -1', '0, 4, 2')})"):
            index = draft.let("i", f"tl.program_id(0) + (k - {draft.either(0, 1)}) // 2")
            write(draft, f"x + {index}", below(draft, index, n))
    elif form == "carried":
        pointer = draft.let("w", f"x + {n}")
        back = draft.either(draft.pick("-1", constant(draft, -1)), integer(draft, -1))
        with draft.under(f"for k in range({n}, {draft.either(0, -1, 1)}, {back})"):
            draft.line(f"{pointer} -= 1")
        write(draft, pointer)
    else:
        if form == "down":
            back = draft.pick(str(-step), constant(draft, -step))
            bounds = f"{n} - {draft.either(1, 0)}, {draft.either(-1, -2)}, {back}"
        else:
            bounds = f"{draft.either(0, -1)}, {n} + {draft.either(0, 1)}, {integer(draft, step)}"
        with draft.under(f"for k in range({bounds})"):
            write(draft, f"x + {disguised(draft, 'k')}")


def scatter(draft):
    draft.size("n")
    draft.size("m", 2**30, 2**31 - 1, least=1)
    width = draft.pick(1, 1, 4)
    draft.tensor("x", f"m * {width}")
    form = draft.pick("gather", "atomic", "unique", "clamped", "masked")
    promises = {}
    if form not in ("clamped", "masked"):
        promises = {"min": draft.either(0, -1), "max": draft.either("m - 1", "m")}
    if form == "unique" and not draft.slips():
        promises["unique"] = True
    draft.tensor("ids", "n", dtype=repr(draft.pick("int32", "int64")), **promises)
    n, m = integer(draft, "n"), integer(draft, "m")
    index, _ = _tiles(draft, "n")
    mask = draft.let("k", below(draft, index, n))
    loaded = draft.let("j", f"tl.load(ids + {index}, mask={mask}, other={draft.pick(0, -1)})")
    if form == "clamped":
        top = f"{m} - {draft.either(1, 0)}"
        loaded = draft.let("j", f"tl.minimum(tl.maximum({loaded}, 0), {top})")
    if form == "masked":
        mask += f" & ({loaded} >= {draft.either(0, -1)}) & {below(draft, loaded, m)}"
    if draft.is_huge and not draft.slips():
        loaded += ".to(tl.int64)"
    address = f"x + {loaded} * {width}"
    if form == "gather":
        draft.line(f"tl.load({address}, mask={draft.either(mask, None)})")
    else:
        verb = "store" if form == "unique" else draft.either("atomic_add", "store")
        draft.line(f"tl.{verb}({address}, {index}.to(tl.float32), mask={mask})")


def segments(draft):
    draft.size("m", least=1)
    draft.size("n")
    draft.tensor("x", "n")
    promises = {"min": 0, "max": draft.either("n", "n + 1"), "sorted": draft.either(True, False)}
    draft.tensor("starts", draft.either("m + 1", "m"), dtype='"int32"', **promises)
    draft.grid = ["m"]
    segment = program(draft)
    start, end = (draft.let("s", f"tl.load(starts + {segment} + {k})") for k in (0, 1))
    with draft.under(f"for k in range({start}, {end}, 4)"):
        index = draft.let("i", "k + tl.arange(0, 4)")
        write(draft, f"x + {index}", below(draft, index, end))


def reduction(draft):
    """The greatest of some small integers is an index, or a sum goes to one place."""
    draft.size("n", least=1)
    draft.grid = ["n"]
    index = program(draft)
    if draft.chance(0.5):
        dtype, most = draft.pick(("uint8", 255), ("int8", 127), ("int16", 2**15 - 1))
        draft.tensor("ids", "n", 4, dtype=repr(dtype), min=0)
        draft.tensor("x", draft.either(4 * most + 1, most + 1, 4 * most))
        row = draft.let("v", f"tl.load(ids + {index} * 4 + tl.arange(0, 4))")
        total = draft.pick("tl.max({}, 0) * 4", "tl.min({}, 0) * 4", "tl.sum({}, 0)").format(row)
        draft.line(f"tl.load(x + {total})")
        return
    draft.tensor("x", "n", 4)
    row = draft.let("v", f"tl.load(x + {index} * 4 + tl.arange(0, 4))")
    draft.tensor("y", draft.pick("n", 1))
    draft.line(f"tl.{draft.either('atomic_add', 'store')}(y, tl.sum({row}, 0))")
    if draft.slips():
        draft.line("tl.load(y)")


def exchange(draft):
    """The lanes of one program pass data through memory."""
    draft.size("n", 2**28, 2**30, least=1)
    draft.tensor("x", "n", 4, storage='"shared"')
    draft.grid = ["n"]
    start, lanes = draft.let("s", f"{program(draft)} * 4"), draft.let("j", "tl.arange(0, 4)")
    own = draft.let("w", f"x + {start} + {lanes}")
    other = draft.pick("3 - {}", "({} + 1) % 4", "{} // 2").format(lanes)
    form = draft.pick("before", "after", "loop", "one value", "alias")
    barrier = draft.either("tl.debug_barrier()", "pass")
    moved = f"x + {start} + ({other})"
    if form == "before":
        draft.line(f"v = tl.load({moved})", barrier, f"tl.store({own}, v)")
    elif form == "after":
        draft.line(f"tl.store({own}, {lanes}.to(tl.float32))", barrier, f"tl.load({moved})")
    elif form == "loop":
        with draft.under(f"for k in range({integer(draft, 'n % 3 + 1')})"):
            draft.line(f"v = tl.load({moved})", barrier, f"tl.store({own}, v + 1)")
            draft.line(draft.either("tl.debug_barrier()", "pass"))
    elif form == "one value":
        value = draft.either(draft.pick("2.0", f"{lanes} // 2", start), lanes, f"{lanes} % 2")
        draft.line(f"tl.store(x + {start} + {lanes} // 2, {value})")
    else:
        draft.tensor("y", "n", 4, storage='"shared"', offset=draft.either("0", "1", "4 * n - 1"))
        draft.line(f"tl.store({own}, tl.load(y + {start} + {lanes}) * 2)")


def cursor(draft):
    """The kernel writes a tensor from which it also loads an index."""
    draft.size("n", least=1)
    draft.tensor("x", 4)
    is_relative = draft.chance(0.5)
    draft.tensor("at", 1, dtype='"int64"', **({} if is_relative else {"min": 0, "max": 3}))
    first = draft.let("f", "tl.load(at)") if is_relative else 0
    target = draft.either(draft.tensor("log", 1, dtype='"int64"'), "at")
    with draft.under(f"for k in range({integer(draft, 'n')})"):
        draft.line(
            "j = tl.load(at)", f"tl.store(x + (j - {first}), 1.0)", f"tl.store({target}, j + 1)"
        )


def far_rows(draft):
    """A stride at the edge of a type reaches the kernel in a way that decides its type."""
    draft.size("n", least=1)
    rows, stride = draft.pick(2, 3), draft.pick(2**30, 2**31 - 1, 2**31, 2**31 + 1, 2**32)
    draft.tensor("x", rows, stride)
    draft.grid = [str(rows)]
    row = "tl.program_id(0)" + draft.either(".to(tl.int64)", "")
    form = draft.pick("assigned", "argument", "tuple", "annotated", "minimum", "negated")
    if form == "assigned":
        step = draft.let("s", constant(draft, stride))
    elif form == "tuple" and not draft.for_query:
        step = draft.parameter("shape", f"({rows}, {stride})") + "[1]"
    elif form == "annotated":
        step = draft.parameter("stride", stride, draft.either('"i64"', "int", "tl.uint32"))
    elif form == "minimum":
        step = f"tl.minimum({constant(draft, stride)}, {constant(draft, stride)})"
    elif form == "negated":
        step = f"({draft.parameter('back', -stride, draft.either('tl.int64', None))} // -1)"
    else:
        step = draft.parameter("stride", stride)
    write(draft, f"x + {row} * {step} + {integer(draft, 'n')}")


def wide_rows(draft):
    """A constexpr widens the row's number only at the sizes that need it."""
    for name in "mn":
        draft.sizes[name] = (1, draft.pick(50_000, 2**16, 2**18))
    draft.tensor("x", "m", "n")
    draft.grid = ["m"]
    row, size = draft.let("p", "tl.program_id(0)"), draft.either("m * n", "n", "m + n")
    wide = flag(draft, size, draft.either("{} >= 2**31", "{} >= 2**32", "{} < 2**31"))
    if draft.chance(0.3):
        draft.line(f"{row} = {row}.to(tl.int64) if {wide} else {row}")
    else:
        with draft.under(f"if {wide}"):
            draft.line(f"{row} = {row}.to(tl.int64)")
    write(draft, f"x + {row} * {draft.parameter('stride', 'n')}")


def flagged(draft):
    """The promise about some flags is all that keeps the programs from one address."""
    draft.size("n", least=2)
    draft.tensor("flags", "n", dtype='"int32"', min=0, max=draft.either(3, 4))
    draft.tensor("x", 1)
    draft.grid = ["n"]
    index = f"{program(draft)} + {draft.either(0, integer(draft, 'n'))}"
    with draft.under(f"if tl.load(flags + {index}) > 3"):
        draft.line("tl.store(x, 1.0)")


def one_block(draft):
    """With no mask, the wrappers alone keep a block within its tensor."""
    draft.size("n")
    length = block(draft)
    draft.tensor("x", draft.either(length.most, length.most - 1))
    write(draft, f"x + tl.arange(0, {length.inside})")


def last_element(draft):
    """The product of two sizes has the type that the launch gives them."""
    draft.size("n", least=1)
    rows, columns = (draft.pick(2**15, 46_341, 2**16) for _ in range(2))
    draft.tensor("x", rows, columns)
    if draft.chance(0.5) and not draft.for_query:
        shape = draft.parameter("shape", (rows, columns))
        first, second = f"{shape}[0]", f"{shape}[1]"
    else:
        first, second = integer(draft, rows), integer(draft, columns)
    first = draft.either(f"tl.cast({first}, tl.int64)", first)
    write(draft, f"x + ({first} * {second} - 1)")


def pruned(draft):
    draft.size("n", least=2)
    draft.tensor("x", "n")
    index = draft.let("i", f"tl.arange(0, {pruned_block(draft, 'n')})")
    write(draft, f"x + {disguised(draft, index)}")


def arithmetic(draft):
    """A random expression is an index, a mask or a condition."""
    draft.size("n", 2**16, 2**31 - 1, 2**31 + 5, least=1)
    draft.grid = [draft.pick("1", "3", "n % 4 + 1")]
    tensors = [draft.let("p", "tl.program_id(0)")]
    is_block = draft.chance(0.4)
    if is_block:
        tensors.append(draft.let("j", f"tl.arange({draft.pick('0, 4', '2, 4')})"))
    value = draft.let("e", expression(draft, tensors, draft.pick(1, 2, 2, 3)))
    form = draft.pick("index", "masked", "masked", "remainder", "test")
    if form == "index":
        middle = draft.pick(0, 2, 8, 1024)
        draft.tensor("x", draft.pick(f"n + {2 * middle}", f"4 * n + {2 * middle + 8}"))
        draft.line(f"tl.load(x + {middle} + {value})")
    elif form == "masked":
        draft.tensor("x", 64)
        mask = f"({value} >= {draft.either(-32, -33)}) & ({value} < 32)"
        draft.line(f"tl.{draft.either('atomic_add', 'store')}(x + 32 + {value}, 1.0, mask={mask})")
    elif form == "remainder":
        draft.tensor("x", 9)
        draft.line(f"tl.load(x + {draft.either(4, 0, 3)} + {value} % 5)")
    else:
        draft.tensor("x", 1)
        test = f"{value} {draft.pick('<', '==', '==')} {draft.pick(-9, -2, -1, 0, 5)}"
        draft.line(f"tl.load(x + 1 + 0 * {value}, mask={test})")


FAMILIES = {
    vector: 14,
    whole_blocks: 8,
    scalars: 12,
    branches: 4,
    rows: 8,
    tiles: 4,
    strided_loop: 5,
    carried_loop: 4,
    counting_loop: 8,
    scatter: 6,
    segments: 2,
    reduction: 3,
    exchange: 6,
    cursor: 1,
    far_rows: 4,
    wide_rows: 4,
    flagged: 1,
    one_block: 4,
    last_element: 2,
    pruned: 2,
    arithmetic: 16,
    **PROMISED,
    block_pointers: 5,
    descriptors: 3,
    dead_lanes: 4,
    counts: 3,
    search: 2,
}

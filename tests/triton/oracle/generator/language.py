"""Families for tiles, undefined lanes, dead lanes, indices from reductions, and searches."""

from importlib.metadata import version
from importlib.util import find_spec


def has_block_pointers():
    return find_spec("triton") and tuple(map(int, version("triton").split(".")[:2])) < (3, 9)


def _matrix(draft):
    draft.size("m", 2**15, 2**26, least=1)
    draft.size("n", least=1)
    draft.parameter("m", "m")
    draft.parameter("n", "n")


def block_pointers(draft):
    """Each program copies a band of rows. Where Triton has no block pointers, descriptors do."""
    if not has_block_pointers():
        descriptors(draft)
        return
    _matrix(draft)
    draft.tensor("x", "m", "n")
    draft.tensor("y", "m", "n")
    draft.grid = [f"cdiv(m, 2) + {draft.pick(0, 1)}"]
    row = draft.let("r", f"tl.program_id(0) * {draft.either(2, 1)} - {draft.pick(0, 0, 1)}")

    def made(name, column):
        extents = draft.either("m, n", "m + 1, n", "m, n + 1", "n, m")
        return f"tl.make_block_ptr({name}, ({extents}), (n, 1), ({row}, {column}), (2, 4), (1, 0))"

    def checked():
        return f"boundary_check={draft.either('(0, 1)', '(0,)', '(1,)', '()')}"

    draft.line(f"p = {made('x', 0)}")
    with draft.under("for k in range(0, n, 4)"):
        padding = draft.pick("", ", padding_option='zero'")
        draft.line(f"v = tl.load(p, {checked()}{padding})")
        draft.line(f"q = {made('y', 'k')}", f"tl.store(q, v.to(q.dtype.element_ty), {checked()})")
        step = draft.pick("p = tl.advance(p, (0, 4))", "p = p.advance([0, 4])")
        if draft.chance(0.25):
            with draft.under("if m > 3"):
                draft.line(step)
        else:
            draft.line(step)


def descriptors(draft):
    _matrix(draft)
    pitch = draft.either("(n + 3) // 4 * 4", "n", "(n + 1) // 2 * 2")
    draft.tensor("x", "m", "n", strides=f"({pitch}, 1)", dtype='"float32"')
    draft.parameter("ld", pitch)
    draft.grid = [f"cdiv(m, 2) + {draft.pick(0, 1)}"]
    extents = draft.either("m, n", "m + 1, n", "m, n + 1", "m, ld")
    base = draft.either("x", "x + 1", "x + 4")
    draft.line(f"d = tl.make_tensor_descriptor({base}, [{extents}], [ld, 1], [2, 4])")
    row = draft.let("r", f"tl.program_id(0) * {draft.either(2, 1)}")
    with draft.under(f"for k in range(0, n, {draft.either(4, 2)})"):
        draft.line(f"v = d.load([{row}, k])")
        draft.line(f"d.{draft.pick('store', 'store', 'atomic_add')}([{row}, k], v + 1)")


def dead_lanes(draft):
    """One part of a mask turns off the lanes in which another wraps, or is undefined."""
    draft.size("n", 2**29, 2**30, least=1)
    draft.parameter("n", "n")
    draft.line("i = tl.arange(0, 8)")
    if draft.chance(0.5):
        draft.tensor("x", "2 * n")
        parts = [f"(i < {draft.either(2, 5)})", f"(i * n < {draft.either('n + 1', '3 * n')})"]
        draft.random.shuffle(parts)
        mask = draft.either(draft.pick("{} & {}", "~(~{} | ~{})"), "{} | {}").format(*parts)
        draft.line(f"tl.load(x + i * n, {mask})")
        return
    draft.tensor("x", "n")
    draft.tensor("at", 5, dtype='"int32"', min=0, max="n - 1")
    other, mask = draft.pick((", 0", "None"), ("", "i < 5"), ("", "(j + 1 <= n) & (i < 5)"))
    draft.line(f"j = tl.load(at + i, i < 5{draft.either(other, '')})")
    draft.line(f"tl.load(x + j, {draft.either(mask, 'i < 6', 'j < n')})")


def counts(draft):
    """A sum, a scan or the place of a maximum is an index."""
    draft.size("n", least=1)
    draft.parameter("n", "n")
    draft.tensor("at", "n", dtype='"int32"', min=0, max=3)
    draft.tensor("x", draft.either("n", "n - 1"))
    draft.line("i = tl.arange(0, 16)", "v = tl.load(at + i, i < n, 0)")
    flags = draft.let("f", f"((v > 1) & (i < n + {draft.either(0, 1)})).to(tl.int32)")
    draft.line(
        draft.pick(
            f"tl.load(x + tl.sum({flags}, 0) - 1, tl.sum(v, 0) < 0)",
            f"c = tl.sum({flags}, 0)\ntl.load(x + c - 1, c > {draft.either(0, -1)})",
            f"tl.load(x + tl.cumsum({flags}, 0) - 1, {flags} > 0)",
            f"tl.load(x + n - tl.cumsum({flags}, 0), {flags} > 0)",
            f"tl.load(x + tl.argmax({flags}, 0))",
            f"tl.load(x + tl.max(tl.where({flags} > 0, i, 0), 0))",
            f"tl.load(x + tl.sum(tl.where(i == n - {draft.either(1, 0)}, i, 0), 0))",
        )
    )


def search(draft):
    """Each spelling of a binary search keeps its ends in order, and within where they began."""
    draft.size("n", 2**29, 2**31 - 9, least=1)
    draft.parameter("n", "n")
    draft.tensor("keys", "n", dtype='"int32"')
    draft.tensor("x", f"n + {draft.either(1, 0)}")
    draft.grid = ["3"]
    last, test, lower = draft.pick(("n", "<", "mid"), ("n - 1", "<=", "mid - 1"))
    draft.line("low = 0", f"high = tl.program_id(0) * 0 + {last} + {draft.either(0, 1)}")
    with draft.under(f"while low {test} high"):
        draft.line(f"mid = {draft.pick('(low + high) // 2', 'low + (high - low) // 2')}")
        draft.line(f"goes_up = tl.load(keys + mid + {draft.either(0, 1, -1)}) <= tl.program_id(0)")
        draft.line(f"low = tl.where(goes_up, mid + {draft.either(1, 2)}, low)")
        draft.line(f"high = tl.where(goes_up, high, {lower})")
    draft.line("tl.load(x + low)")

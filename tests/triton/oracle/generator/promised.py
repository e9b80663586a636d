"""Kernels whose safety rests on what is promised of several elements together."""

from .spellings import below


def _small(draft, **most):
    """Whole tensors are filled by search, so they stay short."""
    draft.is_huge = False
    draft.sizes |= {name: (1, high) for name, high in most.items()}


def chunks(draft):
    """Each row of a table names a sequence, and a chunk of it."""
    _small(draft, n=14, m=3, c=4)
    draft.tensor("x", "n")
    top, ordered = draft.either("n", "n + 1"), draft.either(True, False)
    draft.tensor("cu", "m + 1", dtype='"int32"', min=0, max=top, sorted=ordered)
    promises = {
        "min": f"(0, {draft.either(0, -1)})",
        "max": f"({draft.either('m - 1', 'm')}, 4)",
        "unique_rows": draft.either(True, False),
    }
    is_masked = draft.chance(0.5)
    if not is_masked:
        end = f"4 * t[i, 1] + {draft.either(4, 3)}"
        promises["where"] = repr(f"{end} <= cu[t[i, 0] + 1] - cu[t[i, 0]]")
    draft.tensor("t", "c", 2, dtype='"int32"', **promises)
    draft.grid = ["c"]
    sequence, chunk = (draft.let("r", f"tl.load(t + tl.program_id(0) * 2 + {k})") for k in (0, 1))
    start, end = (draft.let("s", f"tl.load(cu + {sequence} + {k})") for k in (0, 1))
    index = draft.let("i", f"{start} + {chunk} * 4 + tl.arange(0, 4)")
    mask = below(draft, index, end) if is_masked else None
    draft.line(f"tl.store(x + {index}, 1.0, mask={mask})")


def extents(draft):
    """Each program has a start and a length, and stops before the next one starts."""
    _small(draft, n=9, m=4)
    draft.tensor("x", "n")
    relations = [
        f"start[i] + length[i] <= start[i + 1] + {draft.either(0, 1)}",
        f"start[i] + length[i] <= n + {draft.either(0, 1)}",
    ]
    draft.tensor("start", "m", dtype='"int32"', min=0, max="n", where=repr(relations))
    draft.tensor("length", "m", dtype='"int32"', min=draft.either(0, -2), max="n")
    draft.grid = ["m"]
    start, length = (
        draft.let("s", f"tl.load({p} + tl.program_id(0))") for p in ("start", "length")
    )
    with draft.under(f"for k in range({length})"):
        draft.line(f"tl.store(x + {start} + k, 1.0)")


def ordered(draft):
    """Each row of a batch never falls, or rises, and it may be passed twice."""
    _small(draft, n=9, m=3, b=2)
    is_strict, is_batch = draft.chance(0.5), draft.chance(0.6)
    shape = ("b", "m + 1") if is_batch else ("m + 1",)
    promises = {"dtype": '"int32"', "min": 0, "max": draft.either("n", "n + 1"), "storage": '"s"'}
    promises |= {"sorted": draft.either(True, False)}
    promises |= {"unique": draft.either(True, False)} if is_strict else {}
    draft.tensor("x", "b", "n")
    draft.tensor("at", *shape, **promises)
    again = draft.pick("at", "again")
    if again != "at":
        draft.tensor(again, *shape, **promises)
    draft.grid = ["m", "b"]
    row = "tl.program_id(1) * (m + 1)" if is_batch else "0"
    draft.parameter("m", "m")
    draft.parameter("n", "n")
    start = draft.let("s", f"tl.load(at + {row} + tl.program_id(0))")
    end = draft.let("s", f"tl.load({again} + {row} + tl.program_id(0) + 1)")
    base = draft.let("p", f"x + tl.program_id(1) * {draft.either('n', 0)}")
    if is_strict:  # then no segment is empty
        draft.line(f"tl.store({base} + {start}, 1.0)", f"tl.load({base} + {end} - 1)")
    else:
        with draft.under(f"for k in range({start}, {end})"):
            draft.line(f"tl.store({base} + k, 1.0)")


def counters(draft):
    """Each program loads its own counter, uses it as an index, and updates it."""
    _small(draft, n=9, m=6)
    draft.tensor("x", "m", "n")
    draft.tensor("level", "m", dtype='"int32"', min=0, max=draft.either("n - 1", "n"))
    draft.parameter("n", "n")
    draft.grid = ["m"]
    if draft.slips():
        draft.line("tl.store(level + tl.program_id(0), n)")
    level = draft.let("s", "tl.load(level + tl.program_id(0))")
    draft.line(f"tl.store(x + tl.program_id(0) * n + {level}, 1.0)", "tl.debug_barrier()")
    own = draft.either("tl.program_id(0)", "tl.num_programs(0) - 1")
    draft.line(f"tl.store(level + {own}, {level} + 1)")


PROMISED = {chunks: 3, extents: 2, ordered: 3, counters: 2}

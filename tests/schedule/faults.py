"""What goes wrong in one run of a kernel, read from the interpreter's log with no prover."""

from collections import defaultdict
from itertools import combinations

from symshape.ir import Axis, OutOfBoundsError

THREAD_AXES = (Axis.THREAD_X, Axis.THREAD_Y, Axis.THREAD_Z)


def faults(kernel, arguments, shuffle=0):
    """Some of `in_bounds`, `race_free` and `initialised`: the properties that this run breaks."""
    log, found = [], set()
    try:
        kernel.run(arguments, log=log, shuffle=shuffle)
    except (OutOfBoundsError, ZeroDivisionError):
        return {"in_bounds"}
    touches, written = defaultdict(set), set()
    for event in log:
        if event.target in kernel.inputs:
            continue
        if event.kind == "store" or event.target.initializer is not None:
            written.add(event.element)
        elif event.element not in written:
            found.add("initialised")
        launched = [it for it in event.iterations if it.loop.axis]
        block = tuple(it.value for it in launched if it.loop.axis not in THREAD_AXES)
        thread = tuple(it.value for it in launched if it.loop.axis in THREAD_AXES)
        touches[event.element].add((event.kind, block, thread, event.phase))
    if any(_race(*pair) for each in touches.values() for pair in combinations(each, 2)):
        found.add("race_free")
    return found


def _race(first, second):
    kinds, blocks, threads, phases = map(set, zip(first, second, strict=True))
    unordered = len(blocks) > 1 or (len(threads) > 1 and len(phases) == 1)
    return unordered and kinds not in ({"load"}, {"atomic_add"})

"""The true findings of a launch at one size, from what its programs did."""

from collections import defaultdict
from itertools import combinations, product
from math import prod

from .execution import Trace, execute
from .memory import Memory

CHECKS = ("in_bounds", "race_free", "lane_race_free", "no_overflow", "well_formed")
GRID_LIMITS = (2**31 - 1, 65_535, 65_535)
DOES_NOT_COMPILE = "Triton does not compile it"


def observe(launch, programs=None, whole_grid=24, **options):
    """Run these programs. By default run all, or the corners of a grid that has too many."""
    trace = Trace(Memory(0, {}))
    if launch.error:
        trace.faults["well_formed"] = f"{DOES_NOT_COMPILE}: {launch.error}"
        return trace
    if all(0 < size <= GRID_LIMITS[0] for size in launch.grid):
        chosen = _programs(launch.grid, whole_grid) if programs is None else programs
        trace = execute(launch, chosen, **options)
    if not all(0 <= size <= most for size, most in zip(launch.grid, GRID_LIMITS, strict=True)):
        # The launcher does nothing for a grid with no programs, so CUDA never sees that one.
        where = trace.faults if prod(launch.grid) > 0 else trace.arguable
        where["well_formed"] = f"CUDA refuses the grid {launch.grid}"
    _find_out_of_bounds(trace)
    for accesses in _by_address(trace):
        _find_race(trace, accesses)
        _find_lane_race(trace, accesses)
    return trace


def _programs(grid, whole_grid):
    if prod(grid) <= whole_grid:
        return list(product(*map(range, grid)))
    is_flat = max(grid) == prod(grid)
    near = [(0, 1, 2, size - 2, size - 1) if is_flat else (0, 1, size - 1) for size in grid]
    axes = [sorted({i for i in ids if 0 <= i < n}) for ids, n in zip(near, grid, strict=True)]
    return list(product(*axes))


def _described(access):
    return (
        f"program {access.program}, lane {access.lane}, line {access.line}: "
        f"{access.kind} of {access.argument}[{access.offset}]"
    )


def is_in_bounds(access, tensor):
    """Through a pointer of another type, one lane can touch several elements."""
    size = tensor.element_size()
    last = access.offset + (access.byte % size + access.size - 1) // size
    return all(map(tensor.has_element_at, range(access.offset, last + 1)))


def _find_out_of_bounds(trace):
    distinct = {(access.argument, access.byte, access.size): access for access in trace.accesses}
    for access in distinct.values():
        if not is_in_bounds(access, trace.memory.tensors[access.argument]):
            trace.faults["in_bounds"] = _described(access)
            return


def _by_address(trace):
    """Group the accesses that share a byte, and keep the groups in which one writes."""
    unit = min((access.size for access in trace.accesses), default=1)
    groups = defaultdict(list)
    for access in trace.accesses:
        storage = trace.memory.tensors[access.argument].storage
        for cell in range(access.byte // unit, (access.byte + access.size - 1) // unit + 1):
            groups[storage, cell].append(access)
    shared = (group for group in groups.values() if len(group) > 1)
    return [group for group in shared if any(access.kind != "load" for access in group)]


def _conflict(first, second):
    return first.kind != second.kind or first.kind == "store"


def _find_race(trace, accesses):
    if "race_free" in trace.faults:
        return
    distinct = {(access.program, access.kind): access for access in accesses}
    for first, second in combinations(distinct.values(), 2):
        if first.program != second.program and _conflict(first, second):
            trace.faults["race_free"] = f"{_described(first)}, and {_described(second)}"
            return


def _find_lane_race(trace, accesses):
    if "lane_race_free" in trace.faults:
        return
    phases = defaultdict(dict)
    for access in accesses:
        # The text of a value makes a NaN equal to itself.
        stored = repr(access.value) if access.kind == "store" else None
        key = access.kind, stored, access.shape, access.lane
        phases[access.program, access.barriers][key] = access
    for phase in phases.values():
        for (first_key, first), (second_key, second) in combinations(phase.items(), 2):
            is_one_lane = first_key[2:] == second_key[2:]
            if is_one_lane or first_key[:2] == second_key[:2] or not _conflict(first, second):
                continue
            pair = f"{_described(first)}, and {_described(second)}"
            if first.lane != second.lane:
                trace.faults["lane_race_free"] = pair
                return
            # Whether blocks of two shapes give one thread this index depends on their layouts.
            trace.arguable["lane_race_free"] = pair

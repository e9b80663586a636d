"""Whether `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy` are true of a block."""

import numpy as np

from .operations import lane_numbers


def hint_holds(name, amounts, lanes, kind):
    """There is one amount for each dimension. The lanes of a pointer count bytes."""
    unit = max(1, kind.bits // 8) if kind.is_pointer else 1
    numbers = np.atleast_1d(lane_numbers(kind))
    for dim, amount in enumerate(amounts):
        length = numbers.shape[dim]
        indices = np.moveaxis(numbers, dim, -1).reshape(-1, length).tolist()
        rows = [[lanes[index] for index in row] for row in indices]
        if name == "multiple_of":
            # It speaks only of the first element of each contiguous group.
            group = length
            while not _advance_in_groups(rows, group, unit):
                group //= 2
            holds = amount != 0 and all(x % amount == 0 for row in rows for x in row[::group])
        else:
            holds = _advance_in_groups(rows, amount, unit if name == "max_contiguous" else 0)
        if not holds:
            return False
    return True


def _advance_in_groups(rows, group, step):
    return all(row[i] - row[i - 1] == step for row in rows for i in range(len(row)) if i % group)

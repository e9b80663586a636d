"""The sizes at which a case is run: small ones, and those next to where something changes."""

_SMALL = (0, 1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 16, 17)
_EDGES = (2**7, 2**8, 2**15, 46_341, 2**16, 2**18, 2**24, 2**29, 2**30, 2**31, 2**32)


def sample_points(sizes, random, small=3, boundary=2):
    """The least and the greatest sizes always come too."""

    def near_zero(low, high):
        return random.choice([x for x in _SMALL if low <= x <= high] or [low, min(low + 1, high)])

    def near_edge(low, high):
        near = [edge + step for edge in (*_EDGES, high) for step in (-3, -1, 0, 1)]
        allowed = [x for x in near if low <= x <= high]
        # The highest edges that a range admits are the likeliest to matter.
        return random.choice(sorted(allowed)[-12:] if random.random() < 0.7 else allowed)

    def either(low, high):
        return (near_edge if len(sizes) == 1 or random.random() < 0.7 else near_zero)(low, high)

    points = {}
    for choose in (min, *[near_zero] * small, *[either] * boundary, max):
        point = {name: choose(*ends) for name, ends in sizes.items()}
        points[tuple(point.values())] = point
    return list(points.values())

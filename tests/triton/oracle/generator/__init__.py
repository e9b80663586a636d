"""Kernels with launches, made from seeds. Most have one slip, and about half are safe.

`families.py` writes the usual kinds of kernel into a `Draft`. It spells their parameters through
`parameters.py`, and their indices, masks and stores through `spellings.py`. `arithmetic.py` makes
integer expressions at random.
"""

from random import Random

from .draft import Draft
from .families import FAMILIES

_SHARE_WITH_A_SLIP = 0.72


def generate(seed, for_query=False):
    """Give the name of the seed's family, and its `Case`."""
    random = Random(f"slip {seed}")
    (family,) = random.choices(list(FAMILIES), list(FAMILIES.values()))
    draft = Draft(seed, None, for_query)
    family(draft)
    # The first draft counts the places where a slip can go. The second is the same up to one.
    if draft.places and random.random() < _SHARE_WITH_A_SLIP:
        draft = Draft(seed, random.randrange(draft.places), for_query)
        family(draft)
    return family.__name__, draft.case()

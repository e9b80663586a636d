"""The shape and stride rule of each operator. Importing a file registers its rules.

Read `products.py` first. The decorators are in `../registry.py`.
"""

from . import (  # noqa: F401
    attention,
    convolution,
    copies,
    einsum,
    elementwise,
    factories,
    gathering,
    in_place,
    indexing,
    joining,
    normalisation,
    pooling,
    products,
    protocols,
    reductions,
    reshaping,
    sparse,
    subscripts,
    views,
)

"""The shape and stride rule of each operator. Importing a file registers its rules."""

from . import (  # noqa: F401
    attention,
    convolution,
    copies,
    elementwise,
    factories,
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
    views,
)

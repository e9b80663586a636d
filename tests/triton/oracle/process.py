"""A process in which Triton compiles kernels.

The test suite chooses Triton's interpreter. Triton reads that choice on import, when it decorates
its own library, so such a process can never generate code for a call of `tl.max`.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context


def choose_the_compiler():
    """This takes effect only if Triton has not been imported yet."""
    os.environ.pop("TRITON_INTERPRET", None)
    # Triton 3.9 warns when this is unset. It has no effect on TTIR.
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")


@cache
def _worker():
    return ProcessPoolExecutor(1, get_context("spawn"), initializer=choose_the_compiler)


def with_the_compiler(function, *args, **kwargs):
    """Call a function of a module's top level in a worker, which later calls share."""
    return _worker().submit(function, *args, **kwargs).result()

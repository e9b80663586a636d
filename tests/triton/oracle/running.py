"""Run a case at one size, with no question put to symshape."""

from .faults import observe
from .filling import filled
from .tensors import Tensor


def traces(case, at, programs=None, **options):
    """Give a `Trace` for each configuration. The options are those of `execute`."""
    # Triton is imported late, so that a process can first choose its compiler.
    from .compiling import Compiler, annotated_ir

    with case.kernel() as kernel, annotated_ir():
        launches = Compiler(kernel).launches(*case.concrete(at))
    found, given = [], options.pop("contents", {})
    for launch in launches:
        tensors = {name: value for name, _, value in launch.parameters if isinstance(value, Tensor)}
        # No launch happens at a size where no data can keep the promises.
        if (contents := filled(tensors, at, given, 0)) is not None:
            found.append(observe(launch, programs, contents=contents, **options))
    return found

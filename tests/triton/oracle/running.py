"""Run a case at one size, with no question put to symshape."""

from .faults import observe


def traces(case, at, programs=None, **options):
    """Give a `Trace` for each configuration. The options are those of `execute`."""
    # Triton is imported late, so that a process can first choose its compiler.
    from .compiling import Compiler, annotated_ir

    with case.kernel() as kernel, annotated_ir():
        launches = Compiler(kernel).launches(*case.concrete(at))
    return [observe(launch, programs, **options) for launch in launches]

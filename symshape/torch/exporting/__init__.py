"""`export()`: a program that is right at every declared size, or else the reason why not.

Read `certifying.py` first. It takes these steps:

1. `tracing.py` runs PyTorch's export, for the `Trace` of `trace.py`. `symbols.py` declares the
   sizes of `sizes.py`, and `recording.py` answers and records each question about them.
   `layouts.py`, `squeezing.py`, `recurrent.py` and `freezing.py` watch the model meanwhile, and
   `arithmetic.py`, `recall.py`, `stacks.py` and `choices.py` save time. `arguments.py` names the
   inputs, `catching.py` checks the errors that the model caught, and `state.py` puts back the
   module, and what `surroundings.py` finds around it. `classes.py`, `converting.py`, `rounding.py`,
   `extremes.py` and `ufuncs.py` make the numbers that come from sizes act as Python's do.
2. `obligations.py` sorts the decisions, and `coverage.py` traces the other side of each open one.
3. `grouping.py` finds which traces one program can serve, as `graphs.py` and `idle_steps.py` prove.
4. `finishing.py` makes the program fit to hand on. Or else `diagnosis.py` writes the error, with
   the lines that `blame.py` finds, and `fixes.py` for the sizes that `regions.py` describes.
"""

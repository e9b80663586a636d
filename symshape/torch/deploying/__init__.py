"""`decompose()` and `aoti_compile_and_package()`: PyTorch's passes, proved to keep the range.

Read `retracing.py` first. It runs a pass on a copy from `copying.py`, records each decision on a
size, and finds the sizes that those leave out. `decomposing.py` and `compiling.py` settle them,
with `comparing.py`, and `losses.py` tells `audit` what PyTorch's own decomposition would lose.
"""

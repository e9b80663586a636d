"""Trace a kernel's choices, keep the fewest guards, and write them as Python and C.

python examples/export_guards.py [FOLDER]
"""

import sys
from pathlib import Path

from symshape import ShapeEnv


def choose_kernel(rows, columns):
    if rows < 16 or rows // 32 == 0:
        return "small"
    if columns % 4 == 0 and columns % 6 == 0 and rows * columns < 2**31:
        return "vectorised, with 32-bit indices"
    return "general"


env = ShapeEnv()
rows, columns = env.size("rows", hint=512, min=1), env.size("columns", hint=768, min=1)
print("chose:", choose_kernel(rows, columns))

guards = env.guards.minimize()
print(f"{len(env.guards)} guards recorded, {len(guards)} kept:")
for guard in guards:
    print(" ", guard)
print("at 512 by 100:", guards.failed_guard({"rows": 512, "columns": 100}), "fails")

if len(sys.argv) > 1:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "guards.py").write_text(guards.to_python(), encoding="utf-8")
    (folder / "guards.c").write_text(guards.to_c(), encoding="utf-8")
else:
    print(guards.to_python(), guards.to_c(), sep="\n")

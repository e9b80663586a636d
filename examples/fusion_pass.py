"""A compiler pass over views of one arena, from SymPy expressions to a guard in C."""

from sympy import symbols

from symshape import ShapeEnv, SymbolicShapeMeta, check_kernel
from symshape.ir import Block, Buf, For, Kernel, Store, Var, clone

m, n, ld, out = symbols("m n ld out", integer=True, positive=True)
env = ShapeEnv()
rows, columns, *_ = env.adopt(m, n, ld, out, hints={m: 64, n: 100, ld: 128, out: 20_000})
i, j = Var("i"), Var("j")


def matrix(name, pitch, offset):
    pitch, offset = env.adopt(pitch, offset)
    layout = SymbolicShapeMeta([rows, columns], [pitch, 1], offset)
    return Buf.from_layout(name, layout, storage="arena")


def nest(*body):
    return For(i, 0, rows, For(j, 0, columns, Block(body)))


def legal_if(rewrite, loops, forbids):
    """Return a guard under which the loops have no dependence that forbids the rewrite."""
    guards = env.guards
    for dependence in filter(forbids, check_kernel(Kernel(loops)).dependences):
        if dependence.repair is None:
            raise SystemExit(f"cannot {rewrite}: {dependence.counterexample}")
        guards &= dependence.repair
    guards = guards.minimize()
    print(f"{rewrite}:", [guard.condition for guard in guards])
    return guards


# The program is `t = 2*x`, and then `y = t + 1`.
x, t, y = matrix("x", ld, 0), matrix("t", n, m * ld), matrix("y", n, out)
read_x, read_t = x[i, j], t[i, j]
scale, shift = Store(t, (i, j), 2 * read_x), Store(y, (i, j), read_t + 1)
first, second = {read_x, scale}, {read_t, shift}

# Fusing must not put an access of the second statement before one of the first that it meets.
fuse = legal_if("fuse", nest(scale, shift), lambda d: d.source in second and d.sink in first)
# The loops can change places if the outer one carries nothing.
interchange = legal_if("interchange", nest(clone(shift)), lambda d: d.loop == "i")
# The result can take the place of x if no element of x is written before it is read.
in_place = Store(matrix("packed", n, 0), (i, j), 2 * read_x + 1)
reuse = legal_if("reuse", nest(in_place), lambda d: d.kind == "flow")

guards = (fuse & interchange & reuse).minimize()
print(guards.to_c())

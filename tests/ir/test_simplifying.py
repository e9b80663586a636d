"""`env.simplify` and `env.bounds` on IR expressions, against Python's own loops and integers."""

from random import Random

import pytest

from symshape import InvalidError, ShapeEnv, parse_kernel
from symshape.ir import (
    Buf,
    Cast,
    For,
    If,
    IfThenElse,
    Kernel,
    Let,
    Store,
    Var,
    as_expr,
    maximum,
    minimum,
    scopes,
    walk,
)


def sizes():
    env = ShapeEnv()
    return env, env.size("m", min=1, max=50), env.size("n", min=1)


def test_inside_open_scopes():
    env, m, n = sizes()
    outer = scopes.open_loop(None, m)
    inner = scopes.open_loop(outer, n)
    i, j = outer.var, inner.var
    assert env.simplify((i * n + j) // n, at=inner) is i
    assert env.simplify((i * n + j) % n, at=inner) is j
    assert str(env.simplify(j < n, at=inner)) == "True"
    assert env.bounds(2 * i + 1, at=inner) == (1, 99)
    unplaced = j % n
    assert env.simplify(unplaced) is unplaced and env.simplify(unplaced, at=outer) is unplaced
    assert env.bounds(j) == (None, None) and not env.guards


def test_an_expression_of_a_kernel():
    kernel = parse_kernel("""
def f(n: int, A: 'float32[n]'):
    for i in range(n):
        for j in range(0, 8, 2):
            if i < 5:
                A[(8*i + j) // 8] = A[j % 2] + 0.0
""")
    store = next(node for node in walk(kernel.body) if isinstance(node, Store))
    for at in (store, kernel):
        assert str(kernel.env.simplify(store.indices[0], at=at)) == "i"
        assert str(kernel.env.simplify(store.value, at=at)) == "A[0] + 0.0"
        assert kernel.env.bounds(store.indices[0], at=at) == (0, 4)


def test_a_node_in_two_loops_has_the_values_of_both():
    env, i, A = ShapeEnv(), Var("i"), Buf("A", [16])
    index = i % 8
    loops = [For(i, 0, stop, Store(A, index, 0.0)) for stop in (4, 16)]
    kernel = Kernel(loops, env=env)
    assert env.simplify(index, at=loops[0]) is i
    assert env.simplify(index, at=kernel) is index and env.bounds(i, at=kernel) == (0, 15)


def test_what_does_not_hold_is_not_used():
    env, m, n = sizes()
    i, t, A = Var("i"), Var("t"), Buf("A", [n], "int64")
    loop = For(i, 0, maximum(n - 3, 0), [])
    assert env.simplify(loop.stop, at=loop) is loop.stop  # the loop may be empty
    store = Store(A, t % 4, 0)
    If((t >= 0) & (t < 4), [Let(t, t + 9), store])
    assert env.bounds(t, at=store) == (None, None)
    load, store = A[0], Store(A, 1, 0)
    If(load < 4, [Store(A, 0, 9), store])
    assert env.bounds(load, at=store) == (None, None)
    store, index = Store(A, 1, 0), (i + m) // 3
    If(t == index, [Let(t, 0), store])
    assert env.simplify(index, at=store) is index
    narrow = Var("b", "int8")
    assert env.bounds(narrow, at=For(narrow, 0, 300, [])) == (-128, 127)
    assert env.bounds(narrow, at=For(narrow, 0, m, [])) == (0, 49)
    assert env.bounds(Cast(i, "uint8"), at=For(i, 250, 260, [])) == (0, 255)


def test_a_guarded_load_stays_guarded():
    env, m, n = sizes()
    i, A = Var("i"), Buf("A", [n], "int64")
    guarded = IfThenElse(i < n, A[i % n], 0)
    assert str(env.simplify(guarded, at=For(i, 0, m, []))) == "A[i] if i < n else 0"
    assert str(env.simplify(guarded, at=For(i, 0, n, []))) == "A[i]"


def test_bad_input():
    env, _, n = sizes()
    i = Var("i")
    for call, error, message in (
        (lambda: env.bounds(i * 0.5), InvalidError, "only an integer"),
        (lambda: env.simplify(i + 1, at=Kernel([])), InvalidError, "no node of this kernel"),
        (lambda: env.simplify(i, at=3), TypeError, "a statement or a Kernel"),
        (lambda: env.simplify(n, at=For(i, 0, n, [])), TypeError, "for an IR expression"),
        (lambda: ShapeEnv().simplify(i + n), InvalidError, "ShapeEnv"),
        (lambda: ShapeEnv().bounds(i, at=For(i, 0, n, [])), InvalidError, "ShapeEnv"),
    ):
        with pytest.raises(error, match=message):
            call()


def an_expression(random, depth):
    if not depth:
        return random.choice(["i", "j", "j", "n", "2", "(i*n + j)", "(4*i + j)"])
    a, b = (an_expression(random, random.randrange(depth)) for _ in "ab")
    divisor = random.choice(["n", "4", "2"])
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} // {divisor}", f"{a} % {divisor}", f"{a} >> 2"]
    forms += [f"min({a}, {b})", f"max({a}, {b})", f"where({a} < {b}, {a}, 1)", f"{a} & 3"]
    return f"({random.choice([*forms, f'({a} <= {b}) * 3'])})"


def test_random_expressions_keep_their_values():
    random, shortened, tight = Random(0), 0, 0
    for _ in range(120):
        env = ShapeEnv(timeout_ms=60_000)
        n, i, j = env.size("n", min=1, max=5), Var("i"), Var("j")
        limits = random.choice(["0, n, 1", "0, 4, 1", "0, i, 1", "n - 1, -1, -1", "1, 8, 2"])
        text = f"j - j + {an_expression(random, 3)}"[random.choice([0, 8]) :]
        names = {
            "i": i,
            "j": j,
            "n": as_expr(n),
            "min": minimum,
            "max": maximum,
            "where": IfThenElse,
        }
        expr, (start, stop, step) = as_expr(eval(text, names)), eval(limits, names)
        inner = For(j, start, stop, [], step=step)
        For(i, 0, n, inner)
        simpler, (low, high) = env.simplify(expr, at=inner.body), env.bounds(expr, at=inner.body)
        assert simpler.dtype == expr.dtype
        values = []
        for size in range(1, 6):
            for row in range(size):
                at = {"n": size, "i": row, "where": lambda test, a, b: a if test else b}
                for column in range(*eval(limits, at)):
                    values.append(eval(text, at | {"j": column}))
                    assert eval(str(simpler), at | {"j": column, "int64": int}) == values[-1], text
        assert low <= min(values) and max(values) <= high, text
        shortened += simpler is not expr and not text.startswith("j - j")
        tight += (low, high) == (min(values), max(values))
    print(shortened, tight)
    assert shortened >= 25 and tight >= 100


def test_a_negation_survives_where_expanding_would_cost_more():
    a, b, c, i = map(Var, "abci")
    factored = (a + b) * (b + c) * (a + c)
    env, whole = ShapeEnv(), factored + i * 2 // 2
    assert str(env.simplify(~whole)) == f"~({factored} + i)"
    assert str(env.simplify(i * 2 // 2 + ~factored)) == f"i + ~({factored})"
    assert str(env.simplify((whole < 5).logical_not())) == f"not {factored} + i < 5"


def test_a_kernel_knows_no_loop_outside_its_body():
    i, out = Var("i"), Buf("out", [1], "int64")
    inner = Store(out, 0, i)
    For(i, 0, 4, inner)
    kernel = Kernel(inner)
    assert kernel.env.bounds(i, at=inner) == (0, 3)
    assert kernel.env.bounds(i, at=kernel) == (None, None)

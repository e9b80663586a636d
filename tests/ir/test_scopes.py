from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape import InvalidError
from symshape.ir import Axis, Barrier, Block, Buf, For, If, Kernel, Stmt, Store, Var, scopes, walk

A = Buf("A", [4])


@pytest.fixture
def nest():
    """
    for i in range(4):                  outer
        A[i] = 1                        first
        if i < 2:                       branch
            for j in range(i):          inner, unrolled
                A[j] = 2                deep
        else:
            A[i] = 3                    other
    """
    i, j = Var("i"), Var("j")
    first, deep, other = Store(A, i, 1), Store(A, j, 2), Store(A, i, 3)
    inner = For(j, 0, i, deep, unroll=True)
    branch = If(i < 2, inner, other)
    outer = For(i, 0, 4, [first, branch])
    top = Block([outer])
    return SimpleNamespace(**locals())


def result(body):
    return Kernel(body).run()["A"].tolist()


def assert_linked(root):
    for node in walk(root):
        assert all(child.parent is node for child in node.children() if isinstance(child, Stmt))


def test_enclosing_loops_their_depth_and_their_indices(nest):
    both = [nest.outer, nest.inner]
    assert scopes.enclosing_loops(nest.deep) == scopes.enclosing_loops(nest.inner) == both
    assert scopes.enclosing_loops(nest.branch) == [nest.outer]
    assert [scopes.loop_depth(s) for s in (None, nest.top, nest.other, nest.inner)] == [0, 0, 1, 2]
    assert scopes.loop_indices(both) == [nest.i, nest.j]


def test_kinds_of_statement(nest):
    nodes = nest.top, nest.outer, nest.branch, nest.inner, nest.first, nest.i
    assert [scopes.is_scope(node) for node in nodes] == [True] * 4 + [False] * 2
    assert [node for node in nodes if scopes.is_unrolled_loop(node)] == [nest.inner]


def test_a_scope_contains_only_its_own_statements(nest):
    assert scopes.statements(nest.branch) == (nest.inner, nest.other)
    assert scopes.contains(nest.outer, nest.first) and scopes.contains(nest.branch, nest.other)
    assert not scopes.contains(nest.outer, nest.deep)
    assert not scopes.contains(nest.outer, Barrier())


def test_parents(nest):
    chain = [nest.deep, nest.inner, nest.branch, nest.outer, nest.top, None]
    assert [scopes.parent_scope(stmt) for stmt in chain[:-1]] == chain[1:]
    assert scopes.parent_scope(nest.other) is nest.branch


def test_first_innermost_scope(nest):
    scopes.open_loop(nest.outer, 2)
    assert scopes.first_innermost_scope(nest.top) is nest.inner
    assert scopes.first_innermost_scope(nest.inner) is nest.inner


def test_append_insert_and_remove(nest):
    last = scopes.append(nest.branch, Barrier())
    before = scopes.insert_before(nest.branch, nest.other, Barrier())
    assert nest.branch.then.stmts == (nest.inner, last)
    assert nest.branch.otherwise.stmts == (before, nest.other)
    scopes.append(nest.outer, scopes.remove(nest.first))
    assert result(nest.top) == [2, 1, 1, 1]
    assert_linked(nest.top)


def test_open_loop():
    outer = scopes.open_loop(None, 2, axis=Axis.BLOCK_X)
    inner = scopes.open_loop(outer, 2, unroll=True)
    scopes.append(inner, Store(A, 2 * outer.var + inner.var, inner.var))
    assert str(outer).splitlines() == [
        'for i0 in prange(2, axis="blockIdx.x"):',
        "    for i1 in range(2, unroll=True):",
        "        A[2*i0 + i1] = i1",
    ]


def test_a_clone_is_alike_but_apart(nest):
    text, twin = str(nest.outer), scopes.clone_nest(nest.outer)
    assert (str(twin), twin.parent, twin.var) == (text, None, nest.i)
    assert_linked(twin)
    scopes.remove(twin.body.stmts[0])
    assert str(nest.outer) == text


def test_replace_reaches_any_depth(nest):
    stranger = Barrier()
    scopes.replace(nest.top, {nest.deep: Store(A, nest.j, 7), nest.other: (), stranger: ()})
    assert result(nest.top) == [7, 1, 1, 1]
    assert nest.deep.parent is None
    assert_linked(nest.top)


def test_replace_can_lift_a_statement_out_and_replace_it_too(nest):
    scopes.replace(nest.top, {nest.branch: nest.other, nest.other: Store(A, nest.i, 9)})
    assert result(nest.top) == [9] * 4
    assert_linked(nest.top)


def test_replace_can_lift_a_whole_body(nest):
    scopes.replace(nest.top, {nest.branch: nest.branch.otherwise})
    assert result(nest.top) == [3] * 4
    assert_linked(nest.top)


def test_replace_can_keep_a_statement_among_new_ones(nest):
    scopes.replace(nest.top, {nest.first: [barrier := Barrier(), nest.first]})
    assert scopes.statements(nest.outer) == (barrier, nest.first, nest.branch)


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda n: scopes.append(n.inner, n.first), "only one place"),
        (lambda n: scopes.append(n.inner, n.top), "inside itself"),
        (lambda n: scopes.insert_before(n.outer, n.deep, Barrier()), "not a statement of this"),
        (lambda n: scopes.remove(n.top), "stands in no block"),
        (lambda n: scopes.replace(n.top, {n.first: (), n.deep: n.other}), "only one place"),
        (lambda n: scopes.replace(n.top, dict.fromkeys((n.first, n.deep), Barrier())), "one place"),
        (lambda n: scopes.replace(n.top, {n.inner.body: ()}), "replace its statements"),
        (lambda n: scopes.append(n.first, Barrier()), "not Store"),
        (lambda n: scopes.append(n.outer, n.i), "not Var"),
        (lambda n: scopes.replace(n.top, {n.first: [n.i]}), "not Var"),
        (lambda n: scopes.replace(n.top, {n.first: n.i}), "not Var"),
    ],
)
def test_a_refused_edit_changes_nothing(nest, edit, message):
    text = str(nest.top)
    with pytest.raises((InvalidError, TypeError), match=message):
        edit(nest)
    assert str(nest.top) == text
    assert_linked(nest.top)


@given(st.data())
def test_any_edits_keep_the_links_or_change_nothing(data):
    top = Block()
    for _ in range(data.draw(st.integers(1, 12))):
        nodes = [node for node in walk(top) if isinstance(node, Stmt)]
        old = st.sampled_from(nodes)
        new = st.builds(Barrier) | st.builds(lambda: For(Var(), 0, 2, [Barrier(), Barrier()]))
        scope, text = data.draw(old.filter(scopes.is_scope)), str(top)
        try:
            if data.draw(st.booleans()):
                scopes.append(scope, data.draw(new))
            else:
                replacements = st.dictionaries(old, st.lists(new | old, max_size=2), max_size=3)
                scopes.replace(scope, data.draw(replacements))
        except InvalidError:
            assert str(top) == text
        assert_linked(top)
        every = [node for node in walk(top) if isinstance(node, Stmt)]
        assert len(set(every)) == len(every)

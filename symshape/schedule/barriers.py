"""Barriers go as late as they can, and only where a thread reads what another one writes."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import NamedTuple

from ..ir import Barrier, Buf, For, Stmt, scopes


class Traffic(NamedTuple):
    """`reads` has only the buffers that are read where another thread writes them."""

    reads: frozenset[Buf] = frozenset()
    writes: frozenset[Buf] = frozenset()

    def __or__(self, other: Traffic) -> Traffic:
        return Traffic(self.reads | other.reads, self.writes | other.writes)


class _Ends(NamedTuple):
    """This is the traffic that may come before a statement's first barrier, and after its last."""

    head: Traffic
    tail: Traffic
    must_wait: bool


def insert_barriers(
    scope: scopes.Scope, traffic: Mapping[Stmt, Traffic], reused: Set[Buf], never_empty: Set[For]
) -> _Ends:
    """A statement with an entry in `traffic` is taken as one step, even if it is a loop.

    Each iteration of a loop writes the same elements of a `reused` buffer again.
    """
    head, tail, waited = Traffic(), Traffic(), False
    for stmt in scopes.statements(scope):
        if isinstance(stmt, For) and stmt not in traffic:
            step = insert_barriers(stmt, traffic, reused, never_empty)
        else:
            step = _Ends(own := traffic.get(stmt, Traffic()), own, False)
        if step.head.reads & tail.writes or step.head.writes & tail.reads:
            scopes.insert_before(scope, stmt, Barrier())
            tail, waited = Traffic(), True
        head = head if waited else head | step.head
        tail = step.tail if step.must_wait else tail | step.tail
        waited |= step.must_wait
    if isinstance(scope, For) and tail.reads & head.writes & reused:
        scopes.append(scope, Barrier())
        tail, waited = Traffic(), True
    return _Ends(head, tail, waited and scope in never_empty)

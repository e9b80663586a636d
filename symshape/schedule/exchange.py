"""Reductions and broadcasts across the threads of a block, through a shared work buffer."""

from symshape_solver import ZERO, Poly, constant

from ..ir import Buf, Expr, Load, Memory, Reduce, Store, Var, scopes
from .arithmetic import Predicate, launch_variable
from .barriers import Traffic
from .draft import Draft
from .parallel import ParallelType, ParallelTypeBitmap


class Exchange:
    """Each thread along the `spread` dimensions has a slot. Along the others, the first acts."""

    def __init__(
        self, draft: Draft, scope: scopes.Scope, name: str, value: Expr, spread: ParallelTypeBitmap
    ) -> None:
        self.draft, self.scope, self.value = draft, scope, value
        self.slot = {kind: launch_variable(kind) for kind in reversed(spread.types)}
        sizes = [draft.arithmetic.size(draft.launch[kind]) for kind in self.slot]
        self.work = draft.allocate(Buf(f"{name}_work", sizes, value.dtype, memory=Memory.SHARED))
        threads = ParallelTypeBitmap.of(*(kind for kind in draft.launch if kind.is_thread))
        self.first_only = threads - spread

    def offer(self, predicates: tuple[Predicate, ...], from_other_threads: list[Buf]) -> None:
        store = Store(self.work, self._indices(), self.value)
        self.draft.write(self.scope, store, predicates, from_other_threads)

    def reduce(self, kind: ParallelType, op: str) -> None:
        """Reduce into the first slot along `kind`: by halves, or in turn if the count varies."""
        draft, count, thread = self.draft, self.draft.launch[kind], launch_variable(kind)
        if count.terms:
            self._reduce_in_turn(kind, op, count)
        remaining = 0 if count.terms else count.constant
        while remaining > 1:
            half = 1 << (remaining - 1).bit_length() - 1
            other = Load(self.work, self._indices({kind: thread + half}))
            if remaining - half == 1:
                active = draft.only_first(self.first_only.set(kind))
            else:
                in_half = Predicate(thread, "<", constant(remaining - half))
                active = draft.only_first(self.first_only, in_half)
            draft.write(
                self.scope, Reduce(self.work, self._indices(), other, op), active, [self.work]
            )
            remaining = half
        self.slot[kind] = ZERO
        self.first_only = self.first_only.set(kind)

    def _reduce_in_turn(self, kind: ParallelType, op: str, count: Poly) -> None:
        draft, other = self.draft, Var("other")
        loop = scopes.open_loop(self.scope, draft.arithmetic.expr(count - 1), other)
        first = self._indices({kind: ZERO})
        later = [
            other + 1 if k is kind else index for k, index in zip(self.slot, first, strict=True)
        ]
        scopes.append(loop, Reduce(self.work, first, self.work[later], op))
        draft.predicates[loop] = draft.only_first(self.first_only.set(kind))
        draft.traffic[loop] = Traffic(frozenset([self.work]), frozenset([self.work]))

    def result(self, first_only: ParallelTypeBitmap) -> tuple[Load, list[Buf]]:
        """Return the value for these readers, and the buffer if another thread wrote it."""
        others_read = self.draft.only_first(self.first_only - first_only)
        return Load(self.work, self._indices()), [self.work] if others_read else []

    def _indices(self, changes: dict[ParallelType, Poly] | None = None) -> tuple[Expr, ...]:
        return tuple(map(self.draft.arithmetic.expr, (self.slot | (changes or {})).values()))

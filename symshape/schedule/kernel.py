"""What lowering gives: a kernel of the IR that knows its inputs, its outputs and its launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from ..analysis.safety.findings import Counterexample
from ..errors import InvalidError
from ..guards.guard_set import GuardSet
from ..ir import (
    Allocate,
    Barrier,
    Block,
    Buf,
    Event,
    If,
    Kernel,
    Load,
    Stmt,
    Var,
    rewrite,
    scopes,
    walk,
)
from ..ir.expr import Node
from ..ir.stmt import Write
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymInt
from .parallel import LAUNCH_TYPES, ParallelType
from .verification import VERIFY_TIMEOUT_MS, Verification, replay_fault, verify


class LoweredKernel(Kernel):
    """Its methods see `body` as it is now, so it may be edited with the scope helpers.

    `launch` has the size along each of the six block and thread types.
    """

    body: Block

    def __init__(
        self,
        body: Block,
        name: str,
        env: ShapeEnv,
        inputs: Sequence[Buf],
        outputs: Sequence[Buf],
        scalars: Sequence[Var],
        launch: Mapping[ParallelType, SymInt],
        lowered_under: ShapeEnv | None = None,
    ) -> None:
        super().__init__(body, name=name, env=env, buffers=[*inputs, *outputs], scalars=scalars)
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self.launch = {kind: launch.get(kind, SymInt(1, env)) for kind in LAUNCH_TYPES}
        # What a later fusion assumes must not narrow this kernel's proof.
        self._lowered_under = lowered_under or copy(env)

    @property
    def grid(self) -> tuple[SymInt, ...]:
        """Return the number of blocks along x, y and z."""
        return tuple([size for kind, size in self.launch.items() if kind.is_block])

    @property
    def block(self) -> tuple[SymInt, ...]:
        """Return the number of a block's threads along x, y and z."""
        return tuple([size for kind, size in self.launch.items() if kind.is_thread])

    @property
    def guards(self) -> GuardSet:
        """It runs and is verified under the ranges, assumptions and guards of its lowering."""
        return self._lowered_under.guards

    @property
    def predicates(self) -> list[If]:
        return [node for node in walk(self.body) if isinstance(node, If)]

    @property
    def barriers(self) -> list[Barrier]:
        return [node for node in walk(self.body) if isinstance(node, Barrier)]

    @property
    def allocations(self) -> list[Buf]:
        return [node.buf for node in walk(self.body) if isinstance(node, Allocate)]

    def run(
        self,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        log: list[Event] | None = None,
        shuffle: int | None = None,
        **more: Any,
    ) -> dict[str, Any]:
        """Return the outputs. Give the inputs, the scalars, and symbols that no shape settles."""
        from .arguments import complete_arguments  # NumPy is slow to import.

        kernel = self._as_edited()
        given = complete_arguments(kernel, self.outputs, {**(arguments or {}), **more})
        results = kernel.run(given, log=log, shuffle=shuffle)
        return {buf.name: results[buf.name] for buf in self.outputs}

    def verify(self, *, timeout_ms: float = VERIFY_TIMEOUT_MS) -> Verification:
        """Check the statements alone: nothing that lowering worked out is taken on trust."""
        return verify(self._as_edited(), self.outputs, timeout_ms)

    def replay(self, counterexample: Counterexample) -> Counterexample | None:
        """Interpret it at those sizes, and give the first such fault that happens, if any does."""
        return replay_fault(self._as_edited(), counterexample)

    def without(self, stmt: Stmt) -> LoweredKernel:
        """Return a copy that lacks this statement. A predicate loses only its test."""
        body = scopes.clone_nest(self.body)
        twin = dict(zip(walk(self.body), walk(body), strict=True)).get(stmt)
        if not isinstance(twin, Stmt) or twin is body:
            raise InvalidError("that is not a statement of this kernel")
        scopes.replace(body, {twin: twin.then.stmts if isinstance(twin, If) else ()})
        return self._with(body)

    def resized(self, buffer: Buf | str, sizes: Sequence[SymInt | int]) -> LoweredKernel:
        """Return a copy in which this allocation has other sizes."""
        old = next((buf for buf in self.allocations if buffer in (buf, buf.name)), None)
        if old is None:
            names = ", ".join(buf.name for buf in self.allocations) or "nothing"
            raise InvalidError(f"{buffer!r} is not allocated here; the kernel allocates {names}")
        new = replace(old, dims=sizes)  # type: ignore[arg-type]

        def moved(node: Node) -> Node | None:
            uses_it = isinstance(node, Load | Write | Allocate) and node.buf is old
            return replace(node, buf=new) if uses_it else None  # type: ignore[call-arg]

        return self._with(rewrite(self.body, moved))

    def _with(self, body: Block) -> LoweredKernel:
        parameters = self.inputs, self.outputs, self.scalars
        return LoweredKernel(
            body, self.name, self.env, *parameters, self.launch, self._lowered_under
        )

    def _as_edited(self) -> Kernel:
        kernel = self._remade()
        kernel.env = self._lowered_under
        return kernel

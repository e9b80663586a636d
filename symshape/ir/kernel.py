"""A whole program, with its parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

from ..pickling import Picklable
from ..symbolic.env import ShapeEnv
from ..symbolic.values import common_env
from .buffer import Buf, Load
from .expr import Size, Var
from .log import Event
from .printer import kernel_text
from .scope_checks import ScopeChecker
from .stmt import Allocate, Barrier, For, Free, Let, Stmt, Write, as_block
from .storages import SharedStorage, places_of
from .traversal import walk


class Kernel(Picklable):
    """A kernel's parameters are the buffers that it does not allocate, and its free variables.

    `buffers` and `scalars` list them, beginning with those that were given.
    """

    def __init__(
        self,
        body: Stmt | Iterable[Stmt],
        *,
        name: str = "kernel",
        env: ShapeEnv | None = None,
        buffers: Iterable[Buf] = (),
        scalars: Iterable[Var] = (),
    ) -> None:
        self.name = name
        self.body: Stmt = body if isinstance(body, Stmt) else as_block(body)
        nodes = list(walk(self.body))
        allocated = {node.buf for node in nodes if isinstance(node, Allocate)}
        used = [n.buf for n in nodes if isinstance(n, Load | Write | Allocate | Free)]
        every = dict.fromkeys((*buffers, *used))
        bound = {node.var for node in nodes if isinstance(node, Let | For)}
        free = [node for node in nodes if isinstance(node, Var) and node not in bound]
        self.buffers = tuple(buf for buf in every if buf not in allocated)
        self.scalars = tuple(dict.fromkeys((*scalars, *free)))
        sizes = [node.value for node in {n.env: n for n in nodes if isinstance(n, Size)}.values()]
        sizes += [size for buf in every for size in buf._geometry]
        conditions = [home.where for buf in every for home in buf._homes]
        self.env = common_env(*sizes, *conditions, env=env) or ShapeEnv()
        self._all_buffers = tuple(every)
        self._places = places_of(self._all_buffers)
        self._nodes = nodes
        barriers = [node for node in nodes if isinstance(node, Barrier)]
        self._loops_with_barrier = {loop for node in barriers for loop in node.enclosing_loops}
        loop_variables = {node.var for node in nodes if isinstance(node, For)}
        scopes = ScopeChecker(allocated, loop_variables, self._places)
        scopes.check(self.body)
        self._joins = scopes.joins

    def __repr__(self) -> str:
        now = self._as_edited()
        parameters = now.env.guards, now.scalars, now.buffers
        return kernel_text(now.name, *parameters, now.body, now._all_buffers, now._places)

    def _storage(self, buf: Buf) -> Buf | SharedStorage:
        """A buffer that shares its storage with no other stands for that storage."""
        return self._places[buf].storage if buf in self._places else buf

    def _as_edited(self) -> Kernel:
        """Return the kernel itself, or a new one if the body has been edited in place."""
        if all(now is then for now, then in zip_longest(walk(self.body), self._nodes)):
            return self
        return self._remade()

    def _remade(self) -> Kernel:
        return Kernel(
            self.body, name=self.name, env=self.env, buffers=self.buffers, scalars=self.scalars
        )

    def run(
        self,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        log: list[Event] | None = None,
        shuffle: int | None = None,
        **more: Any,
    ) -> dict[str, Any]:
        """Interpret it, and give every parameter buffer's final contents as a NumPy array.

        The arguments are the symbols', scalars' and buffers' values, by name. A buffer that is left
        out starts as its initializer, or zeros. Where views overlap, the later parameter's
        contents count. `log` receives each access. With a seed for `shuffle`, the loops that have
        an axis run in a random order.
        """
        from .interpreter import run  # The interpreter imports this class, and NumPy is slow.

        return run(self._as_edited(), {**(arguments or {}), **more}, log, shuffle)

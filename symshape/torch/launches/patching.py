"""Replaces attributes for a while, and puts back exactly what was there."""

from collections.abc import Iterable

Patch = tuple[object, str, object]
_ABSENT = object()


class Patches:
    def __init__(self, patches: Iterable[Patch]) -> None:
        self._new = list(patches)
        self._old = [(each, name, vars(each).get(name, _ABSENT)) for each, name, _ in self._new]

    def apply(self) -> None:
        for owner, name, value in self._new:
            setattr(owner, name, value)

    def lift(self) -> None:
        for owner, name, value in self._old:
            if value is not _ABSENT:
                setattr(owner, name, value)
            elif name in vars(owner):
                delattr(owner, name)

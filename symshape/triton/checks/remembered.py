"""Makes each item of a costly sequence once, and only if it is needed."""

from collections.abc import Iterator
from itertools import count
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Remembered(Generic[Item]):
    def __init__(self, items: Iterator[Item]) -> None:
        self._unmade, self._made = items, list[Item]()
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[Item]:
        for at in count():
            if at == len(self._made) and not self._make_one():
                return
            yield self._made[at]

    def _make_one(self) -> bool:
        """A generator that has raised looks finished, which must not pass for having no more."""
        if self._failure is not None:
            raise self._failure
        try:
            self._made.append(next(self._unmade))
        except StopIteration:
            return False
        except Exception as error:
            self._failure = error
            raise
        return True

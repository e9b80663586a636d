"""`Operator`: a name, the rules registered for it, and the table that picks one for each call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple, TypeVar, overload

from ..errors import InvalidError, UnsupportedError
from .key_set import BACKEND_BITS, DispatchKeySet, mask_below, table_index
from .keys import BACKENDS, PER_BACKEND, RUNTIME_KEYS, DispatchKey, as_key
from .precedence import is_ambiguous, serving

Rule = Callable[..., Any]
_R = TypeVar("_R", bound=Rule)


class DispatchError(UnsupportedError, NotImplementedError):
    """No rule serves a call."""


@dataclass(frozen=True, eq=False)
class _Registration:
    key: DispatchKey
    rule: Rule | None  # None falls through
    with_keys: bool = False


class _Table(NamedTuple):
    """It holds the latest registration under each key, and the slots worked out so far."""

    latest: dict[DispatchKey, _Registration]
    slots: list[_Registration | None]


class Operator:
    """Calling it runs the rule of the highest key among its arguments' `key_set`s.

    A key above the backends falls through unless it has a rule. A later registration under a key
    overrides an earlier one.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"an operator's name is a str, not {type(name).__name__}")
        self.name = name
        self._lock = Lock()
        self._registrations: list[_Registration] = []
        self._table: _Table | None = None

    def __repr__(self) -> str:
        return f"Operator({self.name!r})"

    # Registering

    @overload
    def register(self, key: DispatchKey | str, rule: _R, *, with_keys: bool = False) -> _R: ...
    @overload
    def register(
        self, key: DispatchKey | str, *, with_keys: bool = False
    ) -> Callable[[_R], _R]: ...
    def register(
        self, key: DispatchKey | str, rule: Rule | None = None, *, with_keys: bool = False
    ) -> Rule:
        """It is also a decorator. `with_keys` passes the remaining keys as a first argument."""
        key = _registrable(key)

        def add(rule: Rule) -> Rule:
            self._add(_Registration(key, _callable(rule), with_keys))
            return rule

        return add if rule is None else add(rule)

    def fall_through(self, key: DispatchKey | str) -> None:
        """Skip this key, and go on to the next one of the call."""
        self._add(_Registration(_registrable(key), None))

    @contextmanager
    def overriding(
        self, key: DispatchKey | str, rule: Rule, *, with_keys: bool = False
    ) -> Iterator[None]:
        """Register a rule for the length of a `with` block. Every thread sees it."""
        registration = _Registration(_registrable(key), _callable(rule), with_keys)
        self._add(registration)
        try:
            yield
        finally:
            with self._lock:
                self._registrations.remove(registration)
                self._table = None

    def _register_all(self, keys: Iterable[DispatchKey], rule: Rule) -> None:
        self._add(*[_Registration(key, rule) for key in keys])

    def _add(self, *registrations: _Registration) -> None:
        with self._lock:
            self._registrations += registrations
            self._table = None

    # Calling

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(_keys_among(args) | _keys_among(kwargs.values()), args, kwargs)

    def redispatch(self, below: DispatchKey | str, /, *args: Any, **kwargs: Any) -> Any:
        """Call it with only those of the arguments' keys that run after `below`."""
        raw = _keys_among(args) | _keys_among(kwargs.values())
        return self._run(raw & mask_below(below), args, kwargs)

    def dispatch(self, keys: DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
        """Call it with these keys, whatever the arguments have."""
        if not isinstance(keys, DispatchKeySet):
            raise TypeError(f"{self.name}: dispatch takes a DispatchKeySet first, not {keys!r}")
        if keys.highest_backend.value == 0 and any(key in keys for key in PER_BACKEND):
            raise InvalidError(f"{self.name}: the keys {keys.raw:#x} lack a backend")
        return self._run(keys.raw, args, kwargs)

    def _run(self, given: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        table, raw = self._table or self._new_table(), given
        while True:
            slot = table_index(raw)
            entry = table.slots[slot] or self._fill(table, slot, given)
            if entry.rule is not None:
                if entry.with_keys:
                    return entry.rule(DispatchKeySet.from_raw(raw), *args, **kwargs)
                return entry.rule(*args, **kwargs)
            if not raw >> BACKEND_BITS:
                raise self._missing(DispatchKey.Undefined, given)
            raw ^= 1 << (raw.bit_length() - 1)

    def _new_table(self) -> _Table:
        with self._lock:
            latest = {entry.key: entry for entry in self._registrations}
            table = self._table = _Table(latest, [None] * len(RUNTIME_KEYS))
        return table

    def _fill(self, table: _Table, slot: int, given: int) -> _Registration:
        key = RUNTIME_KEYS[slot]
        if is_ambiguous(key, table.latest):
            raise DispatchError(
                f"`{self.name}` is ambiguous at AutogradOther: it has a decomposition, and a rule"
                " for one of that key's backends. Register a rule for AutogradOther."
            )
        source = serving(key, table.latest)
        if source is None and not _is_layer(key):
            raise self._missing(key, given)
        entry = table.slots[slot] = table.latest[source] if source else _Registration(key, None)
        return entry

    def _missing(self, key: DispatchKey, given: int) -> DispatchError:
        registered = dict.fromkeys(entry.key for entry in self._registrations if entry.rule)
        return DispatchError(
            f"`{self.name}` has no rule for {key}.\n"
            f"  The call's keys: {DispatchKeySet.from_raw(given)}\n"
            f"  It has rules for: {_listed(list(registered)) or 'no key'}"
        )

    # Explaining

    def rule_for(self, key: DispatchKey | str) -> Rule | None:
        """Return the rule that serves a runtime key, or None if it has none or falls through."""
        key, latest = _runtime(key), (self._table or self._new_table()).latest
        source = None if is_ambiguous(key, latest) else serving(key, latest)
        return latest[source].rule if source else None

    def table(self, keys: Iterable[DispatchKey | str] | None = None) -> str:
        """Write a line for each of these keys, or each that is served, in the order of running."""
        latest = (self._table or self._new_table()).latest
        if keys is None:
            chosen = {k for k in RUNTIME_KEYS if serving(k, latest) or is_ambiguous(k, latest)}
        else:
            chosen = set(map(_runtime, keys))
        rows = [(k.name, _described(k, latest)) for k in reversed(RUNTIME_KEYS) if k in chosen]
        width = max((len(name) for name, _ in rows), default=0)
        return "\n".join(f"{name:{width}}  {text}" for name, text in rows)


def _listed(keys: list[DispatchKey]) -> str:
    """A functionality that has a rule on all 16 backends is named once."""
    everywhere = [f for f, on in PER_BACKEND.items() if all(on[b] in keys for b in BACKENDS)]
    names = (
        f"{key.functionality} on every backend" if key.functionality in everywhere else key.name
        for key in keys
    )
    return ", ".join(dict.fromkeys(names))


def _is_layer(key: DispatchKey) -> bool:
    return key.functionality.value >= DispatchKey.BackendSelect.value


def _described(key: DispatchKey, latest: dict[DispatchKey, _Registration]) -> str:
    if is_ambiguous(key, latest):
        return "ambiguous"
    source = serving(key, latest)
    if source is None:
        return "falls through" if _is_layer(key) else "no rule"
    rule = latest[source].rule
    name = getattr(rule, "__name__", repr(rule)) if rule else "falls through"
    return name if source is key else f"{name} [{source}]"


def _keys_among(values: Iterable[Any]) -> int:
    raw = 0
    for value in values:
        if isinstance(value, list | tuple):
            raw |= _keys_among(value)
        elif isinstance(keys := getattr(value, "key_set", None), DispatchKeySet):
            raw |= keys._raw
    return raw


def _registrable(key: DispatchKey | str) -> DispatchKey:
    key = as_key(key)
    if not key.is_alias and key not in RUNTIME_KEYS:
        example = PER_BACKEND.get(key.functionality, PER_BACKEND[DispatchKey.Dense])
        raise InvalidError(
            f"{key} has no slot in a table; name an alias, or a runtime key such as"
            f" {list(example.values())[1]}"
        )
    return key


def _runtime(key: DispatchKey | str) -> DispatchKey:
    key = _registrable(key)
    if key.is_alias:
        raise InvalidError(f"{key} stands for several keys; name one of `runtime_key_set({key})`")
    return key


def _callable(rule: Rule) -> Rule:
    if not callable(rule):
        raise TypeError(f"a rule is a function, not {type(rule).__name__}")
    return rule

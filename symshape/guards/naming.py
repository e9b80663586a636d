"""Names for symbols in generated code."""

import re
from collections.abc import Callable, Collection


def parameter_names(symbols: Collection[str], usable: Callable[[str], bool]) -> dict[str, str]:
    """A usable name stays. Any other becomes a plain one that no symbol has."""
    taken = {symbol for symbol in symbols if usable(symbol)}
    names = {}
    for symbol in symbols:
        name = symbol
        if not usable(symbol):
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", symbol))[:48]
            name = unused(stem if usable(stem) and usable(f"{stem}_2") else f"s_{stem}_", taken)
            taken.add(name)
        names[symbol] = name
    return names


def unused(name: str, taken: Collection[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate

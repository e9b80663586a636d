"""Verdicts as HTML, for notebooks. Every text is escaped."""

from collections.abc import Iterable

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#c4252f", "#59636e"
_COLOURS = {
    **dict.fromkeys(("always", "proved", "sat"), _GREEN),
    **dict.fromkeys(("never", "refuted", "unsat"), _RED),
    "sometimes": _AMBER,
}


def verdict_html(result: object) -> str:
    """The result must print as `verdict, given facts: evidence`, or as a part of that."""
    verdict, _, evidence = str(result).partition(": ")
    verdict, _, given = verdict.partition(", ")
    evidence = ": ".join(filter(None, (given, evidence)))
    style = (
        f"background:{_COLOURS.get(verdict, _GREY)};color:#fff;padding:1px 7px;border-radius:9px"
    )
    badge = f'<b style="{style}">{_escaped(verdict)}</b>'
    return f"{badge} {_code(evidence)}" if evidence else badge


def table_html(rows: Iterable[tuple[str, object]]) -> str:
    """Each row is a subject and its result."""
    cell = '<td style="text-align:left">{}</td>'.format
    body = "".join(f"<tr>{cell(_code(name))}{cell(verdict_html(r))}</tr>" for name, r in rows)
    return f"<table>{body}</table>"


def _code(text: str) -> str:
    return f"<code>{_escaped(text)}</code>"  # where notebooks look for no mathematics


def _escaped(text: str) -> str:
    from html import escape  # its table of entities is slow to import

    return escape(text)

"""Answer `explain`, about a pasted error or log."""

from ..explain.judging import judge
from ..explain.stated import Stated, StatedNames
from . import schema
from .context import Context
from .envelope import Answer


def explain(query: schema.ExplainQuery, context: Context) -> Answer:
    """The query's names are the message's, which need not be identifiers or be declared."""
    names = StatedNames()
    symbols = {names.declare(name): span for name, span in query.get("symbols", {}).items()}
    assume = [
        names.rewritten(text, f"assume[{at}]") if isinstance(text, str) else text
        for at, text in enumerate(query.get("assume", ()))
    ]
    symbols |= {name: {} for name in names.codes if name not in symbols}
    stated = Context({"symbols": symbols, "assume": assume}, context.budget)
    stated.check_consistent()
    return judge(query["text"], Stated(names, stated.facts), context.budget)

"""Answer `explain`, about a pasted error or log."""

from ..explain.judging import judge
from . import schema
from .context import Context
from .envelope import Answer


def explain(query: schema.ExplainQuery, context: Context) -> Answer:
    context.check_consistent()
    return judge(query["text"], context.facts, context.budget)

"""The `picture` of an answer: SVG text, or None if there are no sizes to draw."""

from ..layout.overlap import CollisionProblem
from ..symbolic.results import Check, Collision
from .envelope import Answer


def memory_picture(problem: CollisionProblem, check: Answer) -> str | None:
    """From the answer, so that only a witness that passed its check is drawn."""
    from ..render.views import draw_check  # few queries need the renderer

    collision = None
    if example := check.get("counterexample"):
        first, second = map(tuple, example["indices"])
        collision = Collision(example["at"], (first, second))
    picture = draw_check(problem, Check(check["verdict"], "", collision))
    return picture.svg if picture else None

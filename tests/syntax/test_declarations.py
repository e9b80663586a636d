import json

import pytest
import sympy

from symshape import GuardSet, InvalidError, ShapeEnv, SymInt, answer
from symshape_solver import COMPOUND, INTERNAL


@pytest.fixture(params=[INTERNAL, COMPOUND])
def reserved(request):
    return f"{request.param}n"


def test_an_environment_refuses_a_reserved_name(reserved):
    with pytest.raises(InvalidError, match="reserved"):
        ShapeEnv().size(reserved)


def test_sympy_cannot_bring_one_in(reserved):
    with pytest.raises(InvalidError, match="not a declared symbol"):
        SymInt(sympy.Symbol(reserved, integer=True), ShapeEnv())


def test_a_query_refuses_one(reserved):
    result = answer({"op": "prove", "symbols": {reserved: {}}, "claim": "1 > 0"})
    assert "reserved" in result["error"]["message"]


def test_stored_guards_refuse_one(reserved):
    stored = json.loads(ShapeEnv().guards.to_json())
    stored["symbols"] = [{"name": reserved, "alias": "n"}]
    with pytest.raises(InvalidError, match="reserved"):
        GuardSet.from_json(json.dumps(stored))

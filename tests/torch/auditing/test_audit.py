"""`audit` and `symshape audit`, against running the program."""

import json
import math

import pytest
import torch
from torch.export import Dim
from typer.testing import CliRunner

from symshape import GuardSet
from symshape.cli.app import app
from symshape.torch import audit

from ..checking import Binary, Function, export_rows, reloaded, rows
from ..deploying.kinds import HAZARDS, KINDS

RANGE = Dim.DYNAMIC(min=2, max=24)


def stock(function, dim=RANGE, example=12):
    return torch.export.export(Function(function), (rows(example),), dynamic_shapes=({0: dim},))


def accepts(exported, *arguments):
    try:
        exported(*arguments)
    except (AssertionError, RuntimeError):
        return False
    return True


def checker(guards):
    exec(guards.to_python(), namespace := {})
    return namespace["check"]


def thrice_divisible(x):
    n = x.shape[0]
    return x + 1 if n % 2 == 0 and n % 4 == 0 and (n + 2) // 3 * 3 - n == -n % 3 else x


@pytest.mark.parametrize(
    "function",
    [
        thrice_divisible,
        lambda x: x.view(-1, 12),
        lambda x: x + 1 if x.shape[0] != 17 else x,
        lambda x: x + 1 if math.ceil(x.shape[0] / 5) == 3 else x,
        lambda x: x[: x.shape[0] - x.shape[0] % 5].reshape(-1, 20),
        lambda x: x + 1,
    ],
)
def test_the_fewest_guards_accept_what_the_program_does(function):
    program = reloaded(stock(function))
    found, exported = audit(program), program.module()
    ((low, high),) = ((int(r.lower), int(r.upper)) for r in program.range_constraints.values())
    sizes = range(low, high + 1)
    accepted = [n for n in sizes if accepts(exported, rows(n))]
    assert found.complete
    assert accepted == list(filter(checker(found.guards), sizes))
    assert [at["x.shape[0]"] for at in found.rejected] == [n for n in sizes if n not in accepted][
        :8
    ]


def test_redundant_guards():
    found = audit(stock(thrice_divisible))
    (needed,) = (check for check in found.checks if check.verdict == "needed")
    assert needed.condition == "x.shape[0] % 4 == 0" and needed.fails_at["x.shape[0]"] % 4
    assert len(found.redundant) == len(found.checks) - 1 >= 2
    assert "note: nothing refuses" not in repr(found)


def test_a_size_that_pytorch_neither_traced_nor_refuses_is_noted():
    assert "nothing refuses x.shape[0]=1" in repr(audit(stock(lambda x: x + 1)))
    assert "nothing refuses" not in repr(audit(export_rows(lambda x: x + 1, 2, 24, 12)))


def test_assertions_on_data():
    def function(x):
        count = x[x[:, 0] > -9].shape[0]
        torch._check(count % 2 == 0)
        torch._check(count <= x.shape[0])
        return x * count

    found = audit(stock(function))
    verdicts = {check.condition: check.verdict for check in found.checks}
    assert verdicts["u0 % 2 == 0"] == "needed" and verdicts["u0 <= x.shape[0]"] == "redundant"
    assert found.rejected == () and not found.guards


def test_related_dims():
    k = Dim("k", min=2, max=9)
    module = Binary(lambda x, y: x.sum() + y.sum())
    program = torch.export.export(
        module, (rows(9), rows(4)), dynamic_shapes=({0: 2 * k + 1}, {0: k})
    )
    found = audit(reloaded(program))
    assert found.complete and found.rejected == ()
    assert [checker(found.guards)(a, 4) for a in (8, 9, 11)] == [False, True, False]


def test_a_guard_on_bits_is_modelled():
    assert audit(stock(lambda x: x + 1 if x.shape[0] & 5 != 5 else x)).complete


def test_a_guard_that_is_not_modelled_is_unknown():
    found = audit(stock(lambda x: x + 1 if 3 ** x.shape[0] % 7 != 0 else x))
    assert not found.complete
    assert "unknown" in {check.verdict for check in found.checks}


@pytest.mark.parametrize(
    "function",
    [KINDS["pad"], KINDS["differences"], HAZARDS["long roll"], lambda x: x.sum()],
)
def test_the_sizes_that_a_decomposition_loses(function):
    program = export_rows(function, 1, 24, 12)
    before, found = str(program), audit(reloaded(program))
    lost = [at["x.shape[0]"] for at in found.lost]
    assert audit(program).lost == found.lost and str(program) == before
    decomposed = program.run_decompositions().module()
    assert lost == [n for n in range(1, 25) if not accepts(decomposed, rows(n))][:8]
    assert f"run_decompositions() loses{': x.shape[0]=1' if lost else ' no size'}" in repr(found)
    assert found.rejected == () and found.complete


def test_only_a_program_is_taken():
    with pytest.raises(TypeError, match="not str"):
        audit("model.pt2")


def run(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)])


def test_the_command(tmp_path):
    torch.export.save(stock(thrice_divisible), path := tmp_path / "model.pt2")
    result = run(path)
    assert result.exit_code == 1 and "rejects, in range: x.shape[0]=2;" in result.stdout
    assert json.loads(run(path, "--json").stdout)["rejected"][0] == {"x.shape[0]": 2}
    guards = GuardSet.from_json(run(path, "--emit", "json").stdout)
    assert list(filter(checker(guards), range(30))) == [4, 8, 12, 16, 20, 24]
    assert "bool check(int64_t" in run(path, "--emit", "c").stdout
    torch.export.save(export_rows(lambda x: x + 1, 1, 9, 5), path)
    assert run(path).exit_code == 0
    torch.export.save(export_rows(KINDS["pad"], 1, 24, 5), path)
    assert json.loads(run(path, "--json").stdout)["lost"][0] == {"x.shape[0]": 1}


def test_files_that_are_no_program(tmp_path):
    (tmp_path / "text.pt2").write_text("hello")
    torch.save({"weight": torch.ones(2)}, tmp_path / "weights.pt")
    for name, words in {
        "absent.pt2": "cannot read",
        "text.pt2": "not a whole archive",
        "weights.pt": "cannot load",
    }.items():
        result = run(tmp_path / name)
        assert result.exit_code == 2 and words in result.stderr and name in result.stderr
        assert "Traceback" not in result.stderr

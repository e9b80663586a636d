"""Our SMT-LIB means the same to cvc5 and z3, whatever the symbols are called."""

import re
from pathlib import Path

import pytest
import z3

from symshape import ShapeEnv
from symshape_solver import Script

cvc5 = pytest.importorskip("cvc5")

NAMES = [
    *"exp sin sqrt concat bvadd fp RNE tuple bag sep div mod abs let as par _ Int pi e n".split(),
    *["größe", "a b", "a|b", "a\\b", "a;b", '"', "1", "t!0", "a!", "x.size()[0]", "str.len", "+"],
]


def cvc5_says(script):
    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("incremental", "true")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "script")
    output = ""
    while not (command := parser.nextCommand()).isNull():
        output += command.invoke(solver, parser.getSymbolManager())
    return output.strip()


def z3_says(script):
    solver = z3.Solver(ctx=z3.Context())
    solver.from_string(script)
    return str(solver.check())


@pytest.mark.parametrize("says", [cvc5_says, z3_says])
@pytest.mark.parametrize("name", NAMES)
def test_any_name(name, says):
    env = ShapeEnv()
    size = env.size(name, hint=4, min=1)
    assert says(env.to_smtlib(size // 2 < size)) == "unsat"
    assert says(env.to_smtlib(size % 2 == 0)) == "sat"
    assert size % 2 == 0
    assert says(env.guards.to_smtlib()) == "sat"


def test_every_word_in_the_libraries_of_cvc5():
    libraries = [*Path(cvc5.__path__[0]).parent.glob("cvc5*/**/libcvc5*")]
    if not libraries:
        pytest.skip("this build of cvc5 has no libraries of its own")
    words = {
        word.decode()
        for library in libraries
        for word in re.findall(rb"(?<=\0)[A-Za-z]\w{0,30}(?=\0)", library.read_bytes())
    }
    assert {"eqrange", "roundTowardZero"} <= words
    assert cvc5_says(str(Script(dict.fromkeys(sorted(words), (0, 9)), logic=True))) == ""

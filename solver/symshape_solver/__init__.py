"""Integer reasoning, with no notion of tensors. Its clients import from this module alone.

A client builds terms (`Poly`, `Condition`), states what it knows (`Facts`), and asks within a
`Budget`: `prove`, `entails`, `satisfy` or `simplify`. A `Reasoner` answers many small questions
more cheaply, and gives no witness. None of this is public: programs use `symshape`.

Read `terms/poly.py` for the representation, `stages.py` for the ways to decide a question, and
`prover.py` for the loop that tries them. The stages draw on `bounds/`, `search/` and `smt/`.
"""

from .bounds.intervals import EVERYTHING, End, Interval, hull, nearest_zero, within
from .budget import DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS, Attempt, Budget, OutOfTime, checkpoint
from .errors import ContradictionError, LimitError, SymshapeError
from .explanation import needed
from .facts import Facts
from .prover import (
    MAYBE_VACUOUS,
    Outcome,
    admissible_point,
    entails,
    lowered_point,
    prove,
    satisfy,
    smallest_point,
)
from .reasoner import Reasoner
from .search.elimination import is_linear
from .search.minimising import minimise
from .simplifying.cost import Cost, complexity, is_within
from .simplifying.ranges import value_range
from .simplifying.simplify import simplify, simplify_condition
from .smt.smtlib import Script, questions_script
from .stages import Effort, StageName, import_z3
from .terms.arithmetic import (
    absolute,
    choose,
    floor_divide,
    indicator,
    maximum,
    merge_nested_quotient,
    minimum,
    remainder,
)
from .terms.atoms import Choice, Compound, Maximum, Quotient, compounds, compounds_in
from .terms.bit_atoms import (
    MAX_EXPONENT,
    BitAnd,
    BitAtom,
    Exponential,
    NextPower,
    Power,
    has_bits,
)
from .terms.bits import (
    BITWISE,
    binary_logarithm,
    next_power_of_2,
    power_of_two,
    shift_left,
    shift_right,
)
from .terms.conditions import (
    FALSE,
    TRUE,
    Condition,
    Connective,
    Relation,
    all_of,
    any_of,
    compare,
    conjuncts,
    implies,
    join,
    map_relations,
    nonnegative,
    nonzero,
    relations,
    truth,
    truth_at,
    zero,
)
from .terms.definedness import branches, defined, short_circuit
from .terms.digits import possible_digits, split_digits
from .terms.factors import divide, exact_quotient, primitive, strides
from .terms.poly import (
    COMPOUND,
    INTERNAL,
    MAX_BITS,
    ONE,
    ZERO,
    Atom,
    Monomial,
    Point,
    Poly,
    Symbol,
    Terms,
    constant,
    from_atom,
    product,
    product_of,
    symbol,
    total,
)
from .terms.substitution import substitute, substitute_in

"""The `triton` operation: the three checks of one launch of a kernel."""

from collections.abc import Mapping
from typing import Any

from symshape_solver.poly import ZERO, Poly

from ..errors import InvalidError
from ..frontends.source import Source
from ..frontends.triton.arguments import View
from ..frontends.triton.launch_text import host_integer
from ..frontends.triton.launches import kernel_named, launches
from ..frontends.triton.modules import FileModule
from ..frontends.triton.statements import is_constexpr
from ..frontends.triton.values import dtype_named
from ..symbolic.env import ShapeEnv
from ..triton.deciding import Decider
from ..triton.findings import Counterexample, Finding, conjunction
from ..triton.reporting import report
from . import schema
from .context import Context
from .envelope import Answer

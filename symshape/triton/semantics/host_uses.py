"""How a file's host code uses each global, so that a list which it may change is not trusted."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable

_ONLY_READ = ("len", "print", "repr", "str")
_COPY = ("enumerate", "list", "max", "min", "reversed", "sorted", "sum", "tuple", "zip")
_HOOKS = ("post_hook", "pre_hook", "reset_to_zero")


class HostUses:
    """Code may change a value that is `handed_on`, and the items of one that is `opened`.

    `retuned` names the kernels whose configurations or heuristics are touched.
    The file `adds_hooks` if it gives one to something that is already made. It `may_hide_hooks` if
    it names one anywhere but among the keywords of an autotuner.
    """

    def __init__(
        self, body: Iterable[ast.stmt], decorators: Callable[[ast.FunctionDef], list[str | None]]
    ) -> None:
        self._decorators = decorators
        self.handed_on, self.opened, self.retuned = set[str](), set[str](), set[str]()
        self.adds_hooks = self.may_hide_hooks = False
        sources: dict[str, set[str]] = defaultdict(set)  # the names that each has its items from
        for statement in body:
            match statement:
                case ast.Assign([ast.Name(name)], value) if not _calls_a_method(value):
                    self._visit(value, sources[name])
                case _:
                    self._visit(statement, self.opened)
        pending = list(self.handed_on | self.opened)
        while pending:
            new = sources[pending.pop()] - self.opened
            self.opened |= new
            pending += new

    def _visit(self, root: ast.AST, opened: set[str]) -> None:
        pending = [root]
        while pending:
            self._note_hooks(node := pending.pop())
            match node:
                case ast.FunctionDef():
                    pending += self._host_parts(node)
                case ast.Attribute(ast.Name(name), "configs" | "values") as attribute:
                    self.retuned.add(name)
                    pending.append(attribute.value)
                case ast.Name(name, ast.Load()):
                    self.handed_on.add(name)
                case ast.Call(ast.Name(function), given) if function in _ONLY_READ:
                    pending += (each for each in given if not isinstance(each, ast.Name))
                case _:
                    for child in ast.iter_child_nodes(node):
                        if isinstance(child, ast.Name) and _only_opens(node):
                            opened.add(child.id)
                        else:
                            pending.append(child)

    def _note_hooks(self, node: ast.AST) -> None:
        match node:
            case ast.Attribute(attr="add_pre_run_hook" | "pre_run_hooks"):
                self.adds_hooks = True
            case ast.Attribute(attr=name, ctx=ast.Store()) if name in _HOOKS:
                self.adds_hooks = True
            case ast.Call(ast.Name("setattr"), [_, ast.Constant(name), _]) if name in _HOOKS:
                self.adds_hooks = True
            case ast.keyword(name) | ast.Constant(name) if isinstance(name, str) and name in _HOOKS:
                self.may_hide_hooks = True

    def _host_parts(self, function: ast.FunctionDef) -> list[ast.AST]:
        """Triton's own decorators only read what they are given."""
        names = self._decorators(function)
        parts: list[ast.AST] = [] if "triton.jit" in names else [function.args, *function.body]
        for name, decorator in zip(names, function.decorator_list, strict=True):
            if name is None or not isinstance(decorator, ast.Call):
                parts.append(decorator)
                continue
            for given in (*decorator.args, *(keyword.value for keyword in decorator.keywords)):
                if _calls_a_method(given):
                    parts.append(given)
                elif not isinstance(given, ast.Name):
                    self._visit(given, set())
        return parts


def _only_opens(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(function)):
            return function in _COPY
        case ast.Subscript(ctx=ast.Load()):
            return True
    return isinstance(node, ast.comprehension | ast.For | ast.BinOp | ast.Compare | ast.Starred)


def _calls_a_method(expression: ast.expr) -> bool:
    """A method may change an item, as `update` does. `module.function(...)` does not count."""
    for node in ast.walk(expression):
        match node:
            case ast.Call(ast.Attribute(owner)) if not isinstance(owner, ast.Name):
                return True
            case ast.Call(ast.Attribute(_, "append" | "extend" | "update" | "pop" | "setdefault")):
                return True
    return False
